# One run. The Job succeeds if the run passes.
apiVersion: batch/v1
kind: Job
metadata:
  name: coord
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app.kubernetes.io/name: coord, app.kubernetes.io/component: coordinator}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: coordinator
          image: coord:cpu
          args:
            - run
            - manifests/full.yaml
            - --listen=tcp://0.0.0.0:5555
            - --key=/keys/coordinator.key
            - --min-nodes=2
            - --out=/results/run
          ports:
            - {name: agents, containerPort: 5555}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: key, mountPath: /keys, readOnly: true}
            - {name: results, mountPath: /results}
      volumes:
        - name: key
          secret:
            secretName: coord-keys
            defaultMode: 256 # 0400
            items: [{key: coordinator.key, path: coordinator.key}]
        - name: results
          persistentVolumeClaim: {claimName: coord-results}
