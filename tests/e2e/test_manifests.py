"""From a manifest to its shards. The reader's finer points have unit tests."""

import json

import pytest

from support.harness import COORD

PASSES = "def test_ok(): assert True"


def listed(project, manifest):
    project.write({"coord.yaml": manifest})
    shards = json.loads(project.call(COORD, "list", "coord.yaml", "--json").stdout)["shards"]
    return {shard.pop("id"): shard for shard in shards}


@pytest.mark.parametrize("command", ["check", "list", "run"])
def test_an_unknown_key_is_refused_with_its_place_and_a_hint(project, command):
    project.write({"coord.yaml": "suites:\n  s:\n    run: touch ran\n    timeuot: 5m\n"})
    result = project.coord(command, "coord.yaml")
    assert result.exit_code == 2
    for part in ("coord.yaml:4:5", "timeuot: 5m", "timeout"):
        assert part in result.stderr
    assert not project.has("ran")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("workers: x", '"workers" needs "launcher"'),
        ("workers: x, launcher: mpi", 'takes no "workers"'),
        ("launcher_args: -v, launcher: per_rank", 'takes no "launcher_args"'),
        ("ranks_per_node: 2, launcher: per_node", 'takes no "ranks_per_node"'),
        ("container: {engine: podman}", 'no "image"'),
        ("container: --privileged", "can't name an image"),
        ("container: {image: a, engine: lxc}", "podman"),
        ("container: {image: a, mounts: 'data:inside'}", "not a valid mount"),
        ("container: {image: a, args: [--gpus, all]}", "the GPUs of its shard"),
        ("container: {image: a, args: [--name=x]}", "--name"),
    ],
)
def test_a_mistake_in_a_launcher_or_container_is_refused(project, keys, words):
    project.write({"coord.yaml": f"suites: {{s: {{run: x, {keys}}}}}"})
    result = project.coord("check", "coord.yaml")
    assert result.exit_code == 2 and words in result.stderr and "coord.yaml:1" in result.stderr


def test_a_manifest_saved_on_windows_reads_like_a_clean_one(project):
    text = (
        '---\r\nx-base: &base {gpus: "2"}\r\nsuites:\r\n  s:\r\n    <<: *base\r\n    run: pwd\r\n'
    )
    (project.root / "coord.yaml").write_bytes(text.encode("utf-16"))
    run = project.finish(project.start(COORD, "run", "coord.yaml", "--simulate", "1x2"))
    assert (run.exit_code, run["s"].attempt.gpus) == (0, {"sim1": ["0", "1"]})


def test_check_runs_nothing_and_only_warns_of_a_stale_path(project):
    project.write({"coord.yaml": "suites: {a: {run: touch ran}, b: {pytest: [moved]}}"})
    result = project.coord("check", "coord.yaml")
    assert result.exit_code == 0
    assert "moved" in result.stdout + result.stderr
    assert not project.has("ran")


@pytest.mark.parametrize(
    "keys",
    [
        "pytest: [test_a.py, moved]",
        "gtest: [moved/*]",
        "ctest: moved",
        "files: [moved/*], run: pwd",
    ],
)
def test_a_stale_path_makes_the_run_empty_and_the_rest_still_runs(project, keys):
    project.write({"test_a.py": PASSES})
    run = project.run(f"suites: {{stale: {{{keys}}}, fine: {{run: 'true'}}}}")
    assert (run.exit_code, run["fine"].outcome) == (4, "passed")
    assert "moved" in run.problems
    assert "moved" in run.console


def test_an_override_that_matches_nothing_is_a_warning(project):
    project.write({"a.sh": ""})
    run = project.run("""
        suites:
          s:
            files: ["*.sh"]
            run: sh ${{ file }}
            overrides: [{match: {path: [renamed.sh]}, gpus: 2}]
        """)
    assert run.exit_code == 0
    assert [problem["kind"] for problem in run.results["problems"]] == ["warning"]


def test_list_shows_what_each_shard_needs(project):
    project.write(
        {
            "pytest.ini": "[pytest]\nmarkers = multi_gpu",
            "tests/test_plain.py": PASSES,
            "tests/test_marked.py": f"import pytest\n@pytest.mark.multi_gpu\n{PASSES}",
            "tests/test_excluded.py": PASSES,
        }
    )
    shards = listed(
        project,
        """
        suites:
          unit:
            pytest: [tests]
            exclude: [tests/test_ex*]
            overrides: [{match: {marker: multi_gpu}, gpus: 2, exclusive: true}]
          nccl: {run: touch ran, launcher: mpi, nodes: 4, gpus: 8}
        """,
    )
    assert {name: (s["gpus"], s["nodes"], s["exclusive"]) for name, s in shards.items()} == {
        "unit/tests/test_plain.py": (1, 1, False),
        "unit/tests/test_marked.py": (2, 1, True),
        "nccl": (8, 4, False),
    }
    assert not project.has("ran")


def test_explain_names_the_test_files_that_no_suite_claims(project):
    project.write(
        {
            "coord.yaml": "suites: {s: {pytest: [tests/unit]}}",
            "tests/unit/test_a.py": PASSES,
            "tests/test_forgotten.py": PASSES,
        }
    )
    assert (
        "tests/test_forgotten.py" in project.call(COORD, "list", "coord.yaml", "--explain").stdout
    )


def test_a_matrix_takes_include_and_exclude(project):
    shards = listed(
        project,
        """
        suites:
          s:
            run: "true"
            matrix:
              py: [3.9, 3.10]
              cuda: [12, 13]
              exclude: [{py: 3.9, cuda: 13}]
              include: [{py: 3.8, cuda: 11}]
        """,
    )
    pairs = [("3.9", 12), ("3.10", 12), ("3.10", 13), ("3.8", 11)]
    assert set(shards) == {f"s[py={py},cuda={cuda}]" for py, cuda in pairs}


def test_included_suites_see_vars_and_the_command_line_wins(project):
    project.write({"ci/more.yaml": "suites: {s: {run: 'echo ${{ vars.A }} ${{ vars.B }}'}}"})
    run = project.run("{include: [ci/more.yaml], vars: {A: one, B: two}}", "--var", "B=2=II")
    assert run["s"].attempt.output == "one 2=II\n"


def test_each_line_of_a_list_command_is_a_shard(project):
    project.write({"lines": '{"name": "small"}\n{"name": "large", "gpus": 2}\n'})
    run = project.run("""
        suites:
          s:
            list: cat lines
            run: echo ${{ name }}
        """)
    assert run.outcomes == {"s/small": "passed", "s/large": "passed"}
    attempt = run["s/large"].attempt
    assert (attempt.output, attempt.gpus) == ("large\n", {"sim1": ["0", "1"]})


@pytest.mark.parametrize("command", ["cat lines; exit 1", "cat lines; echo not json", "true"])
def test_a_list_command_that_goes_wrong_is_not_green(project, command):
    project.write({"lines": '{"name": "a"}\n'})
    result = project.start_run(f"suites: {{s: {{list: '{command}', run: 'true'}}}}").wait()
    assert result.exit_code in (1, 2, 3, 4)
