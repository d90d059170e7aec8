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
      # With `fsGroup`, the key and the volume belong to this user's group.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: coord:cpu
          args:
            - run
            - manifests/full.yaml
            - --listen=tcp://*:5555
            - --key=/keys/coordinator.key
            - --min-nodes=2
            - --out=/results/run
            - --history=/results/history.db
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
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
            defaultMode: 288 # 0440
            items: [{key: coordinator.key, path: coordinator.key}]
        - name: results
          persistentVolumeClaim: {claimName: coord-results}
