# Tests for each model. An entry of a matrix sets its GPUs and its variables.
root: ..

x-models: &models
  - {name: small, width: 32, gpus: 1}
  - {name: medium, width: 128, gpus: 2}
  - {name: large, width: 512, gpus: 4}

suites:
  # Each shard loads its own model. Once a run has measured them, several share the same GPUs.
  accuracy:
    pytest: [examples/tests/models]
    gpu_memory: auto
    matrix:
      model: *models
      quant:
        - {name: int8, bits: 8, max_drift: 0.01}
        - {name: int4, bits: 4, max_drift: 0.1}
      exclude:
        - {model: small, quant: int4}
    gpus: ${{ matrix.model.gpus }}
    env:
      MODEL_WIDTH: ${{ matrix.model.width }}
      QUANT_BITS: ${{ matrix.quant.bits }}
      MAX_DRIFT: ${{ matrix.quant.max_drift }}

  # One server for each model answers all of these files, which need no GPU of their own.
  serving:
    pytest: [examples/tests/serving]
    matrix:
      model: *models
    service:
      run: python3 examples/serve.py ${{ matrix.model.width }}
      gpus: ${{ matrix.model.gpus }}
      ports: [TINYLM_PORT]
      ready: true < /dev/tcp/127.0.0.1/$TINYLM_PORT
