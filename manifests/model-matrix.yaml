# One test file, run for each model and quantisation. An entry sets its GPUs and its variables.
root: ..

suites:
  accuracy:
    pytest: [examples/tests/models]
    matrix:
      model:
        - {name: small, width: 32, gpus: 1}
        - {name: medium, width: 128, gpus: 2}
        - {name: large, width: 512, gpus: 4}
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
