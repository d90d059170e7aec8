# How all-reduce scales over 1, 2 and 4 nodes, measured by coord-probe. Try it with --simulate 4x2.
root: ..

vars:
  bytes: 4MiB

defaults:
  launcher: mpi
  matrix: {nodes: [1, 2, 4]}
  nodes: ${{ matrix.nodes }}
  exclusive: true # A neighbour would spoil the figures.
  timeout: 5m
  metrics:
    busbw:
      regex: '^busbw_gbps: (\S+)'
      unit: GB/s
      # Bus bandwidth stays flat until a slower link joins in. The smallest point has no network in
      # it, so set the limit from the ratio of your network to the links inside a node.
      scaling: {over: nodes, ideal: flat, min_efficiency: 25%, real_nodes: true}

suites:
  # Host memory, so it runs anywhere. With one rank there would be nothing to measure.
  mpi:
    gpus: 0
    ranks_per_node: 2
    env: {OMPI_MCA_mpi_yield_when_idle: 1} # Pretend nodes may have more ranks than cores.
    run: >
      "$COORD_BIN/coord-probe" --backend mpi --op all_reduce
      --min-bytes ${{ vars.bytes }} --max-bytes ${{ vars.bytes }}

  # Needs two or more GPUs on each node, for the same reason.
  nccl:
    gpus: all
    requires: {real_gpu: true}
    run: '"$COORD_BIN/coord-probe" --backend nccl --op all_reduce --min-bytes 1GiB --max-bytes 1GiB'
