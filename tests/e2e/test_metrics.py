"""Metrics: how they are read, bounds, baselines, scaling and sweeps."""

import csv
import json

import pytest

SPEED = r"{regex: 'speed: (\S+)', unit: tok/s}"
BENCH = f"""
    vars: {{speed: 1000}}
    defaults: {{metrics: {{speed: {SPEED}}}}}
    suites:
      bench: {{run: 'echo speed: ${{{{ vars.speed }}}}'}}
      other: {{run: 'echo speed: 7', gpus: 0}}
"""


def metrics(run):
    return {shard["id"]: shard["metrics"] for shard in run.results["shards"]}


def rows(run):
    return list(csv.DictReader((run.folder / "metrics.csv").read_text().splitlines()))


def saved(project):
    return json.loads((project.root / "base.json").read_text())["shards"]


def table(run, title):
    """The words of each line after the title."""
    return [line.split() for line in run.console.partition(title)[2].splitlines()[1:]]


def test_values_come_from_the_output_or_from_a_file(project):
    project.write({"test_a.py": "def test_a(): print('speed: 3')"})
    run = project.run(
        rf"""
        suites:
          last:
            run: 'printf "speed: 1\nspeed: \033[1m+2.5e1\033[0m"'
            after: 'echo; echo speed: 99'
            metrics: {{speed: {SPEED}}}
          file:
            run: |
              echo '{{"loss": -0.25, "unused": NaN}}' > "$COORD_OUT/metrics.json"
            metrics: {{loss: }}
          ranks:
            matrix: {{by: [mpi, per_rank]}}
            launcher: ${{{{ matrix.by }}}}
            nodes: 2
            gpus: 2
            run: 'test $RANK = 0 || echo speed: 1$RANK'
            metrics: {{speed: {SPEED}}}
          nodes:
            launcher: per_node
            nodes: 2
            run: 'echo speed: 2$NODE_RANK'
            metrics: {{speed: {SPEED}}}
          python: {{pytest: test_a.py, args: -s, metrics: {{speed: {SPEED}}}}}
        """,
        simulate="2x2",
    )
    assert run.exit_code == 0
    assert metrics(run) == {
        "last": {"speed": 25},
        "file": {"loss": -0.25},
        "ranks[by=mpi]": {"speed": 11},
        "ranks[by=per_rank]": {"speed": 11},
        "nodes": {"speed": 20},
        "python/test_a.py": {"speed": 3},
    }


def test_a_bad_value_fails_by_name(project):
    run = project.run(
        r"""
        suites:
          out:
            matrix: {v: [9.999999, 10, 20, 21, nan, -inf, 1e999, "1,5", ""]}
            run: 'echo speed: ${{ matrix.v }}; touch "$COORD_OUT/profile"'
            metrics: {speed: {regex: 'speed: (\S+)', unit: tok/s, min: 10, max: 20}}
          file:
            matrix:
              v:
                - {name: nan, text: '{"loss": NaN}'}
                - {name: absent, text: '{}'}
                - {name: torn, text: '{"loss": 1'}
            run: echo ${{ matrix.v.text }} > "$COORD_OUT/metrics.json"
            metrics: {loss: {}}
        """
    )
    reasons = {
        "out[v=9.999999]": '"speed" is 9.999999 tok/s, below its `min` of 10 tok/s',
        "out[v=21]": '"speed" is 21 tok/s, above its `max` of 20 tok/s',
        "out[v=nan]": '"speed" is "nan"',
        "out[v=-inf]": "not a finite number",
        "out[v=1e999]": "not a finite number",
        "out[v=1,5]": "not a finite number",
        "out[v=]": '"speed" is missing',
        "file[v=nan]": '"loss" is "NaN"',
        "file[v=absent]": '"loss" is missing',
        "file[v=torn]": '"loss" can\'t be read',
    }
    assert run.exit_code == 1
    assert {name for name, outcome in run.outcomes.items() if outcome != "passed"} == set(reasons)
    for name, reason in reasons.items():
        assert reason in run[name].reason
    assert metrics(run)["out[v=21]"] == {"speed": 21}
    assert (run["out[v=21]"].attempt.out / "profile").exists()


def test_a_regression_fails_against_its_baseline_and_is_not_saved(project):
    assert project.run(BENCH, "--save-baseline", "base.json").exit_code == 0
    first = (project.root / "base.json").read_text()
    assert saved(project) == {
        "bench": {"Simulated GPU": {"speed": {"value": 1000, "unit": "tok/s"}}},
        "other": {"no GPU": {"speed": {"value": 7, "unit": "tok/s"}}},
    }
    both = ("--baseline", "base.json", "--save-baseline", "base.json")
    same = project.run(BENCH, *both)
    assert (same.exit_code, same.problems) == (0, "")

    worse = project.run(BENCH, *both, "--var", "speed=800")
    assert (worse.exit_code, worse.outcomes) == (1, {"bench": "failed", "other": "passed"})
    assert '"speed" is 800 tok/s, 20% worse than its baseline of 1000 tok/s' in worse.console
    assert (project.root / "base.json").read_text() == first

    assert project.run(BENCH, *both, "--var", "speed=2000", "--suite", "bench").exit_code == 0
    assert (project.root / "base.json").read_text() == first.replace("1000", "2000")


