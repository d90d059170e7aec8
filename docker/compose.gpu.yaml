# Add this to compose.yaml for one agent with all of this machine's GPUs.
services:
  coordinator:
    command:
      - run
      - manifests/full.yaml
      - --listen=tcp://0.0.0.0:5555
      - --key=/run/secrets/coordinator.key
      - --allow-unfit
      - --wait=1m
      - --out=/results/run

  agent:
    image: ${COORD_GPU_IMAGE:-coord:cuda}
    command: [agent, --connect=tcp://coordinator:5555, --key=/run/secrets/agent.key]
    deploy:
      replicas: 1
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
