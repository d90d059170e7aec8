"""Is a failure the test's fault, or the hardware's?"""

import os
import signal

import pytest

from support.fake_gpus import FakeGpus
from support.harness import COORD, read_proc


def failing_if(project, condition, shards, keys=""):
    """Passes wait for three failures, so that the suspect gets its share of the work."""
    project.write(
        {
            "failures": "",
            "test.sh": f"""
                echo "$COORD_SHARD" >> executions
                if {condition}; then echo "$COORD_SHARD" >> failures; exit 1; fi
                until [ "$(wc -l < failures)" -ge 3 ]; do sleep 0.02; done
                """,
        }
    )
    return f"suites: {{s: {{run: bash test.sh, matrix: {{n: {list(range(shards))}}}, {keys}}}}}"


def hardware_section(run):
    _, title, section = run.console.rpartition("Hardware")
    assert title
    return section


def test_one_bad_gpu_of_eight_does_not_fail_the_run(project):
    manifest = failing_if(project, '[ "$CUDA_VISIBLE_DEVICES" = 5 ]', 100)
    run = project.run(manifest, simulate="1x8")
    assert (run.exit_code, run.counts) == (0, {"passed": 100})
    assert set(run.outcomes.values()) == {"passed"}
    assert list(run.quarantined) == ["sim1:5"]
    assert "sim1:5" in hardware_section(run)
    assert "passed" in run.quarantined["sim1:5"], "the evidence is a shard that passed elsewhere"
    assert {a.outcome for a in run.attempts if a.gpu_names == ["sim1:5"]} == {"lost"}


def test_a_bad_commit_stays_red_and_quarantines_nothing(project):
    run = project.run(failing_if(project, "true", 100), simulate="1x8")
    assert (run.exit_code, run.counts, run.quarantined) == (1, {"failed": 100}, {})
    assert len(project.lines("executions")) == 100


def test_failures_stand_when_the_control_passes(project):
    manifest = failing_if(project, "fails", 12)
    # The failures wait for a pass on the other GPU, so that the control follows at once.
    project.write(
        {
            "test.sh": """
                echo "$COORD_SHARD" >> executions
                failures() { wc -l < failures; }
                if [ "$CUDA_VISIBLE_DEVICES" = 0 ]; then
                  mkdir first || until [ "$(failures)" = 3 ]; do sleep 0.02; done
                elif [ "$(failures)" -lt 3 ]; then
                  until grep -q shard_ended .coord/last/journal.jsonl; do sleep 0.02; done
                  echo "$COORD_SHARD" >> failures
                  exit 1
                fi
                """
        }
    )
    run = project.run(manifest)
    assert (run.exit_code, run.counts, run.quarantined) == (1, {"passed": 9, "failed": 3}, {})
    assert (len(run.attempts), len(project.lines("executions"))) == (12, 13)


def test_a_bad_node_is_quarantined(project):
    run = project.run(
        failing_if(project, '[ "$COORD_NODE" = sim2 ]', 20, "gpus: 0"), "--jobs", 1, simulate="2x1"
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 20})
    assert "sim2" in run.quarantined
    assert not any(name.startswith("sim1") for name in run.quarantined)
    assert "sim2" in hardware_section(run)


def test_a_sweep_stays_red_on_the_bad_gpu(project):
    run = project.run(failing_if(project, '[ "$CUDA_VISIBLE_DEVICES" = 1 ]', 3, "each: gpu"))
    assert (run.exit_code, run.counts) == (1, {"passed": 3, "failed": 3})
    for name, shard in run.shards.items():
        assert name.endswith(f"gpu={shard.attempt.gpu_names[0]}]")


def breaking_its_gpu(kind, number, then="true", keys="retry: 0"):
    return f"""
        suites:
          s:
            {keys}
            run: |
              if [ "$COORD_ATTEMPT" = 1 ]; then
                echo {number} > "$FAKE_NVML_STATE/new"
                mv "$FAKE_NVML_STATE/new" "$FAKE_NVML_STATE/{kind}-$CUDA_VISIBLE_DEVICES"
                exit 1
              fi
              {then}
        """


