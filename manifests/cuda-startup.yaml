# How CUDA fails to start in spawned children: once with every GPU hidden, once with one visible.
root: ..

suites:
  startup:
    pytest: [examples/tests/startup]
    matrix: {gpus: [0, 1]}
    gpus: ${{ matrix.gpus }}
    env:
      EXPECTED_GPUS: ${{ matrix.gpus }}
    # The cases skip themselves by what they see. Two pass in each shard even on pretend GPUs.
    expect: {min_passed: 4}
