suites:
  l: {list: ./list, run: "echo ${{ name }}"}
{"name": "a", "gpus": 2, "env": {"A": 3.10}}
{"name": "b", "run": ["x"], "skip": false}
