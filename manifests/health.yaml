# Looks for the slow node or link of a cluster, with coord-probe. Try it with --simulate 3x2.
root: ..

vars:
  bytes: 4MiB

defaults:
  launcher: mpi
  exclusive: true # A neighbour would spoil the figures.
  timeout: 5m
  metrics:
    busbw:
      regex: '^busbw_gbps: (\S+)'
      unit: GB/s

# Host memory is noisy, so what lags here is only pointed out.
x-host: &host
  gpus: 0
  env: {OMPI_MCA_mpi_yield_when_idle: 1} # Pretend nodes may have more ranks than cores.
  run: >
    "$COORD_BIN/coord-probe" --backend mpi --op send_recv
    --min-bytes ${{ vars.bytes }} --max-bytes ${{ vars.bytes }}
  metrics: {busbw: {tolerance: 30%}}

# Between GPUs, what lags fails the run.
x-gpus: &gpus
  gpus: all
  requires: {real_gpu: true}
  run: '"$COORD_BIN/coord-probe" --backend nccl --op all_reduce --min-bytes 1GiB --max-bytes 1GiB'
  metrics: {busbw: {max_lag: 15%}}

suites:
  memory:
    <<: *host
    each: node
    ranks_per_node: 2

  network:
    <<: *host
    each: pair

  # Needs two or more GPUs on each node: with one, bus bandwidth is 0.
  nccl-node:
    <<: *gpus
    each: node

  nccl-pair:
    <<: *gpus
    each: pair
