# A coordinator and two agents with pretend GPUs. From the root of the repository:
#   docker compose -f docker/compose.yaml run --rm --build keygen
#   docker compose -f docker/compose.yaml up --exit-code-from coordinator
name: coord

x-image: &image
  image: ${COORD_IMAGE:-coord:cpu}

services:
  keygen:
    <<: *image
    build: {context: .., dockerfile: docker/Dockerfile}
    profiles: [setup]
    command: [keygen, /keys]
    volumes: [./keys:/keys]

  coordinator:
    <<: *image
    command:
      - run
      - manifests/full.yaml
      - --listen=tcp://0.0.0.0:5555
      - --key=/run/secrets/coordinator.key
      - --min-nodes=2
      - --out=/results/run
    secrets: [coordinator.key]
    volumes: [./results:/results]

  agent:
    <<: *image
    command:
      - agent
      - --connect=tcp://coordinator:5555
      - --key=/run/secrets/agent.key
      - --simulate-gpus=4
    secrets: [agent.key]
    shm_size: 1g
    deploy: {replicas: 2}

secrets:
  coordinator.key: {file: ./keys/coordinator.key}
  agent.key: {file: ./keys/agent.key}
