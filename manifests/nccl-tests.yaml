# NVIDIA's nccl-tests, built with `make MPI=1`. Name their folder with --var bin=/opt/nccl-tests/build.
root: ..

vars:
  bin: nccl-tests/build
  bytes: 1G

suites:
  nccl-tests:
    matrix:
      op: [all_reduce, all_gather, reduce_scatter]
      nodes: [2, 4, 8]
    launcher: mpi
    nodes: ${{ matrix.nodes }}
    gpus: all
    exclusive: true
    requires: {real_gpu: true}
    run: ${{ vars.bin }}/${{ matrix.op }}_perf -b ${{ vars.bytes }} -e ${{ vars.bytes }} -g 1 -c 1
    idle_timeout: 3m
    expect:
      output:
        - 'Out of bounds values\s*:\s*0 OK'
        - '^#\s+Rank\s+1\s' # Built without MPI, every process would pass alone, as rank 0.
    metrics:
      busbw:
        regex: 'Avg bus bandwidth\s*:\s*(\S+)'
        unit: GB/s
        scaling: {over: nodes, ideal: flat, min_efficiency: 80%}
