"""Attempts in real Apptainer containers, whose image is a folder."""

import json
import os
import signal

import pytest

from support.harness import BUILD, COORD, is_alive, read_proc, wait_until
from support.images import SYSTEM_MOUNTS, hollow_files

APPTAINER = BUILD / "venvs/apptainer/bin/apptainer"


@pytest.fixture
def container(project, tmp_path):
    assert APPTAINER.exists(), f"{APPTAINER} is missing: use ./dev test-cluster"
    image, programs = tmp_path / "image", tmp_path / "programs"
    for folder in ("etc/alternatives", "etc/openmpi", "usr", "is-the-image"):
        (image / folder).mkdir(parents=True)
    project.call("tar", "-xf", hollow_files(tmp_path), "-C", image)
    programs.mkdir()
    (programs / "apptainer").symlink_to(APPTAINER)
    project.env["PATH"] = f"{programs}:{project.env['PATH']}"
    project.env["APPTAINER_CONFIGDIR"] = str(tmp_path / "settings")
    return f"{{image: {image}, engine: apptainer, mounts: {SYSTEM_MOUNTS}}}"


def test_a_pytest_suite_runs_with_coverage_and_repro_repeats_it(project, container):
    project.env["OF_THE_AGENT"] = "1"
    project.write(
        {
            "half.py": "def used(): return 1\ndef unused():\n    return 2\n",
            "test_inside.py": """
                import os, half
                def test_image(): assert os.path.isdir("/is-the-image") and half.used()
                def test_variables():
                    assert os.environ["TEXT"] == "a 'b' $(c)" and "OF_THE_AGENT" not in os.environ
                def test_gpu(): assert os.environ["CUDA_VISIBLE_DEVICES"]
                """,
        }
    )
    env = json.dumps({"TEXT": "a 'b' $(c)"})
    run = project.run(
        f"suites: {{py: {{pytest: ., coverage: python, container: {container}, env: {env}}}}}"
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 3})
    assert run.line_hits()["half.py"] == {1: True, 2: True, 3: False}
    assert "3 passed" in project.call(COORD, "repro", "py/test_inside.py").stdout


def test_an_mpi_job_spans_containers(project, container):
    job = "launcher: mpi, nodes: 2, run: [python3, -m, mpi4py.bench, helloworld]"
    run = project.run(f"suites: {{s: {{container: {container}, {job}}}}}", simulate="2x1")
    assert (run.exit_code, run["s"].attempt.output.count(" of 2 on ")) == (0, 2)


def test_a_missing_image_fails_no_test(project, container):
    run = project.run("suites: {s: {container: {image: ./no.sif, engine: apptainer}, run: 'true'}}")
    assert (run.exit_code, run.outcomes) == (3, {"s": "not_run"})
    assert "no.sif" in run["s"].reason


def test_no_process_outlives_a_killed_agent(project, container):
    test = "trap '' TERM; setsid sleep 600 & echo $! > p; mv p pid; sleep 600"
    process = project.start_run(f'suites: {{s: {{container: {container}, run: "{test}"}}}}')
    process.wait_until(lambda: project.has("pid"), "its test runs")
    detached = int(project.lines("pid")[0])
    assert read_proc(detached, "comm") in ("sleep\n", "setsid\n", "bash\n")
    agent = min(pid for pid in process.family() if read_proc(pid, "comm") == "coord-agent\n")
    os.kill(agent, signal.SIGKILL)
    wait_until(lambda: not is_alive(detached), "the test's detached process has gone")