def test_what_the_baseline_lacks_is_reported_and_simulated_gpus_stand_apart(project):
    real = {"H100": {"speed": {"value": 5000, "unit": "tok/s"}}}
    other_unit = {"no GPU": {"speed": {"value": 7000, "unit": "tok/ks"}}}
    project.write(
        {
            "base.json": json.dumps({"version": 1, "shards": {"bench": real, "other": other_unit}}),
            "nodes.json": json.dumps({"nodes": [{"name": "a", "gpus": [{"model": "H100"}]}]}),
        }
    )
    flags = ("--baseline", "base.json", "--save-baseline", "base.json")
    run = project.run(BENCH, *flags, simulate="nodes.json")
    assert run.exit_code == 0
    assert '"speed" of bench with Simulated H100' in run.problems
    assert 'the unit "tok/ks"' in run.problems
    assert "not in the baseline" in run.console
    assert saved(project)["bench"] == {
        **real,
        "Simulated H100": {"speed": {"value": 1000, "unit": "tok/s"}},
    }


@pytest.mark.parametrize("flag", ["--baseline", "--save-baseline"])
@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("<<<<<<< HEAD", "line 1"),
        ('{"version": 2, "shards": {}}', "version is 2"),
        ('{"version": 1, "shards": {"a": {"b": {"c": 1}}}}', '"a" > "b" > "c" needs a number'),
    ],
)
def test_a_file_that_is_no_baseline_is_refused_and_kept(project, flag, text, word):
    project.write({"base.json": text})
    process = project.start_run(BENCH, flag, "base.json").wait()
    assert (process.exit_code, project.lines("base.json")) == (2, [text])
    assert word in process.stderr


def test_repeats_are_judged_by_their_median(project):
    run = project.run(
        r"""
        suites:
          s:
            matrix: {v: [100 10 102, 100 10 12, 100 x 100]}
            env: {VALUES: "${{ matrix.v }}"}
            run: 'echo speed: $(cut -d " " -f $COORD_ATTEMPT <<< "$VALUES")'
            metrics: {speed: {regex: 'speed: (\S+)', min: 50}}
        """,
        *("--repeat", 3),
    )
    assert list(run.outcomes.values()) == ["passed", "failed", "failed"]
    assert metrics(run)["s[v=100 10 102]"] == {"speed": 100}
    assert "10 to 102 in 3 repeats" in run.console
    assert "is 12 (the median of 3, from 10 to 100)" in run["s[v=100 10 12]"].reason


TRAIN = r"""
    suites:
      train:
        matrix:
          model: [good, poor]
          n: [16, 2, 4]
          include:
            - {n: 2, speed: 100}
            - {n: 4, speed: 190}
            - {n: 16, model: good, speed: 640}
            - {n: 16, model: poor, speed: 400}
        run: 'echo speed: ${{ matrix.speed }}'
        metrics:
          speed: {regex: 'speed: (\S+)', scaling: {over: n, ideal: linear, min_efficiency: 0.8}}
"""


def test_each_point_is_compared_with_the_smallest_of_its_series(project):
    run = project.run(TRAIN)
    assert run.exit_code == 1
    (problem,) = run.results["problems"]
    assert '"speed" of train[model=poor,n=16] scales with an efficiency of 50%' in problem["text"]
    assert table(run, "Scaling of speed in train[model=poor,n=*]")[:4] == [
        ["n", "value", "speed-up", "efficiency"],
        ["2", "100", "1.00x", "100.0%"],
        ["4", "190", "1.90x", "95.0%"],
        ["16", "400", "4.00x", "50.0%", "below", "80%"],
    ]
    good = {row["size"]: row["efficiency"] for row in rows(run) if "good" in row["shard"]}
    assert good == {"2": "1", "4": "0.95", "16": "0.8"}


def test_a_filter_cannot_make_another_point_the_smallest(project):
    run = project.run(TRAIN, "--only", "*poor,n=4]", "--only", "*poor,n=16]")
    assert "was not checked: n=4 (no n=2 to compare with)" in run.problems
    assert [row["efficiency"] for row in rows(run)] == ["", ""]


def test_sweeps_point_at_the_slow_node(project):
    run = project.run(
        r"""
        defaults:
          run: |
            [ $COORD_NODE = sim2 ] && echo speed: 50 || echo speed: 100
          metrics: {speed: {regex: 'speed: (\S+)'}}
        suites:
          nodes: {each: node}
          gpus: {each: gpu, metrics: {speed: {max_lag: 20%}}}
        """,
        "--save-baseline=base.json",
        simulate="3x1",
    )
    saved = json.loads((project.root / "base.json").read_text())["shards"]
    assert set(run.shards) - set(saved) == {"gpus[gpu=sim2:0]"}
    found = [(one["kind"], one["text"].partition(" is slow")[0]) for one in run.results["problems"]]
    assert (run.exit_code, found) == (1, [("failed", "GPU sim2:0"), ("warning", "node sim2")])
    assert table(run, "Sweep of speed in nodes[node=*]")[1] == ["sim2", "50", "-50%", "slow"]


def test_names_stay_text_in_the_csv_and_the_baseline(project):
    manifest = r"""
        suites:
          "=cmd|' x'!A0":
            run: echo -3
            metrics: {'@a,"b".c': {regex: '\S+', unit: "+1\e[2J"}}
    """
    run = project.run(manifest, "--save-baseline", "base.json")
    (row,) = rows(run)
    assert (row["shard"], row["metric"], row["value"]) == ("'=cmd|' x'!A0", '\'@a,"b".c', "-3")
    assert row["unit"].startswith("'+1")
    assert "\x1b" not in run.console + row["unit"]
    again = project.run(manifest, "--baseline", "base.json")
    assert (again.problems, rows(again)[0]["baseline"]) == ("", "-3")
