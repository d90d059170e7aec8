# Where the agents find the coordinator of whichever run is on.
apiVersion: v1
kind: Service
metadata:
  name: coord
spec:
  selector: {app.kubernetes.io/name: coord, app.kubernetes.io/component: coordinator}
  ports:
    - {name: agents, port: 5555, targetPort: agents}