@pytest.mark.parametrize(
    ("kind", "number", "evidence"), [("xid", 79, "Xid 79"), ("ecc", 2, "ECC"), ("lost", 1, "lost")]
)
def test_a_fault_that_nvml_shows_moves_the_shard(project, kind, number, evidence):
    FakeGpus(project, "ok ok")
    run = project.run(breaking_its_gpu(kind, number), simulate=None)
    spoiled, repeated = run["s"].attempts
    assert (run.exit_code, run["s"].outcome, spoiled.outcome) == (0, "passed", "lost")
    (bad,) = spoiled.gpu_names
    assert list(run.quarantined) == [bad] != repeated.gpu_names
    assert evidence in run.quarantined[bad]
    assert bad in hardware_section(run) and evidence in hardware_section(run)


def test_a_spoiled_attempt_does_not_use_up_a_retry(project):
    FakeGpus(project, "ok ok")
    manifest = breaking_its_gpu("xid", 79, 'test "$COORD_ATTEMPT" = 3', "retry: 1")
    run = project.run(manifest, simulate=None)
    assert [attempt.outcome for attempt in run.attempts] == ["lost", "failed", "passed"]
    assert (run.exit_code, run["s"].outcome) == (0, "flaky")


def test_an_xid_that_programs_cause_is_the_tests_fault(project):
    FakeGpus(project, "ok ok")
    run = project.run(breaking_its_gpu("xid", 31), simulate=None)
    assert (run.exit_code, run["s"].attempt.outcome, run.quarantined) == (1, "failed", {})


def test_losing_the_last_gpu_leaves_the_run_incomplete(project):
    FakeGpus(project, "ok")
    run = project.run(breaking_its_gpu("xid", 79), "--allow-unfit", simulate=None)
    assert (run.exit_code, run["s"].outcome, run["s"].attempt.outcome) == (3, "not_run", "lost")


@pytest.mark.parametrize("evidence", ["xid", "control"])
@pytest.mark.parametrize("back_by", ["resume", "rejoin"])
def test_a_quarantine_lasts_for_the_whole_run(project, evidence, back_by):
    FakeGpus(project, "ok ok")
    project.write(
        {
            "failures": "",
            "test.sh": f"""
                if [ "$CUDA_VISIBLE_DEVICES" = 1 ]; then
                  if [ {evidence} = xid ] && mkdir once; then
                    echo 79 > "$FAKE_NVML_STATE/new"
                    mv "$FAKE_NVML_STATE/new" "$FAKE_NVML_STATE/xid-1"
                  fi
                  echo "$COORD_SHARD" >> failures
                  exit 1
                fi
                until [ -e once ] || [ "$(wc -l < failures)" -ge 3 ]; do sleep 0.02; done
                """,
        }
    )
    process = project.start_run(
        """
        suites:
          early: {run: bash test.sh, matrix: {n: [1, 2, 3, 4]}}
          gate: {needs: early, gpus: 0, run: '[ -e go ] || { touch holding; sleep 600; }'}
          late: {needs: gate, run: bash test.sh, matrix: {n: [1, 2]}}
        """,
        *("--node-timeout", "3s"),
        simulate=None,
    )
    process.wait_until(lambda: project.has("holding"), "the bad GPU has been found")
    project.write({"go": ""})
    if back_by == "resume":
        process.send(signal.SIGKILL)
        process.wait()
        process = project.start(COORD, "resume")
    else:
        # The agent, and not the child through which it asks NVML.
        (agent,) = (pid for pid in process.family() if "--lifeline" in read_proc(pid, "cmdline"))
        os.kill(agent, signal.SIGSTOP)
        process.waits_for("lost")
        os.kill(agent, signal.SIGCONT)

    run = project.finish(process)
    assert (run.exit_code, [name.partition(":")[2] for name in run.quarantined]) == (0, ["1"])
    assert not any(line.startswith("late") for line in project.lines("failures"))
