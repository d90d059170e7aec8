# The unit-test job of an inference server. Copy it into that server's repository: its paths name
# that tree, not this one.
exit_codes: {failed: 8, empty: 1}
outputs: {failed_files: failed_tests.log, failure_logs: unittest_logs.tar.gz}

suites:
  unit:
    pytest: [tests]
    args: [-c, tests/cov_pytest.ini]
    coverage: {tool: python, config: scripts/.coveragerc}
    timeout: 10m
    gpu_memory: auto
    ports: [FD_API_PORT, FD_ENGINE_QUEUE_PORT, FD_METRICS_PORT, FD_CACHE_QUEUE_PORT]
    env:
      FD_LOG_DIR: ${{ out }}/log
    before: mkdir "$FD_LOG_DIR"
    logs:
      collect: ["*.log"]
      show: [log/workerlog.0, "*.log"]
      grep: "(?i)error"
      drop: ["**/console_error.log*"]

    # For each key, the first match wins.
    overrides:
      # These choose their GPUs themselves, so they get the whole node.
      - match: &own-gpus {contents: 'CUDA_VISIBLE_DEVICES["''\]\s]*[=:]\s*["'']?\d'}
        exclusive: true
      # "tensor_parallel_size": 2, or --tensor-parallel-size 4.
      - match: {contents: 'tensor.parallel.size\W+([2-9]|\d\d)\b'}
        gpus: ${{ match.1 }}
      - match: {path: ["tests/{distributed,e2e,model_loader}/**"]}
        gpus: 2
      - match: *own-gpus
        gpus: 2
      # This one runs out of the node's memory beside others.
      - match: {path: [tests/operators/test_noaux_tc.py]}
        exclusive: true

  # With --suite api: one server loads the model once, for all of the files that call it.
  api:
    optional: true
    pytest: [tests/ce/server]
    coverage: {tool: python, config: scripts/.coveragerc}
    service:
      run: python3 -m engine.api_server --port "$FD_API_PORT" --tensor-parallel-size 2
      gpus: 2
      ports: [FD_API_PORT]
      ready: true < /dev/tcp/127.0.0.1/$FD_API_PORT
      ready_timeout: 15m
      clients: 4
