"""The benchmark works, at a size that shows nothing about speed."""

import sys

from support.harness import BUILD, REPO


def test_stand_ins_carry_a_run_with_more_connections_than_the_soft_limit_on_files(project):
    bench = [sys.executable, "-B", REPO / "bench/run.py", "--build", BUILD]
    output = project.call("prlimit", "--nofile=32:", *bench, "--size=0.02", "cluster").stdout
    assert "shards/s" in output


def test_every_peer_runs(project):
    bench = [sys.executable, "-B", REPO / "bench/run.py", "--build", BUILD]
    output = project.call(*bench, "--size=0.001", "dispatch", "start", "idle").stdout
    assert all(word in output for word in ("xargs", "ninja", "ctest", "of a core"))


def test_a_long_history_is_written_and_read(project):
    bench = [sys.executable, "-B", REPO / "bench/run.py", "--build", BUILD]
    assert "MiB" in project.call(*bench, "--size=0.001", "long-history").stdout
