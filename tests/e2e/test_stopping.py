"""However a test or a run ends, its processes end too, and the reports say what did not run."""

import signal
import time

import pytest

from support.harness import is_alive, wait_until

# Leaves a child, and an orphan in a session of its own that ignores SIGTERM.
SCATTER = """
    sleep 600 &
    echo $! >> pids
    (trap '' TERM; setsid sleep 600 & echo $! >> pids)
    echo $$ >> pids
    touch "ready$RANK"
    """


def scattering(project, then, keys=""):
    project.write({"scatter.sh": SCATTER + then})
    return f"suites: {{s: {{run: [bash, scatter.sh], {keys}}}}}"


def survivors(project):
    pids = [int(pid) for pid in project.lines("pids")]
    assert len(pids) >= 3
    return [pid for pid in pids if is_alive(pid)]


def finish_without_survivors(project, process):
    wait_until(lambda: process.exit_code is not None, "coord has ended")
    assert survivors(project) == []
    return project.finish(process)


def test_a_pass_leaves_no_process(project):
    run = finish_without_survivors(project, project.start_run(scattering(project, "exit 0")))
    assert run.exit_code == 0


def test_a_timeout_leaves_no_process(project):
    process = project.start_run(scattering(project, "sleep 600", "timeout: 2s"))
    run = finish_without_survivors(project, process)
    assert (run.exit_code, run["s"].outcome) == (1, "timed_out")


def test_exiting_with_zero_at_the_timeout_is_no_pass(project):
    run = project.run("""
        suites:
          s:
            run: trap 'echo caught; exit 0' TERM; while true; do sleep 600 & wait || true; done
            timeout: 2s
        """)
    assert (run.exit_code, run["s"].outcome) == (1, "timed_out")
    assert "caught" in run["s"].attempt.output
    assert "2s" in run["s"].reason


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_tests_and_writes_reports_within_five_seconds(project, number, exit_code):
    manifest = scattering(project, "trap '' TERM; touch deaf; sleep 600", "matrix: {n: [1, 2]}")
    process = project.start_run(manifest, simulate="1x1")
    process.wait_until(lambda: project.has("deaf"), "the test ignores SIGTERM")

    sent = time.monotonic()
    process.send(number)
    wait_until(lambda: process.exit_code is not None, "coord has ended")
    assert time.monotonic() - sent < 5

    run = finish_without_survivors(project, process)
    assert (run.exit_code, run.outcome, run.counts) == (exit_code, "cancelled", {"not_run": 2})
    assert [attempt.outcome for attempt in run.attempts] == ["cancelled"]


def test_a_signal_does_not_hide_a_case_that_had_failed(project):
    project.write(
        {
            "test_a.py": """
                import time
                def test_bad(): assert False
                def test_slow(): open("ready", "w"); time.sleep(600)
                """
        }
    )
    process = project.start_run("suites: {s: {pytest: [test_a.py]}}")
    process.wait_until(lambda: project.has("ready"), "the second case runs")
    process.send(signal.SIGINT)
    run = project.finish(process)
    assert (run.exit_code, run["s/test_a.py"].outcome) == (130, "failed")
    assert run["s/test_a.py"].case_names == {"test_bad": "failed", "test_slow": "not_run"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_coord_leaves_no_process_on_any_node(project, number):
    manifest = scattering(project, "sleep 600", "launcher: mpi, nodes: 2")
    process = project.start_run(manifest, simulate="2x1")
    process.wait_until(lambda: project.has("ready0") and project.has("ready1"), "both ranks run")
    assert len(survivors(project)) == 6
    process.send(number)
    process.wait()
    assert survivors(project) == []


def test_max_failures_stops_running_and_waiting_shards(project):
    manifest = """
        suites:
          s:
            matrix: {n: [1, 2, 3, 4]}
            run: if mkdir first; then exit 1; fi; sleep 600
        """
    run = project.run(manifest, "--max-failures", 1)
    assert (run.exit_code, run.counts) == (1, {"failed": 1, "not_run": 3})
    assert all("--max-failures" in s.reason for s in run.shards.values() if s.outcome == "not_run")


def test_the_deadline_makes_a_run_incomplete(project):
    run = project.run("suites: {s: {run: sleep 600, matrix: {n: [1, 2, 3]}}}", "--deadline", "1s")
    assert (run.exit_code, run.outcome, run.counts) == (3, "incomplete", {"not_run": 3})
    assert "deadline" in run["s[n=1]"].reason


def test_a_deadline_during_the_last_clean_up_spares_the_run_no_check(project):
    after = "until grep -q run_stopping .coord/last/journal.jsonl; do sleep 0.02; done"
    manifest = f"suites: {{s: {{run: 'true', after: '{after}', expect: {{min_passed: 5}}}}}}"
    run = project.run(manifest, "--deadline", "1s")
    assert run.exit_code != 0
    assert "min_passed" in run.problems or run["s"].outcome == "not_run"
