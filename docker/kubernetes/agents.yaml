# The agents serve run after run, and hold their GPUs in between. Scale them to 0 to give those back.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coord-agents
spec:
  replicas: 2
  # A new pod can't start until an old one has given up its GPUs.
  strategy: {type: Recreate}
  selector:
    matchLabels: &agent {app.kubernetes.io/name: coord, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: *agent
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # With `fsGroup`, the key belongs to this user's group.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # One to a node, so that `nodes: 2` means two machines.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: *agent}
      containers:
        - name: agent
          image: coord:cuda
          args:
            - agent
            - --connect=tcp://coord:5555
            - --key=/keys/agent.key
            - --name=$(NODE_NAME)
            - --address=$(POD_IP)
            - --jobs=$(CPUS)
            - --work-dir=/work
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          env:
            - {name: HOME, value: /work}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: CPUS
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
          resources:
            requests: {cpu: "8", memory: 32Gi}
            limits: {nvidia.com/gpu: "4"}
          volumeMounts:
            - {name: key, mountPath: /keys, readOnly: true}
            - {name: work, mountPath: /work}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: key
          secret:
            secretName: coord-keys
            defaultMode: 288 # 0440
            items: [{key: agent.key, path: agent.key}]
        - name: work
          emptyDir: {}
        # The default 64 MiB is too little for NCCL and MPI.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
