# Tests the project in examples/. Run it with ./dev run, which builds the GoogleTest binary first.
root: ..

defaults:
  timeout: 2m

x-coverage: &coverage
  coverage: {tool: python, source: [examples/tinylm]}

suites:
  unit:
    <<: *coverage
    pytest: [examples/tests/unit]

  kernels:
    gtest: [build/examples/*_test]
    gpus: 0

  server:
    <<: *coverage
    pytest: [examples/tests/server]
    ports: [TINYLM_PORT]

  tensor-parallel:
    <<: *coverage
    pytest: [examples/tests/multi_gpu]
    gpus: 2

  all-reduce:
    run: [python3, examples/all_reduce.py]
    launcher: mpi
    nodes: 2
    gpus: 2
    expect:
      output: ['rank 0 of 4, .* the sum is 10']

  nccl:
    run: '"$COORD_BIN/coord-probe" --backend nccl --op all_reduce'
    launcher: mpi
    gpus: all
    requires: {real_gpu: true}
    metrics:
      busbw: {regex: '^busbw_gbps: (\S+)', unit: GB/s}
