"""What Docker and Podman are told, as a stand-in records it. tests/cluster has real containers."""

import csv
from pathlib import Path

import pytest

from support.engines import install_engines, values_of
from support.fake_gpus import FakeGpus


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_the_engine_gets_just_the_shards_gpus_and_no_value(project, engine):
    calls = install_engines(project, "docker", "podman")
    FakeGpus(project, "ok ok ok")
    project.env["CUDA_VISIBLE_DEVICES"] = "1,2"
    run = project.run(
        f"""
        suites:
          s:
            container: {{image: 'example/cuda:12', engine: {engine}, args: [--shm-size=2g]}}
            gpus: 2
            env: {{TOKEN: hunter2}}
            run: echo $TOKEN $CUDA_VISIBLE_DEVICES
        """,
        simulate=None,
    )
    assert (run.exit_code, run["s"].attempt.output) == (0, "hunter2 0,1\n")
    (started,), (removed,) = calls("run"), calls("rm")
    assert (started[0], [removed[-1]]) == (engine, values_of(started, "--name"))
    uuids = [FakeGpus.uuid(1), FakeGpus.uuid(2)]
    if engine == "docker":
        assert values_of(started, "--gpus") == [f'"device={",".join(uuids)}"']
    else:
        assert values_of(started, "--device") == [f"nvidia.com/gpu={uuid}" for uuid in uuids]
    assert values_of(started, "--shm-size") == ["2g"] and "hunter2" not in " ".join(started)
    mounts = list(csv.reader(values_of(started, "--mount")))
    assert ["type=bind", f"source={project.root}", f"target={project.root}"] in mounts


@pytest.mark.parametrize("engine", ["docker", "podman"])
@pytest.mark.parametrize(
    ("gpus", "args"),
    [
        (0, ""),
        (2, ""),
        (2, "--net=none, --ipc=host, --userns=host, --ulimit=memlock=9"),
        (2, "--network=none, --shm-size=1g, --user=7, --pids-limit=9, --http-proxy=true"),
    ],
)
def test_repro_gives_the_engine_the_same_flags_as_an_agent(project, engine, gpus, args):
    calls = install_engines(project, "docker", "podman")
    # The script needs the usual tools. The stand-ins still come first.
    project.env["PATH"] += ":/usr/bin:/bin"
    FakeGpus(project, "ok ok")
    container = f"{{image: a, engine: {engine}, args: [{args}]}}"
    manifest = f"suites: {{s: {{run: 'true', gpus: {gpus}, container: {container}}}}}"
    assert project.run(manifest, simulate=None).exit_code == 0
    project.coord("repro", "s")

    def flags(call):
        """Without those by which each side gets its own process, files and variables in."""
        own = ("--name", "--label", "--workdir", "--entrypoint", "--interactive", "--mount")
        own += ("--volume", "--env=COORD_", "--env=CUDA_VISIBLE_DEVICES")
        words = [word for word in call[: call.index("a")] if not word.startswith(own)]
        return sorted("--shm-size" if word.startswith("--shm-size") else word for word in words)

    of_the_agent, of_repro = calls("run")
    assert flags(of_repro) == flags(of_the_agent)


def test_repro_sees_through_a_docker_that_is_podman(project):
    calls = install_engines(project, "podman")
    folder = Path(project.env["PATH"])
    (folder / "docker").write_text(
        f'#!/bin/sh\n[ "$1" != --version ] || echo podman version 4\nexec {folder}/podman "$@"\n'
    )
    (folder / "docker").chmod(0o755)
    project.env["PATH"] += ":/usr/bin:/bin"
    FakeGpus(project, "ok")
    manifest = "suites: {s: {run: 'true', container: {image: a, engine: docker}}}"
    assert project.run(manifest, simulate=None).exit_code == 0
    project.coord("repro", "s")
    assert [len(values_of(call, "--device")) for call in calls("run")] == [1, 1]


def test_without_gpus_it_gets_none_and_with_privileges_it_gets_uuids(project):
    calls = install_engines(project, "docker")
    FakeGpus(project, "ok")
    run = project.run(
        """
        defaults: {run: echo $CUDA_VISIBLE_DEVICES}
        suites:
          cpu: {container: a, gpus: 0}
          all: {container: {image: b, args: --privileged}, needs: cpu}
        """,
        simulate=None,
    )
    assert run["all"].attempt.output.strip() == FakeGpus.uuid(0)
    plain = calls("run")[0]
    assert values_of(plain, "--env") == ["NVIDIA_VISIBLE_DEVICES=void"]
    assert values_of(plain, "--gpus") == []


@pytest.mark.parametrize(("refused", "chosen"), [("", "docker"), ("docker version", "podman")])
def test_of_two_engines_docker_is_chosen_if_its_daemon_answers(project, refused, chosen):
    calls = install_engines(project, "docker", "podman")
    project.env["REFUSE"] = refused
    assert project.run("suites: {s: {container: a, run: 'true'}}").exit_code == 0
    assert [call[0] for call in calls("run")] == [chosen]


@pytest.mark.parametrize(
    ("engines", "container", "words"),
    [
        ([], "a", "neither docker nor podman nor apptainer"),
        (["docker"], "{image: a, engine: podman}", "no podman"),
        (["docker"], "{image: a, mounts: absent}", "absent"),
        (["docker"], "a", "pull access denied"),
    ],
)
def test_a_container_that_cannot_start_leaves_the_run_incomplete(
    project, engines, container, words
):
    install_engines(project, *engines)
    project.env["REFUSE"] = "docker run"
    run = project.run(f"suites: {{s: {{container: {container}, run: x, after: touch after}}}}")
    assert (run.exit_code, run.outcomes, project.has("after")) == (3, {"s": "not_run"}, False)
    assert words in run["s"].reason


def test_a_failed_pull_does_not_lower_the_limit_of_locked_memory(project):
    calls = install_engines(project, "docker")
    project.env["REFUSE"] = "docker run"
    project.run("suites: {s: {container: a, run: 'true'}}")
    assert {tuple(values_of(call, "--ulimit")) for call in calls("run")} == {("memlock=-1:-1",)}


def test_a_container_that_may_be_left_is_named(project):
    calls = install_engines(project, "docker")
    project.env["REFUSE"] = "docker rm"
    run = project.run("suites: {s: {container: a, run: 'kill -KILL $PPID'}}")
    assert run.exit_code == 3
    assert f"docker rm -f {calls('rm')[0][-1]}" in run.problems
