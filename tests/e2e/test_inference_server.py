"""manifests/inference-server.yaml, on a small tree of the shape that it was written for."""

import json
import tarfile

import pytest

from support.harness import REPO

MANIFEST = (REPO / "manifests/inference-server.yaml").read_text()
TREE = {
    "tests/cov_pytest.ini": """
        [pytest]
        pythonpath = ..
        addopts = --ignore=tests/ce --ignore=tests/operators/test_retired.py
        """,
    "scripts/.coveragerc": """
        [run]
        source = engine
        parallel = True
        omit = engine/generated.py
        """,
    "engine/__init__.py": "from engine import generated",
    "engine/generated.py": "VERSION = 1",
    "engine/split.py": """
        def split(gpus):
            if gpus > 4:
                return "pipeline"
            if gpus > 1:
                return "tensor"
            return "none"
        """,
    "tests/ce/test_nightly.py": "raise RuntimeError('ignored')",
    "tests/operators/test_retired.py": "raise RuntimeError('ignored')",
}
RECORD = """
import json, os, pathlib, socket
from engine.split import split

def test_record():
    gpus = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
    assert split(len(gpus))
    logs = pathlib.Path(os.environ["FD_LOG_DIR"])
    assert list(logs.iterdir()) == []
    (logs / "workerlog.0").write_text("all is well")
    ports = [int(os.environ[name]) for name in ("FD_API_PORT", "FD_ENGINE_QUEUE_PORT")]
    servers = [socket.create_server(("127.0.0.1", port)) for port in ports]
    record = {"gpus": len(gpus), "pid": os.getpid(), "logs": str(logs)}
    pathlib.Path(__file__).with_suffix(".json").write_text(json.dumps(record))
"""
# For each file: a line of its text, and the GPUs that it must get on a node with four.
NEEDS = {
    "tests/test_top_level.py": ('ARGS = {"tensor_parallel_size": 1}', 1),
    "tests/distributed/test_ranks.py": ("", 2),
    "tests/e2e/test_serve.py": ("", 2),
    "tests/model_loader/deep/test_load.py": ("", 2),
    "tests/layers/test_config.py": ('ARGS = {"tensor_parallel_size": 2}', 2),
    "tests/e2e/test_wide.py": ('ARGS = "--tensor-parallel-size 4"', 4),
    "tests/layers/test_pinned.py": ('COMMAND = "CUDA_VISIBLE_DEVICES=0,1 serve"', 2),
    "tests/operators/test_noaux_tc.py": ("", 1),
}


class TestAGreenRun:
    @pytest.fixture(scope="class")
    def run(self, shared_project):
        shared_project.write(TREE)
        shared_project.write({file: line + RECORD for file, (line, _) in NEEDS.items()})
        return shared_project.run(MANIFEST, simulate="1x4")

    @pytest.fixture(scope="class")
    def records(self, run, shared_project):
        paths = {file: (shared_project.root / file).with_suffix(".json") for file in NEEDS}
        return {file: json.loads(path.read_text()) for file, path in paths.items()}

    def test_the_files_are_those_that_pytest_collects_with_the_ini(self, run):
        assert (run.exit_code, run.outcomes) == (0, {f"unit/{file}": "passed" for file in NEEDS})

    @pytest.mark.parametrize("what", ["pid", "logs"])
    def test_each_file_has_its_own_process_and_log_folder(self, records, what):
        assert len({record[what] for record in records.values()}) == len(NEEDS)

    def test_gpus_follow_from_the_folder_or_the_text(self, records):
        assert {file: record["gpus"] for file, record in records.items()} == {
            file: gpus for file, (_, gpus) in NEEDS.items()
        }

    @pytest.mark.parametrize("file", ["layers/test_pinned.py", "operators/test_noaux_tc.py"])
    def test_some_files_have_the_node_alone(self, run, file):
        alone = run[f"unit/tests/{file}"].attempt
        assert not any(alone.overlaps(other) for other in run.attempts if other is not alone)

    def test_coverage_follows_the_rc_file_and_is_merged(self, run):
        hits = run.line_hits()
        assert set(hits) == {"engine/__init__.py", "engine/split.py"}
        assert [line for line, hit in hits["engine/split.py"].items() if not hit] == [3]

    def test_nothing_is_left_for_ci_to_upload(self, run, shared_project):
        assert not list(run.folder.rglob("workerlog.0"))
        assert shared_project.lines("failed_tests.log") == []
        assert not shared_project.has("unittest_logs.tar.gz")


