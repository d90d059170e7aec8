"""`service`: one server for many shards."""

import json
import os
import signal

import pytest

from support.harness import COORD, read_proc, wait_until

SERVER = """
    import http.server, os, sys, time

    def handle(path):
        if path == "/die":
            print("Traceback: the engine has fallen over", flush=True)
            os._exit(7)
        if path == "/hang":
            stuck_in_the_engine()

    def stuck_in_the_engine():
        time.sleep(600)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            handle(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(os.environ.get("MODEL", "none").encode())

    with open("starts", "a") as starts:
        print(os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], file=starts)
    time.sleep(float(os.environ.get("START", 0)))
    http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
CLIENT = """
    import http.client, os, sys

    def get(path):
        connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["PORT"]))
        connection.request("GET", path)
        return connection.getresponse().read().decode()

    if __name__ == "__main__":
        print(get(sys.argv[1]))
"""
KEYS = "run: python3 server.py, ports: [PORT], ready: python3 client.py /"


def suite(name="api", paths=("/",) * 3, service="", keys="", run="python3 client.py"):
    """A shard for each of the paths, which run in their order."""
    entries = [f"{{name: n{i}, path: {p}, time: {99 - i}ms}}" for i, p in enumerate(paths)]
    return f"""
          {name}:
            matrix: {{n: [{", ".join(entries)}]}}
            estimate: ${{{{ matrix.n.time }}}}
            run: {run} ${{{{ matrix.n.path }}}}
            service: {{{KEYS}, {service}}}
            {keys}"""


def manifest(*suites):
    return "\n        suites:" + "".join(suites) + "\n"


@pytest.fixture(autouse=True)
def programs(project):
    project.write({"server.py": SERVER, "client.py": CLIENT})


def write_tests(project, count):
    test = "from client import get\ndef test_it():\n    assert get('/')\n"
    project.write({f"tests/test_{n}.py": test for n in range(count)})


def test_thirty_files_get_one_start_on_a_gpu_that_nobody_else_gets(project):
    write_tests(project, 30)
    text = f"""
        suites:
          api: {{pytest: tests, service: {{{KEYS}, env: {{START: 3}}}}}}
          kernels: {{run: sleep 0.2, matrix: {{i: [1, 2, 3]}}}}
    """
    result = project.run(text, simulate="1x1")
    assert (result.outcome, result.counts) == ("passed", {"passed": 33})
    (service,) = result.results["services"]
    assert (service["name"], service["node"], service["gpus"]) == ("api", "sim1", ["0"])
    assert [line.split()[1] for line in project.lines("starts")] == ["0"]
    assert "GET /" in (result.folder / service["log"]).read_text()
    for name, shard in result.shards.items():
        inside = service["start"] < shard.attempt.end and shard.attempt.start < service["end"]
        assert (inside, bool(shard.attempt.gpu_names)) == (
            name.startswith("api"),
            not name.startswith("api"),
        )


def test_equal_services_share_a_server_and_an_unselected_suite_starts_none(project):
    text = manifest(suite("a"), suite("b"), suite("other", service="env: {MODEL: x}"))
    result = project.run(text, "--suite", "a", "--suite", "b")
    assert (result.counts, len(project.lines("starts"))) == ({"passed": 6}, 1)


def test_a_matrix_of_models_takes_turns_on_the_gpus(project):
    write_tests(project, 2)
    project.write(
        {
            "tests/test_model.py": """
        import os
        from client import get
        def test_it():
            assert get("/") == os.environ["WANTED"]
    """
        }
    )
    text = """
        defaults: {gpus: 1}
        suites:
          api:
            pytest: tests
            matrix: {model: [{name: small, gpus: 1}, {name: large, gpus: 2}]}
            env: {WANTED: "${{ matrix.model.name }}"}
            service:
              run: python3 server.py
              ready: python3 client.py /
              ports: PORT
              gpus: ${{ matrix.model.gpus }}
              env: {MODEL: "${{ matrix.model.name }}"}
    """
    result = project.run(text)
    assert result.counts == {"passed": 6}
    gpus = {one["name"]: len(one["gpus"]) for one in result.results["services"]}
    assert gpus == {"api[model=small]": 1, "api[model=large]": 2}
    assert len(project.lines("starts")) == 2


@pytest.mark.parametrize(("clients", "expected"), [(1, 1), (2, 2)])
def test_clients_limits_the_shards_on_one_server(project, clients, expected):
    text = manifest(suite(service=f"clients: {clients}", run="sleep 0.3; python3 client.py"))
    attempts = project.run(text, "--jobs", 4, simulate="1x1").attempts
    assert max(sum(b.start <= a.start < b.end for b in attempts) for a in attempts) == expected


@pytest.mark.parametrize(("estimate", "copies"), [("10m", 2), ("10ms", 1)])
def test_another_copy_starts_only_where_it_shortens_the_run(project, estimate, copies):
    text = f"""
        suites:
          api:
            run: sleep 0.3; python3 client.py /
            matrix: {{i: [1, 2, 3, 4, 5, 6]}}
            estimate: {estimate}
            service: {{{KEYS}}}
    """
    project.write({"coord.yaml": text})
    plan = project.coord("plan", "coord.yaml", "--simulate", "1x2", "--jobs", 4, "--json")
    assert json.loads(plan.stdout)["seconds"] == (1800 if copies == 2 else 0.06)
    result = project.run(text, "--jobs", 4)
    assert (result.outcome, len(result.results["services"])) == ("passed", copies)


def test_the_plan_counts_the_start_that_history_knows(project):
    project.run(manifest(suite(service="env: {START: 1}")))
    plan = json.loads(project.coord("plan", "coord.yaml", "--simulate", "1x2", "--json").stdout)
    assert min(shard["attempts"][0]["start"] for shard in plan["shards"]) >= 1


def test_a_death_fails_the_shard_that_used_the_server_and_the_rest_get_a_new_one(project):
    result = project.run(manifest(suite(paths=["/", "/die", "/"], run="exec python3 slow.py")))
    assert list(result.outcomes.values()) == ["passed", "failed", "passed"]
    assert "the engine has fallen over" in result["api[n=n1]"].reason
    assert "died: exited with code 7" in result.problems
    assert (result.exit_code, len(result.results["services"])) == (1, 2)


@pytest.fixture(autouse=True)
def slow_client(project):
    """It waits to be ended once it has lost its server, as a client with retries does."""
    project.write(
        {
            "slow.py": """
        import sys, time
        from client import get
        try:
            get(sys.argv[1])
        except OSError:
            time.sleep(600)
    """
        }
    )


def test_a_death_between_two_shards_fails_the_run(project):
    text = f"""
        suites:
          first: {{run: python3 client.py /, service: {{{KEYS}}}}}
          killer:
            needs: first
            gpus: 0
            run: |
              read pid gpu < starts; kill -9 $pid
              until grep -q '"failed".*service of first' .coord/last/journal.jsonl
              do sleep 0.05; done
          last: {{needs: killer, run: python3 client.py /, service: {{{KEYS}}}}}
    """
    result = project.run(text)
    assert set(result.outcomes.values()) == {"passed"}
    assert (result.outcome, len(project.lines("starts"))) == ("failed", 2)
    assert "SIGKILL" in result.problems
    assert project.finish(project.start(COORD, "resume")).outcome == "failed"


def test_a_server_is_started_again_three_times_at_most(project):
    result = project.run(manifest(suite(paths=["/die"] * 6, run="exec python3 slow.py")))
    assert list(result.outcomes.values()) == ["failed"] * 4 + ["not_run"] * 2
    assert len(project.lines("starts")) == 4


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("run: 'echo x >> starts; echo no weights; exit 3', ready: 'false'", "exited with code 3"),
        (
            "run: 'echo x >> starts; echo no weights; sleep 99', ready: 'false', ready_timeout: 1s",
            "timed out after 1s",
        ),
    ],
)
def test_a_server_that_never_gets_ready_fails_its_shards_once(project, keys, words):
    text = f"suites: {{a: {{run: 'true', retry: 2, matrix: {{i: [1, 2]}}, service: {{{keys}}}}}}}"
    result = project.run(text)
    assert (result.counts, project.lines("starts")) == ({"failed": 2}, ["x"])
    for shard in result.shards.values():
        assert words in shard.reason
        assert "no weights" in shard.reason
    assert "| no weights" in result.console


def test_a_hang_report_has_the_stacks_of_the_server(project):
    result = project.run(manifest(suite(paths=["/hang", "/"], keys="timeout: 2s")))
    assert list(result.outcomes.values()) == ["timed_out", "passed"]
    report = (result.folder / "logs/api[n=n0]/1/hang-report.txt").read_text()
    assert "stuck_in_the_engine" in report.partition("Its service")[2]
    assert len(project.lines("starts")) == 1


def test_coverage_has_the_code_of_the_server(project):
    result = project.run(manifest(suite(keys="coverage: {tool: python, source: [.]}")))
    assert result.results["coverage"]["complete"]
    lines = project.lines("server.py")
    hits = result.line_hits()["server.py"]
    assert hits[1 + lines.index("        self.send_response(200)")]
    assert not hits[1 + lines.index("    time.sleep(600)")]


def test_shards_with_gpus_of_their_own_run_beside_the_server(project):
    text = manifest(*(suite(n, service=f"env: {{MODEL: {n}}}", keys="gpus: 1") for n in "ab"))
    assert project.run(text).counts == {"passed": 6}
    unfit = project.run(text, simulate="1x1")
    assert unfit.counts == {"not_run": 6}
    assert "with its service, it needs 1 node with 2 GPUs" in unfit["a[n=n0]"].reason


def test_an_exclusive_suite_has_the_node_with_its_server(project):
    other = "\n          other: {run: sleep 0.1, matrix: {i: [1, 2, 3]}}"
    result = project.run(manifest(suite(keys="exclusive: true"), other))
    (service,) = result.results["services"]
    assert result.outcome == "passed"
    for name, shard in result.shards.items():
        inside = service["start"] < shard.attempt.end and shard.attempt.start < service["end"]
        assert inside == name.startswith("api")


def test_an_idle_server_gives_its_gpu_to_a_suite_that_its_later_shards_need(project):
    between = "\n          between: {needs: a, run: 'true'}"
    result = project.run(
        manifest(suite("a"), between, suite("b", keys="needs: between")), simulate="1x1"
    )
    assert (result.outcome, len(project.lines("starts"))) == ("passed", 2)


@pytest.mark.parametrize("moment", ["starting", "serving"])
@pytest.mark.parametrize("victim", ["coord", "coord-agent", "python3"])
def test_a_kill_leaves_no_process_and_resume_finishes_the_run(project, victim, moment):
    wait = "touch serving; until [ -e go ]; do sleep 0.05; done;"
    project.env["START"] = "600" if moment == "starting" else "0"
    process = project.start_run(manifest(suite(run=f"{wait} python3 client.py")), simulate="1x1")
    process.wait_until(
        lambda: (
            project.has("serving")
            or (moment == "starting" and project.has("starts") and project.lines("starts"))
        ),
        moment,
    )
    server = int(project.lines("starts")[0].split()[0])
    named = [pid for pid in process.family() if read_proc(pid, "comm").strip() == victim]
    if victim == "coord-agent":
        named = [pid for pid in named if "--connect" in read_proc(pid, "cmdline")]
    os.kill(server if victim == "python3" else named[0], signal.SIGKILL)
    wait_until(lambda: server not in process.family(), "the server has gone")
    project.write({"go": ""})
    process.wait()
    project.env["START"] = "0"
    result = project.finish(project.start(COORD, "resume"))
    assert "not_run" not in result.counts
    assert result.outcome == ("failed" if victim == "python3" else "passed")


def test_repro_starts_the_server_too(project):
    project.run(manifest(suite(service="env: {MODEL: seven}")))
    repro = project.coord("repro", "api[n=n0]")
    assert (repro.exit_code, repro.stdout) == (0, "seven\n")
    project.write({"server.py": "raise SystemExit('no weights')"})
    broken = project.coord("repro", "api[n=n0]")
    assert broken.exit_code == 1
    assert "no weights" in broken.stderr


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("service: {ready: 'true'}", 'has no "run"'),
        ("service: {run: x, port: A}", '"ports"'),
        ("service: {run: x, clients: 0}", "clients"),
        ("service: {run: x, requires: {memory: 8}}", "service.requires.memory"),
        ("service: {run: x, env: {CUDA_VISIBLE_DEVICES: 0}}", "coord sets"),
        ("service: x, nodes: 2, launcher: mpi", "the server's node"),
    ],
)
def test_a_wrong_service_is_refused(project, keys, words):
    project.write({"coord.yaml": f"suites: {{a: {{run: 'true', {keys}}}}}"})
    checked = project.coord("check", "coord.yaml")
    assert checked.exit_code == 2
    assert words in checked.stderr


def test_an_idle_exclusive_server_makes_way_for_a_suite_without_gpus(project):
    between = "\n          between: {needs: a, gpus: 0, run: 'true'}"
    first, last = suite("a", keys="exclusive: true"), "exclusive: true\n            needs: between"
    assert project.run(manifest(first, between, suite("b", keys=last))).outcome == "passed"


def test_servers_without_ports_take_turns_on_a_node(project):
    text = """
        suites:
          api:
            matrix: {model: [a, b]}
            run: sleep 0.3; test "$(cat port)" = ${{ matrix.model }}
            service:
              run: echo ${{ matrix.model }} > port; exec sleep 600
              ready: grep ${{ matrix.model }} port
    """
    result = project.run(text, simulate="1x4")
    first, second = result.results["services"]
    assert (result.outcome, first["end"] <= second["start"]) == ("passed", True)


@pytest.mark.parametrize(
    ("last_act", "outcome", "words"),
    [
        ("kill -ABRT $$", "failed", "SIGABRT"),
        ("kill -KILL $$", "failed", "SIGKILL"),
        ("exit 3", "passed", "exited with code 3"),
    ],
)
def test_a_server_that_crashes_while_it_is_stopped_fails_the_run(project, last_act, outcome, words):
    project.write({"serve.sh": f"trap '{last_act}' TERM; touch up; while :; do sleep 0.05; done"})
    text = "suites: {a: {run: 'true', service: {run: exec sh serve.sh, ready: test -e up}}}"
    result = project.run(text)
    assert result.outcome == outcome
    assert words in result.console


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("ready: no-such-program", "`ready` exited with code 127"),
        ("ready: exit 22, ready_timeout: 1s", "`ready` last exited with code 22"),
    ],
)
def test_a_ready_that_never_passes_says_how_it_ended(project, keys, words):
    result = project.run(f"suites: {{a: {{run: 'true', service: {{run: sleep 600, {keys}}}}}}}")
    assert words in result["a"].reason


def test_coverage_is_complete_after_an_interrupt_and_resume(project):
    text = manifest(
        suite(
            run="touch began; until [ -e go ]; do sleep 0.05; done; python3 client.py",
            keys="coverage: {tool: python, source: [.]}",
        )
    )
    process = project.start_run(text, simulate="1x1")
    process.wait_until(lambda: project.has("began"), "a shard runs")
    process.send(signal.SIGINT)
    process.wait()
    project.write({"go": ""})
    assert project.finish(project.start(COORD, "resume")).results["coverage"]["complete"]
