# The run directory, which outlives the Job.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: coord-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