class TestARedRun:
    @pytest.fixture(scope="class")
    def run(self, shared_project):
        shared_project.write(TREE)
        shared_project.write(
            {
                "old.log": "from last week",
                "tests/test_good.py": RECORD,
                "tests/test_bad.py": """
                    import os, pathlib
                    def write(path, name):
                        path.write_text("".join(f"{name} <{n}>\\n" for n in range(1, 301)))
                    def fill():
                        logs = pathlib.Path(os.environ["FD_LOG_DIR"])
                        write(logs / "workerlog.0", "worker")
                        write(pathlib.Path("server.log"), "server")
                        (logs / "engine.txt").write_text("all calm\\nCUDA Error 700\\nall calm\\n")
                        (logs / "console_error.log.1").write_text("noise")
                        (logs / "hollow").mkdir()
                    def test_bad():
                        assert fill()
                    """,
                "tests/test_killed.py": """
                    import os
                    def test_killed(): os.kill(os.getpid(), 9)
                    def test_behind_it(): assert False
                    """,
            }
        )
        return shared_project.run(MANIFEST, simulate="1x1")

    def test_ci_gets_its_exit_code_and_its_list(self, run, shared_project):
        assert run.exit_code == 8
        failed = sorted(shared_project.lines("failed_tests.log"))
        assert failed == ["tests/test_bad.py", "tests/test_killed.py"]

    @pytest.mark.parametrize("name", ["worker", "server"])
    def test_the_last_100_lines_of_each_log_are_shown(self, run, name):
        shown = [n for n in range(1, 301) if f"{name} <{n}>" in run.console]
        assert shown == list(range(201, 301))

    def test_error_lines_are_shown_and_unrelated_ones_are_not(self, run):
        assert "CUDA Error 700" in run.console
        assert "all calm" not in run.console
        assert "from last week" not in run.console

    def test_the_archive_holds_the_failures_logs_without_the_noise(self, run, shared_project):
        with tarfile.open(shared_project.root / "unittest_logs.tar.gz") as archive:
            names = archive.getnames()
        assert {"workerlog.0", "server.log"} <= {name.split("/")[-1] for name in names}
        for unwanted in ("console_error", "hollow", "test_good", "old.log"):
            assert [name for name in names if unwanted in name] == []

    def test_a_case_behind_a_kill_does_not_count_as_passed(self, run):
        cases = run["unit/tests/test_killed.py"].case_names
        assert cases == {"test_killed": "failed", "test_behind_it": "failed"}


def test_the_api_tests_share_one_server(project):
    project.write(TREE)
    server = """
        import http.server, sys
        address = ("127.0.0.1", int(sys.argv[2]))
        http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler).serve_forever()
    """
    test = """
        import os, socket
        def test_it():
            assert socket.create_connection(("127.0.0.1", int(os.environ["FD_API_PORT"])))
    """
    project.write({"engine/api_server.py": server})
    project.write({f"tests/ce/server/test_{name}.py": test for name in "ab"})
    run = project.run(MANIFEST, "--suite", "api")
    assert (run.counts, len(run.results["services"])) == ({"passed": 2}, 1)
    assert all(run.line_hits()["engine/api_server.py"].values())


def test_no_tests_give_exit_code_1(project):
    project.write(TREE)
    run = project.run(MANIFEST)
    assert (run.exit_code, run.outcome) == (1, "empty")


def test_a_test_that_ignores_sigterm_is_ended_and_a_bystander_is_not(project):
    project.write(TREE)
    project.write(
        {
            "tests/test_deaf.py": """
                import os, signal, time
                def test_deaf():
                    signal.signal(signal.SIGTERM, signal.SIG_IGN)
                    os.symlink(os.environ["FD_API_PORT"], "port")
                    time.sleep(600)
                def test_behind_it(): assert True
                """
        }
    )
    assert "timeout: 10m" in MANIFEST
    process = project.start_run(MANIFEST.replace("timeout: 10m", "timeout: 5s"))
    port = project.root / "port"
    process.wait_until(port.is_symlink, "the test knows its port")
    bystander = project.start("sleep", port.readlink())

    run = project.finish(process)

    shard = run["unit/tests/test_deaf.py"]
    assert (run.exit_code, shard.outcome) == (8, "timed_out")
    assert shard.case_names == {"test_deaf": "failed", "test_behind_it": "not_run"}
    assert bystander.exit_code is None
