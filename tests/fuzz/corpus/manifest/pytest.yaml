version: 1
root: .
exit_codes: {failed: 8, empty: 1}
outputs: {failed_files: failed.log, junit: out/junit.xml}
suites:
  unit:
    pytest: [tests]
    python: python3
    args: [-c, tests/pytest.ini]
    exclude: "**/old_*.py"
    coverage: {tool: python, config: .coveragerc, source: [pkg], branch: true}
    ports: [API_PORT]
    env:
      LOG_DIR: ${{ out }}/log
    before: mkdir "$LOG_DIR"
    logs: {collect: "*.log", show: [log/0], grep: "(?i)error", drop: ["**/tmp*"], keep: always}
    overrides:
      - match: {contents: 'tp=(\d+)'}
        gpus: ${{ match.1 }}
      - match: {path: ["tests/{e2e,dist}/**"], id: "unit/*", marker: slow}
        exclusive: true
