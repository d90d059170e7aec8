"""Attempts in real containers of Podman and of Docker."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD, COORD, REPO, all_pids, is_alive, read_proc, wait_until
from support.images import BARE, FULL, HOLLOW, make_images
from support.mpi import RANK_REPORT, checked_reports
from support.podman import Podman

# JSON is YAML too.
STUBBORN = json.dumps(["sh", "-c", "trap '' TERM; setsid sleep 600 & touch running; sleep 600"])


@pytest.fixture(scope="module")
def podman():
    # Podman refuses a long path for its state.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        podman = Podman(Path(folder))
        make_images(podman, Path(folder))
        yield podman


@pytest.fixture(autouse=True, params=["podman", "docker"])
def engine(request, project):
    engine = request.getfixturevalue(request.param)
    project.env |= engine.env
    yield engine
    left = engine.containers()
    engine.remove_containers()
    assert left == []


def programs_of(process, name):
    return [pid for pid in process.family() if read_proc(pid, "comm").strip() == name]


def test_a_service_runs_in_a_container_of_its_own_and_repro_starts_it_there(project, engine):
    manifest = f"""
        suites:
          api:
            matrix: {{i: [1, 2]}}
            run: |
              exec 3<>/dev/tcp/127.0.0.1/$PORT
              printf 'GET /word HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3
            expect: {{output: from the image}}
            service:
              container: {BARE}
              run:
                - sh
                - -c
                - cd "$TMPDIR"; echo from the image > word; exec httpd -f -p 127.0.0.1:$PORT
              ready: [sh, -c, 'wget -qO- http://127.0.0.1:$PORT/word']
              ports: PORT
    """
    project.write({"coord.yaml": manifest})
    coord = [*engine.enter_network, COORD]
    run = project.finish(project.start(*coord, "run", "--simulate=1x2"))
    assert (run.counts, len(run.results["services"])) == ({"passed": 2}, 1)
    assert "from the image" in project.call(*coord, "repro", "api[i=1]").stdout


def test_a_container_has_its_image_its_variables_and_its_mounts_and_no_more(project, tmp_path):
    data = tmp_path / 'da,ta "set"'
    data.mkdir()
    (data / "weights").write_text("heavy\n")
    project.env["OF_THE_AGENT"] = "1"
    project.write(
        {
            "check.sh": f"""
                set -ex
                env > "env-$COORD_GPU_UUIDS"
                [ "$(cat /data/weights)" = heavy ]
                if touch /data/new || [ -e /usr/lib ] || [ -e '{tmp_path}/locks' ]; then exit 1; fi
                kill -0 "$(cat /server)"
                [ "$(df -m /dev/shm | awk 'NR == 2 {{ print $2 }}')" -ge 1024 ]
                echo kept > "$COORD_OUT/note"
                """
        }
    )
    run = project.run(
        f"""
        suites:
          s:
            matrix: {{n: [1, 2]}}
            container: {{image: {BARE}, mounts: ['{data}:/data:ro']}}
            ports: PORT
            env: {{TEXT: "a 'b' $c"}}
            before: [sh, -c, 'sleep 600 & echo $! > /server']
            run: [sh, check.sh]
            after: [test, -e, /server]
            logs: {{keep: always}}
        """
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 2})
    assert {attempt.gpu_names[0] for attempt in run.attempts} == {"sim1:0", "sim1:1"}
    for attempt in run.attempts:
        (uuid,) = run.uuids("sim1", attempt.gpus["sim1"])
        env = dict(line.split("=", 1) for line in project.lines(f"env-{uuid}"))
        assert (env["FROM_IMAGE"], env["TEXT"], env["CUDA_VISIBLE_DEVICES"]) == (
            "yes",
            "a 'b' $c",
            "0",
        )
        assert env["PORT"].isdigit() and "OF_THE_AGENT" not in env
        assert (attempt.out / "note").read_text() == "kept\n"


def test_frameworks_find_and_run_their_cases_inside(project):
    shutil.copy(BUILD / "fixtures/gtest_sample1", project.root)
    project.write(
        {
            "conftest.py": "import os; assert os.path.exists('/.coord')",
            "half.py": "def used(): return 1\ndef unused():\n    return 2\n",
            "test_inside.py": """
                import sys, half
                def test_path(): assert "/from/image" in sys.path and half.used()
                def test_red(): assert False
                """,
        }
    )
    run = project.run(
        f"""
        defaults: {{container: {FULL}}}
        suites:
          py: {{pytest: ., coverage: python}}
          cpp: {{gtest: gtest_sample1}}
          listed:
            list: |
              test -e /.coord; echo '{{"name": "one"}}'
            run: test -e /.coord
          outside: {{container: none, run: test ! -e /.coord}}
        """
    )
    assert run["py/test_inside.py"].case_names == {"test_path": "passed", "test_red": "failed"}
    assert (run.exit_code, run.counts) == (1, {"passed": 9, "failed": 1})
    assert run.line_hits()["half.py"] == {1: True, 2: True, 3: False}


def test_single_cases_are_timed_retried_and_sized_inside(project):
    shutil.copy(BUILD / "fixtures/gtest_fifty", project.root / "fifty")
    tests = """
        import os, time
        def test_hang(): time.sleep(3600)
        def test_flake(): assert os.path.exists("once") or not open("once", "w")
        def test_wide(): assert os.environ["CUDA_VISIBLE_DEVICES"] == "0,1"
    """
    project.write({"test_a.py": tests})
    run = project.run(
        f"""
        defaults:
          container: {FULL}
          case_timeout: 2s
          retry: {{scope: case}}
          overrides: [{{match: {{case: '*wide'}}, gpus: 2}}]
        suites: {{py: {{pytest: .}}, cpp: {{gtest: fifty}}}}
        """
    )
    assert run.counts == {"passed": 50, "failed": 3}
    assert run["py/test_a.py"].flaky == {"test_a.py::test_flake"}
    assert len(project.lines("ran")) == 53


def test_launchers_span_containers(project):
    shutil.copy(RANK_REPORT, project.root)
    run = project.run(
        f"""
        defaults: {{container: {FULL}, nodes: 2, gpus: 2}}
        suites:
          mpi: {{launcher: mpi, run: [python3, rank_report.py, reports]}}
          ranks: {{launcher: per_rank, run: 'if [ $RANK = 2 ]; then kill -SEGV $$; fi'}}
        """,
        simulate="2x2",
    )
    checked_reports(run, run["mpi"].attempt, project.root / "reports", size=4)
    assert run.outcomes == {"mpi": "passed", "ranks": "crashed"}
    assert run["ranks"].reason == "rank 2: was killed by SIGSEGV"


def test_a_hang_is_inspected_inside_and_leaves_no_container(project):
    project.write({"hang.py": "import time\ndef stuck(): time.sleep(600)\nprint(1)\nstuck()"})
    run = project.run(
        f"""
        suites:
          bare: {{container: {BARE}, run: {STUBBORN}, timeout: 1s}}
          full: {{container: {FULL}, run: [python3, -u, hang.py], idle_timeout: 3s}}
        """
    )
    assert run.outcomes == {"bare": "timed_out", "full": "timed_out"}
    assert "sleep 600" in (run.folder / "logs/bare/1/hang-report.txt").read_text()
    assert "hang.py:2 in stuck" in (run.folder / "logs/full/1/hang-report.txt").read_text()


@pytest.mark.parametrize(
    ("program", "number"),
    [("coord-agent", signal.SIGKILL), ("coord-agent", signal.SIGSTOP), ("coord", signal.SIGINT)],
)
def test_the_container_goes_whatever_becomes_of_the_agent(project, engine, program, number):
    suite = f"container: {BARE}, run: {STUBBORN}, env: {{OWNER: '{project.root}'}}"
    process = project.start_run(f"suites: {{s: {{{suite}}}}}", "--node-timeout", "3s")
    process.wait_until(lambda: project.has("running"), "its test runs")
    assert len(engine.containers()) == 1
    tests = [pid for pid in all_pids() if f"OWNER={project.root}\0" in read_proc(pid, "environ")]
    assert tests

    os.kill(min(programs_of(process, program)), number)

    wait_until(lambda: not engine.containers(), "the container has gone")
    assert not any(map(is_alive, tests))


@pytest.mark.parametrize("victim", ["container", "keeper"])
def test_a_container_that_is_ended_from_outside_fails_no_test(project, engine, victim):
    process = project.start_run(
        f"""
        suites:
          s:
            container: {BARE}
            run: [sh, -c, '[ $COORD_ATTEMPT = 2 ] || {{ touch running; sleep 600; }}']
        """
    )
    process.wait_until(lambda: project.has("running"), "its test runs")
    if victim == "container":
        engine("kill", *engine.containers())
    else:
        (keeper,) = programs_of(process, "coord-keeper")
        os.kill(keeper, signal.SIGKILL)
    run = project.finish(process)
    assert (run.exit_code, [attempt.outcome for attempt in run.attempts]) == (0, ["lost", "passed"])


def test_a_missing_image_is_no_test_failure_but_a_tests_own_125_is(project, engine):
    run = project.run(
        f"""
        suites:
          missing: {{container: localhost/missing, run: x, matrix: {{n: [1, 2, 3, 4]}}, retry: 2}}
          found: {{container: localhost/missing, pytest: .}}
          wide: {{container: localhost/missing, run: x, nodes: 2, launcher: mpi}}
          good: {{container: {BARE}, run: ['true']}}
        """,
        simulate="2x1",
    )
    assert (run.exit_code, run.outcomes.pop("good"), run.quarantined) == (3, "passed", {})
    assert set(run.outcomes.values()) == {"not_run"} and len(run.outcomes) == 6
    words = "is blocked" if isinstance(engine, Podman) else "Error response from daemon"
    assert all(words in run[name].reason for name in run.outcomes)

    run = project.run(f"suites: {{s: {{container: {BARE}, run: [sh, -c, exit 125]}}}}")
    assert (run.exit_code, run["s"].outcome, run["s"].attempt.exit_code) == (1, "failed", 125)


@pytest.mark.parametrize("engine", ["podman"], indirect=True)
def test_the_image_matrix_gets_its_variables_from_ci_and_shows_no_secret(project, podman):
    for tag in ("3.11-slim", "3.13-slim"):
        podman("tag", HOLLOW, f"localhost/python:{tag}")
    configuration = Path(podman.env["CONTAINERS_CONF"]).read_text()
    with_python = configuration.replace("[engine]", 'volumes = ["/usr:/usr:ro"]\n[engine]')
    project.write({"containers.conf": with_python})
    for folder in ("examples", "manifests"):
        shutil.copytree(REPO / folder, project.root / folder)
    project.env |= {
        "CONTAINERS_CONF": str(project.root / "containers.conf"),
        "HUB_TOKEN": "hunter2hunter2",
        "CI_COMMIT_SHA": "c0ffee",
    }
    flags = ["--var", "engine=podman", "--var", "registry=localhost", "--simulate", "1x4"]
    run = project.finish(project.start(COORD, "run", "manifests/image-matrix.yaml", *flags))
    assert (run.exit_code, run.counts) == (0, {"passed": 4})
    assert all(shard["metrics"]["speed"] > 0 for shard in run.results["shards"])
    for attempt in run.attempts:
        assert "commit c0ffee" in attempt.output and os.uname().release in attempt.output
    files = [file for file in run.folder.rglob("*") if file.is_file()]
    assert not any(b"hunter2" in file.read_bytes() for file in files)
