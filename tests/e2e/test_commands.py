"""Plain commands: how they are judged, and what runs around them."""

import json

import pytest

from support.harness import is_alive


@pytest.mark.parametrize(
    "script", [r"echo start\nfalse\necho end", "false | cat", "no_such_program", "kill -KILL $$"]
)
def test_any_failure_in_a_script_fails_it(project, script):
    run = project.run(f'suites: {{s: {{run: "{script}"}}}}')
    assert (run.exit_code, run.counts) == (1, {"failed": 1})
    assert run["s"].reason


def test_a_list_is_executed_as_it_is(project):
    run = project.run("suites: {s: {run: [echo, '$HOME; false', '*']}}")
    assert (run.exit_code, run["s"].attempt.output) == (0, "$HOME; false *\n")


def test_an_attempt_sees_its_variables_and_its_folder(project):
    project.write({"sub/here": ""})
    project.env.update(INHERITED="agent", REPLACED="agent")
    run = project.run("""
        suites:
          s:
            run: test -e here -a -d "$TMPDIR" -a -z "$(ls -A "$COORD_OUT")"; env > ../env
            cwd: sub
            gpus: 2
            env: {REPLACED: 3.10, ROOT: "${{ root }}"}
        """)
    assert run.exit_code == 0
    expected = {
        "CUDA_VISIBLE_DEVICES=0,1",
        "CUDA_DEVICE_ORDER=PCI_BUS_ID",
        "COORD_GPU_UUIDS=" + ",".join(run.uuids("sim1", ["0", "1"])),
        "COORD_NODE=sim1",
        "COORD_SHARD=s",
        "COORD_ATTEMPT=1",
        "COORD_SIMULATED=1",
        "INHERITED=agent",
        "REPLACED=3.10",
        f"ROOT={project.root}",
    }
    assert expected - set(project.lines("env")) == set()


def test_expect_judges_the_output(project):
    run = project.run("""
        suites:
          present: {run: echo loss 0.1, expect: {output: ['loss \\d'], not_output: [NaN]}}
          absent: {run: echo nothing, expect: {output: [converged]}}
          forbidden: {run: echo loss NaN >&2, expect: {not_output: [NaN]}}
          bad-exit: {run: echo converged; exit 1, expect: {output: [converged]}}
        """)
    assert [name for name, outcome in run.outcomes.items() if outcome != "failed"] == ["present"]
    assert "converged" in run["absent"].reason
    assert "NaN" in run["forbidden"].reason


def test_what_before_starts_lives_until_the_attempt_ends(project):
    run = project.run("""
        suites:
          s:
            before: sleep 600 & echo $! > pid
            run: kill -0 "$(cat pid)"
        """)
    assert run.exit_code == 0
    assert not is_alive(int(project.lines("pid")[0]))


def test_after_runs_however_the_attempt_ends(project):
    run = project.run("""
        defaults:
          after: echo "$COORD_SHARD" >> cleaned
        suites:
          passes: {run: "true"}
          fails: {run: "false"}
          hangs: {run: sleep 600, timeout: 1s}
          unprepared: {before: "false", run: touch ran}
        """)
    assert sorted(project.lines("cleaned")) == ["fails", "hangs", "passes", "unprepared"]
    assert [name for name, outcome in run.outcomes.items() if outcome == "passed"] == ["passes"]
    assert "before" in run["unprepared"].reason
    assert not project.has("ran")


def test_a_pass_on_a_retry_is_flaky_and_each_attempt_keeps_its_log(project):
    run = project.run("""
        suites:
          s:
            run: echo "try $COORD_ATTEMPT"; test "$COORD_ATTEMPT" = 2
            retry: {count: 3, delay: 0.3s}
        """)
    first, second = run["s"].attempts
    assert (run.exit_code, run["s"].outcome, run.counts) == (0, "flaky", {"passed": 1})
    assert (first.outcome, first.output) == ("failed", "try 1\n")
    assert (second.outcome, second.output) == ("passed", "try 2\n")
    assert second.start - first.end > 0.29


def test_retries_are_bounded_and_obey_their_patterns(project):
    run = project.run("""
        defaults:
          run: echo out of memory; false
        suites:
          count: {retry: 2}
          if-met: {retry: {count: 1, if: [memory]}}
          if-unmet: {retry: {count: 1, if: [NCCL]}}
          unless-met: {retry: {count: 1, unless: [memory]}}
        """)
    attempts = {name: len(shard.attempts) for name, shard in run.shards.items()}
    assert attempts == {"count": 3, "if-met": 2, "if-unmet": 1, "unless-met": 1}
    assert (run.exit_code, run.counts) == (1, {"failed": 4})


def test_a_soft_failure_is_reported_but_the_run_passes(project):
    run = project.run("suites: {s: {run: echo known bug; false, soft_fail: true}}")
    assert (run.exit_code, run.outcome, run["s"].outcome) == (0, "passed", "failed")
    assert "known bug" in run.console


def test_skip_lists_the_shard_with_its_reason(project):
    run = project.run("suites: {s: {run: touch ran, skip: waits for a driver}}")
    assert (run.exit_code, run["s"].outcome) == (0, "skipped")
    assert "waits for a driver" in run["s"].reason
    assert not project.has("ran")


@pytest.mark.parametrize("files", ["[here.sh, gone/*.sh]", "[gone/*.sh]"])
def test_a_stale_path_does_not_excuse_min_passed(project, files):
    project.write({"here.sh": ""})
    run = project.run(
        f"""
        exit_codes: {{empty: 0}}
        suites: {{s: {{files: {files}, run: 'true', expect: {{min_passed: 2}}}}}}
        """
    )
    assert run.exit_code == 1
    assert [problem["kind"] for problem in run.results["problems"]] == ["empty", "failed"]
    assert "min_passed" in run.problems


def test_a_soft_failure_does_not_excuse_min_passed(project):
    run = project.run(
        """
        suites:
          s:
            matrix: {code: [0, 1]}
            run: exit ${{ matrix.code }}
            expect: {min_passed: 2}
            overrides: [{match: {id: "s[code=1]"}, soft_fail: true}]
        """
    )
    assert run.exit_code == 1
    assert "min_passed" in run.problems


def test_commands_that_end_just_as_they_time_out_each_get_one_true_verdict(project):
    """Their keepers clear unasked, which may cross the agent's order to inspect or to clear."""
    project.write({"sleep.sh": 'sleep "$1"; touch "ended-$1"'})
    sleeps = [f"0.{n:03}" for n in range(86, 106)]
    limits = {"timeout": "100ms", "gpus": 0}
    suites = {f"s{n}": {"run": ["sh", "sleep.sh", n], **limits} for n in sleeps}
    run = project.run(json.dumps({"suites": suites}))
    for n in sleeps:
        assert len(run[f"s{n}"].attempts) == 1
        assert run[f"s{n}"].outcome in ("passed", "timed_out")
        assert run[f"s{n}"].outcome == "timed_out" or project.has(f"ended-{n}")
