"""Artifacts have a limit, and neither they nor a hook outlast a signal or the deadline."""

import shutil
import signal
import tarfile
import time

import pytest

from support.harness import wait_until


def kept(attempt):
    return sorted(
        str(file.relative_to(attempt.out)) for file in attempt.out.rglob("*") if file.is_file()
    )


def test_the_smallest_artifacts_are_kept_and_the_rest_is_named(project):
    run = project.run(
        """
        suites:
          s:
            logs: {max_size: 100KiB, collect: [model]}
            run: |
              truncate -s 5G model
              cd "$COORD_OUT"
              truncate -s 60K a; truncate -s 50K b; echo why | tee log
              exit 1
        """
    )
    assert (run.exit_code, kept(run["s"].attempt)) == (1, ["b", "log"])
    (warning,) = run["s"].attempt.warnings
    assert all(part in warning for part in ("max_size", "out/model (5.0 GiB)", "out/a (60.0 KiB)"))
    assert warning in run.console


def test_the_limit_is_for_all_nodes_together_and_a_long_list_gets_a_file(project):
    run = project.run(
        """
        suites:
          s:
            launcher: per_node
            nodes: 2
            logs: {max_size: 5kB, keep: always}
            run: |
              for n in $(seq 20); do truncate -s 1000 "$COORD_OUT/$n"; done
              echo done | tee "done$NODE_RANK"
              until [ -e done0 ] && [ -e done1 ]; do sleep 0.02; done
        """,
        simulate="2x1",
    )
    attempt = run["s"].attempt
    left_out = (attempt.log.parent / "left-out.txt").read_text().splitlines()
    assert (len(kept(attempt)), len(set(left_out))) == (5, 35)


@pytest.mark.parametrize("size", ["100", "big", "-1MB"])
def test_a_size_needs_a_unit(project, size):
    project.write({"coord.yaml": f"suites: {{s: {{run: x, logs: {{max_size: {size}}}}}}}"})
    refused = project.coord("check")
    assert (refused.exit_code, "500KiB" in refused.stderr) == (2, True)


def test_the_deadline_ends_an_upload(project):
    # Each name is a copy of its own in the run directory, so no disk sends them all in time.
    manifest = """
        suites:
          s:
            run: |
              cd "$COORD_OUT"
              echo why | tee log
              truncate -s 100M core
              for n in $(seq 200); do ln core "core$n"; done
              exit 1
        """
    run = project.run(manifest, "--deadline", "1s")
    attempt = run["s"].attempt
    assert (run.exit_code, "log" in kept(attempt)) == (1, True)
    assert any("the run was stopped" in warning for warning in attempt.warnings)
    with tarfile.open(run.folder / "failure-logs.tar.gz") as archive:
        assert "logs/s/1/out/log" in archive.getnames()
        assert sum(member.size for member in archive) < 10 << 20
    shutil.rmtree(attempt.out)


@pytest.mark.parametrize(
    "manifest",
    [
        "suites: {s: {run: sleep 600, after: sleep 600}}",
        "{teardown: 'while sleep 0.1; do echo busy; done', suites: {s: {run: sleep 600}}}",
    ],
    ids=["after", "teardown"],
)
def test_the_deadline_holds_against_a_hook(project, manifest):
    run = project.run(manifest, "--deadline", "1s")
    assert (run.exit_code, run.outcomes) == (3, {"s": "not_run"})


@pytest.mark.parametrize("others", [", slow: {run: sleep 600}", ""], ids=["running", "packing"])
def test_a_signal_does_not_wait_for_the_archive(project, others):
    dump = 'head -c 50M /dev/urandom > "$COORD_OUT/0"; cd "$COORD_OUT"; echo why | tee log; '
    dump += "for n in 1 2 3 4 5 6 7; do ln 0 $n; done; exit 1"
    process = project.start_run(f"suites: {{dump: {{run: '{dump}'}}{others}}}")
    if others:
        process.wait_until(lambda: "FAIL" in process.stdout, "the dump is there")
    else:
        drafts = (project.root / ".coord/last").glob
        process.wait_until(lambda: any(drafts("failure-logs*")), "it packs")

    sent = time.monotonic()
    process.send(signal.SIGTERM)
    wait_until(lambda: process.exit_code is not None, "coord has ended")
    assert time.monotonic() - sent < 5

    run = project.finish(process)
    with tarfile.open(run.folder / "failure-logs.tar.gz") as archive:
        assert archive.getnames() == [
            "failures.txt",
            "logs/dump/1/out/log",
            "logs/dump/1/output.log",
        ]
        assert b"logs/dump/1/out/7 (50.0 MiB)" in archive.extractfile("failures.txt").read()
    shutil.rmtree(run["dump"].attempt.out)
