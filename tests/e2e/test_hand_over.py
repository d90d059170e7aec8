"""A shard gets a clean GPU, and the one that left it dirty is named."""

from support.fake_gpus import FakeGpus

# `hold.sh GPU MIB` takes memory until coord has read it often enough for a whole sample. Opening a
# FIFO blocks until the fake NVML reads it.
HOLD = """
    cd "$FAKE_NVML_STATE"
    for _ in {1..8}; do
      mkfifo pipe
      mv pipe "use-$1-$$"
      exec 3> "use-$1-$$"
      echo "$2" > plain
      mv plain "use-$1-$$"
      echo "$2" >&3
      exec 3>&-
    done
    """
LEAK_THEN_USE = """
    suites:
      leaky: {run: 'echo 40000 > "$FAKE_NVML_STATE/leak-$CUDA_VISIBLE_DEVICES"'}
      next: {run: touch next, needs: leaky, matrix: {n: [1, 2, 3]}}
    """


def test_an_orphan_is_ended_and_named_before_the_next_shard_starts(project):
    FakeGpus(project, "ok")
    run = project.run(
        """
        suites:
          untidy:
            run: |
              exec 9> held
              flock 9
              setsid sleep 600 &
              echo 70000 > "$FAKE_NVML_STATE/use-0-$!"
              until [ "$(cat /proc/$!/comm)" = sleep ]; do sleep 0.02; done
          next: {run: flock --nonblock held true, needs: untidy}
        """,
        simulate=None,
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 2})
    (leftover,) = run["untidy"].attempt.leftovers
    assert "sleep" in leftover
    assert run["next"].attempt.leftovers == []


def test_a_gpu_leaves_the_pool_until_its_memory_returns(project):
    gpus = FakeGpus(project, "ok")
    project.env["COORD_HANDOVER_TIMEOUT"] = "0.3"
    process = project.start_run(LEAK_THEN_USE, simulate=None)
    process.waits_for()
    assert not project.has("next")

    (gpus.state / "leak-0").unlink()

    run = project.finish(process)
    assert (run.exit_code, run.counts) == (0, {"passed": 4})
    (warning,) = run["leaky"].attempt.warnings
    assert "memory" in warning
    assert "leaky" in run.problems
    assert run["next[n=1]"].attempt.warnings == []


def test_other_gpus_serve_while_one_is_dirty(project):
    FakeGpus(project, "ok ok")
    project.env["COORD_HANDOVER_TIMEOUT"] = "0.3"
    run = project.run(LEAK_THEN_USE, simulate=None)
    assert (run.exit_code, run.counts) == (0, {"passed": 4})
    dirty = run["leaky"].attempt.gpu_names
    assert [attempt.gpu_names for attempt in run.attempts].count(dirty) == 1


def test_a_share_is_not_blamed_for_its_neighbours_memory(project):
    FakeGpus(project, "ok")
    project.env["COORD_HANDOVER_TIMEOUT"] = "0.3"
    run = project.run(
        """
        defaults: {gpus: 0.5}
        suites:
          long:
            run: |
              echo 30000 > "$FAKE_NVML_STATE/use-0-$$"
              touch holding
              until [ -e done ]; do sleep 0.02; done
          first: {run: 'until [ -e holding ]; do sleep 0.02; done'}
          second: {run: touch done, needs: first}
        """,
        simulate=None,
    )
    assert (run.exit_code, run.counts, run.problems) == (0, {"passed": 3}, "")


def test_the_peak_of_gpu_memory_is_recorded(project):
    FakeGpus(project, "ok")
    project.write({"hold.sh": HOLD})
    run = project.run(
        "suites: {s: {run: bash -e hold.sh 0 30000; bash -e hold.sh 0 2000}}", simulate=None
    )
    attempt = run["s"].attempt
    assert (run.exit_code, attempt.warnings) == (0, [])
    assert 30000 <= attempt.peak_gpu_memory_mib < 32000


def test_a_test_on_a_gpu_that_it_was_not_given_gets_a_warning(project):
    FakeGpus(project, "ok ok")
    project.write({"hold.sh": HOLD})
    run = project.run(
        "suites: {stray: {run: bash -e hold.sh $((1 - CUDA_VISIBLE_DEVICES)) 500}}", simulate=None
    )
    assert run.exit_code == 0
    (warning,) = run["stray"].attempt.warnings
    assert "given" in warning
    assert "stray" in run.problems
