"""--ssh against real sshds."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, COORD, REPO, is_alive, read_proc, wait_until
from support.remote import WAITING, check_main_job, copy_main_job
from support.sshd import SshCluster

TRIVIAL = "suites: {s: {run: 'true', gpus: 0, each: node}}"
NO_DIALLING_IN = "iifname eth0 tcp flags & (syn | ack) == syn drop"


@pytest.fixture
def cluster(project, hosts):
    cluster = SshCluster(project, hosts)
    yield cluster
    cluster.wait_until_idle()


@pytest.fixture
def signs(tmp_path):
    (tmp_path / "signs").mkdir()
    return tmp_path / "signs"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def why_lost(run, name):
    (reason,) = (node["lost"] for node in run.results["nodes"] if node["name"] == name)
    assert reason in run.console
    return reason


def agent_above(pid):
    while read_proc(pid, "comm") != "coord-agent\n":
        pid = int(read_proc(pid, "stat").rpartition(")")[2].split()[1])
    return pid


def test_the_main_job_passes_on_three_nodes_that_have_nothing(project, cluster):
    copy_main_job(project)
    cluster.serve(1, 2, 3)
    project.env["COORD_NODES"] = (
        f"--ssh gpu[1-2],root@gpu3 --ssh-args '-F {cluster.config}' --simulate-gpus 4"
    )
    run = project.finish(project.start(*cluster.head.enter, COORD, "run", "manifests/full.yaml"))
    check_main_job(run, {"gpu1", "gpu2", "gpu3"})
    assert run.console.count("copying the agent") == 3
    assert "tunnel" not in run.console


def test_nodes_that_cannot_dial_are_tunnelled_and_still_find_each_other(project, cluster):
    cluster.serve(1, 2)
    cluster.firewall(NO_DIALLING_IN)
    (project.root / "bulk").write_bytes(os.urandom(3 << 20))
    manifest = """
        suites:
          mpi: {run: 'echo "master $MASTER_ADDR"', launcher: mpi, nodes: 2}
          bulk: {run: 'cp -v bulk "$COORD_OUT"', logs: {keep: always}}
        """
    run = project.finish(cluster.start_run(manifest, "gpu[1-3]", "--simulate", "2x1"))
    assert run.outcomes == {"mpi": "passed", "bulk": "passed"}
    assert run.console.count("through a tunnel") == 2
    first = min(run["mpi"].attempt.ranks, key=lambda rank: rank["rank"])
    master = cluster.address(int(first["node"][-1]))
    for rank in run["mpi"].attempt.ranks:
        assert f"master {master}\n" in (run.folder / rank["log"]).read_text()
    assert (run["bulk"].attempt.out / "bulk").read_bytes() == (project.root / "bulk").read_bytes()


def test_hosts_that_fail_are_named_and_the_run_goes_on(project, cluster):
    cluster.serve(1, hide=False)
    cluster.serve(2, settings="PubkeyAuthentication no\nPermitRootLogin yes")
    run = project.finish(cluster.start_run(TRIVIAL, "gpu[1-3]"))
    assert run.nodes_used == {"gpu1"}
    assert "copying" not in run.console, "gpu1 sees the build"
    assert "Permission denied" in why_lost(run, "gpu2")
    assert "Connection refused" in why_lost(run, "gpu3")

    run = project.finish(cluster.start_run(TRIVIAL, "gpu3"))
    assert (run.exit_code, run.nodes_used) == (3, set())


def test_a_node_that_cannot_run_the_agent_says_why(project, cluster):
    script(cluster.home(1) / "bin/uname", "echo Linux riscv64")
    # What arrives there asks for a C library that doesn't exist yet.
    newer = r'/usr/bin/tar "$@" && sed -i "s/GLIBC_2\.34/GLIBC_9.99/" "$4/coord-agent"'
    script(cluster.home(2) / "bin/tar", newer)
    script(cluster.home(3) / "bin/uname", "echo Linux riscv64")
    shutil.copytree(BUILD / "bin", cluster.home(3) / "bin", dirs_exist_ok=True)
    cluster.serve(1, 2, 3)
    run = project.finish(cluster.start_run(TRIVIAL, "gpu[1-3]"))
    assert "it is Linux riscv64" in why_lost(run, "gpu1")
    assert "GLIBC_9.99" in why_lost(run, "gpu2")
    assert run.nodes_used == {"gpu3"}, "it has a coord of its own"
    assert cluster.copies(2) == []


def test_another_architecture_uses_the_coord_that_pip_has_put_in_its_home(project, cluster):
    script(cluster.home(1) / "bin/uname", "echo Linux riscv64")
    prefix = cluster.home(1) / ".local"
    shutil.copytree(BUILD / "bin", prefix / "lib/coord")
    (prefix / "bin").mkdir()
    shutil.copy(REPO / "packaging/coord.sh", prefix / "bin/coord")
    cluster.serve(1)
    run = project.finish(cluster.start_run(TRIVIAL, "gpu1"))
    assert (run.exit_code, run.nodes_used) == (0, {"gpu1"})


def test_a_noexec_home_is_named_and_another_folder_is_used(project, cluster):
    cluster.serve(1)
    home = cluster.home(1)
    mount = ["mount", "--bind", "-o", "noexec", home, home]
    project.call("nsenter", f"--target={cluster.sshd(1)}", "--mount", *mount)
    run = project.finish(cluster.start_run(TRIVIAL, "gpu1"))
    assert run.exit_code == 0
    assert f"{home}/.cache/coord/agents is mounted noexec" in run.console


def test_a_program_of_another_user_at_our_path_is_not_run(project, cluster):
    cluster.serve(1)
    view = Path(f"/proc/{cluster.sshd(1)}/root")
    planted = view / (BUILD / "bin/coord-agent").relative_to("/")
    assert not planted.exists(), "the node has a build folder of its own"
    script(planted, f"touch {cluster.home(1)}/was-run")
    os.chown(planted, 54321, 54321)
    assert project.finish(cluster.start_run(TRIVIAL, "gpu1")).exit_code == 0
    assert not (cluster.home(1) / "was-run").exists()


def test_the_copy_is_shared_repaired_and_evicted(project, cluster, signs):
    cache = cluster.home(1) / ".cache/coord/agents"
    for age in range(1, 6):
        (cache / f"old{age}").mkdir(parents=True)
        (cache / f"old{age}/in-use").touch()
        os.utime(cache / f"old{age}", (1e9 - age, 1e9 - age))
    project.start("flock", "-s", cache / "old5/in-use", "sleep", 600)
    held = ["flock", "-n", cache / "old5/in-use", "true"]
    wait_until(lambda: subprocess.run(held, check=False).returncode, "old5 is in use")
    cluster.serve(1)

    manifest = WAITING.format(signs=signs)
    both = {out: cluster.start_run(manifest, "gpu1", "--out", signs / out) for out in "ab"}
    wait_until((signs / "gpu1").exists, "a test runs")
    maps = read_proc(agent_above(int((signs / "gpu1").read_text())), "maps")
    (signs / "go").touch()
    assert [project.finish(both[out], signs / out).exit_code for out in "ab"] == [0, 0]
    copy, *others = cluster.copies(1)
    assert [other.name for other in others] == ["old1", "old2", "old5"]
    libraries = {Path(line.split()[5]) for line in maps.splitlines() if ".so" in line}
    from_node = {path.name.partition(".so")[0] for path in libraries if path.parent != copy}
    assert {name for name in from_node if not name.startswith(("ld-", "libnss"))} <= {
        *("libc", "libm", "libdl", "libpthread", "libresolv", "librt")
    }

    assert "copying" not in project.finish(cluster.start_run(TRIVIAL, "gpu1")).console
    (copy / "coord-keeper").write_text("damaged")
    run = project.finish(cluster.start_run(TRIVIAL, "gpu1"))
    assert (run.exit_code, "copying" in run.console) == (0, True)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_coord(project, cluster, signs, how):
    chatty = 'ForceCommand printf "Welcome"; echo Banner >&2; eval "$SSH_ORIGINAL_COMMAND"'
    cluster.serve(1, 2, hide=False, settings=chatty)
    cluster.firewall(f"ip saddr {cluster.address(2)} {NO_DIALLING_IN}")
    coord = cluster.start_run(WAITING.format(signs=signs), "gpu[1-2]", "--node-timeout", "1h")
    coord.wait_until(lambda: all((signs / f"gpu{n}").exists() for n in (1, 2)), "both run")
    coord.send(how)
    coord.wait()
    cluster.wait_until_idle()


def test_a_tunnelled_agent_that_lost_touch_joins_again(project, cluster, signs):
    cluster.serve(1, hide=False)
    flags = ["--tunnel", "--node-timeout", "3s"]
    coord = cluster.start_run(WAITING.format(signs=signs), "gpu1", *flags)
    coord.wait_until((signs / "gpu1").exists, "the test runs")
    test = int((signs / "gpu1").read_text())
    agent = agent_above(test)
    os.kill(agent, signal.SIGSTOP)
    wait_until(lambda: not is_alive(test), "its keeper ends the test")
    (signs / "go").touch()
    os.kill(agent, signal.SIGCONT)
    run = project.finish(coord)
    assert run.exit_code == 0
    assert [attempt.outcome for attempt in run.attempts] == ["lost", "passed"]
