# A benchmark over images and tasks, as a CI job would run it:
#   HUB_TOKEN=... CI_COMMIT_SHA=... coord run manifests/image-matrix.yaml --var engine=podman
root: ..

vars:
  engine: docker
  registry: docker.io/library

pass_env: [CI_*]
secrets: [HUB_TOKEN]

# Once on each node, outside any container. A pull here keeps no GPU waiting.
setup: |
  for tag in 3.11-slim 3.13-slim; do
    image=${{ vars.registry }}/python:$tag
    ${{ vars.engine }} image inspect "$image" > /dev/null 2>&1 || ${{ vars.engine }} pull "$image"
  done
  echo "BENCH_KERNEL=$(uname -r)" >> "$COORD_ENV"

suites:
  bench:
    matrix:
      python: [3.11-slim, 3.13-slim]
      task:
        - {name: prefill, tokens: 4096, gpus: 2}
        - {name: decode, tokens: 256, gpus: 1}
    container:
      image: ${{ vars.registry }}/python:${{ matrix.python }}
      engine: ${{ vars.engine }}
    gpus: ${{ matrix.task.gpus }}
    run: python3 examples/benchmark.py ${{ matrix.task.tokens }}
    timeout: 5m
    metrics:
      speed: {regex: '(\S+) tokens/s', unit: tokens/s}
