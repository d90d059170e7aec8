known_failures: more.yaml
suites:
  s:
    pytest: [tests, "tests/test_a.py::one"]
    case_timeout: 1s
    retry: {scope: case}
    overrides:
      - {match: {case_marker: wide}, gpus: "${{ match.gpus }}"}
      - {match: {case: "*one"}, skip: later}
- {case: "a*", reason: b, shard: s, message: "x+", until: 2030-01-31}
