"""`setup`, `teardown`, `pass_env` and `secrets`."""

import signal
import tarfile

import pytest

from support.harness import COORD, listening_address

SECRET = "s3cr3t-\\value'9"


def test_setup_runs_once_a_node_and_what_it_starts_lives_until_teardown(project):
    run = project.run(
        """
        vars: {word: hello}
        setup: |
          echo "setup $COORD_NODE" >> events
          sleep 600 &
          printf '%s\\n' "SERVER=$!" "WHERE=$COORD_NODE" WORD=${{ vars.word }} >> "$COORD_ENV"
          echo 'echo built' > made.sh
        teardown: kill -0 "$SERVER" && echo "teardown $WHERE" >> events
        suites:
          s:
            matrix: {n: [1, 2, 3, 4]}
            env: {WORD: own}
            run: kill -0 "$SERVER" && [ "$WHERE $WORD" = "$COORD_NODE own" ] && echo test >> events
          made: {files: made.sh, run: [sh, "${{ file }}"]}
        """,
        simulate="2x1",
    )
    events = project.lines("events")
    assert (run.exit_code, run.counts, run.problems) == (0, {"passed": 5}, "")
    assert sorted(events[:2]) == ["setup sim1", "setup sim2"]
    assert sorted(events[6:]) == ["teardown sim1", "teardown sim2"]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("echo no such package; exit 7", "code 7"), ('echo oops > "$COORD_ENV"', "NAME=VALUE")],
)
def test_a_failed_setup_removes_its_node_and_fails_no_test(project, fault, reason):
    project.env["FAULT"] = fault
    run = project.run(
        """
        setup: if [ "$COORD_NODE" = sim1 ]; then eval "$FAULT"; fi
        teardown: touch "down-$COORD_NODE"
        suites: {s: {run: "true", matrix: {n: [1, 2]}}}
        """,
        simulate="2x1",
    )
    assert (run.exit_code, run.nodes_used) == (0, {"sim2"})
    (lost,) = (node["lost"] for node in run.results["nodes"] if node["name"] == "sim1")
    assert reason in lost
    assert ("no such package" in run.console) == (reason == "code 7")
    assert project.has("down-sim1")


def test_without_any_node_left_the_run_is_incomplete_even_with_allow_unfit(project):
    run = project.run("{setup: 'false', suites: {s: {run: 'true'}}}", "--allow-unfit")
    assert (run.exit_code, run.outcomes) == (3, {"s": "not_run"})
    assert "`setup`" in run["s"].reason


def test_a_setup_that_hangs_costs_only_its_node(project):
    manifest = """
        setup: '[ "$COORD_NODE" = sim2 ] || sleep 600'
        suites: {s: {run: "true"}}
        """
    run = project.run(manifest, "--wait", "5s", simulate="2x1")
    assert (run.exit_code, run.nodes_used) == (0, {"sim2"})


def test_a_failed_teardown_is_a_warning(project):
    run = project.run("{teardown: 'echo stuck; false', suites: {s: {run: 'true'}}}")
    assert (run.exit_code, "`teardown`" in run.problems, "stuck" in run.console) == (0, True, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("key", ["setup", "run"])
def test_teardown_runs_however_the_run_ends(project, number, key):
    hooks = {"setup": "true", "run": "true", key: "touch up; sleep 600"}
    process = project.start_run(
        "{{setup: '{setup}', teardown: touch down, suites: {{s: {{run: '{run}'}}}}}}".format(
            **hooks
        )
    )
    process.wait_until(lambda: project.has("up"), "it runs")
    process.send(number)
    process.wait()
    assert project.has("down")


def test_a_remote_node_gets_the_named_variables_and_no_others(project):
    project.call(COORD, "keygen", "keys")
    plain = dict(project.env)
    project.env |= {"CI_JOB": "job-1234", "OTHER": "other", "TOKEN": SECRET}
    coordinator = project.start_run(
        """
        pass_env: [CI_*, UNSET]
        secrets: TOKEN
        suites: {s: {run: 'printf "%s\\n" "$CI_JOB" "${OTHER:-none}" "$TOKEN" > seen'}}
        """,
        *("--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key"),
        simulate=None,
    )
    project.env = plain
    connect = ["--connect", listening_address(coordinator), "--key", "keys/agent.key"]
    project.start(COORD, "agent", *connect, "--simulate-gpus", 1, "--once")
    run = project.finish(coordinator)
    assert project.lines("seen") == ["job-1234", "none", SECRET]
    assert "job-1234" not in (run.folder / "journal.jsonl").read_text()


@pytest.mark.parametrize(
    ("value", "flags"), [(None, []), ("", []), ("ab", []), (SECRET, ["--var", f"v={SECRET}"])]
)
def test_a_secret_that_is_missing_or_cannot_be_kept_is_an_error_before_the_start(
    project, value, flags
):
    project.env |= {} if value is None else {"TOKEN": value}
    manifest = "{secrets: [TOKEN], vars: {v: x}, suites: {s: {run: touch ran}}}"
    process = project.start_run(manifest, *flags).wait()
    assert (process.exit_code, "TOKEN" in process.stderr) == (2, True)
    assert not project.has("ran")
    assert not project.has(".coord/last")


def test_a_secret_shows_nowhere(project):
    project.env |= {"TOKEN": SECRET, "PEM": "first-line-of-key\nsecond-line-of-key\n"}
    project.write(
        {
            "test_leaks.py": """
                import os, pathlib, pytest
                TOKEN = os.environ["TOKEN"]

                @pytest.mark.parametrize("name", [TOKEN[:0] + os.environ["PEM"].split()[0]])
                def test_leaks(name):
                    pathlib.Path(os.environ["COORD_OUT"], f"file-{name}").write_text(TOKEN)
                    assert {"token": TOKEN} == {}, os.environ["PEM"]
            """
        }
    )
    process = project.start_run(
        """
        secrets: [TOKEN, PEM]
        setup: echo "$TOKEN"
        suites:
          py: {pytest: test_leaks.py}
          split:
            run: |
              printf 'a %s' "${TOKEN:0:8}"
              until [ -e go ]; do sleep 0.02; done
              printf '%s b %s' "${TOKEN:8}" "${TOKEN:0:3}"
        """
    )
    log = project.root / ".coord/last/logs/split/1/output.log"
    process.wait_until(lambda: log.exists() and log.read_text(), "the first half has arrived")
    project.write({"go": ""})
    run = project.finish(process)

    assert run["split"].attempt.output == "a *** b s3c"
    texts = [run.console.encode()]
    for path in run.folder.rglob("*"):
        texts += [bytes(path), path.read_bytes() if path.is_file() else b""]
    with tarfile.open(run.folder / "failure-logs.tar.gz") as archive:
        texts += [archive.extractfile(member).read() for member in archive if member.isfile()]
    assert [text for text in texts if b"s3cr3t" in text or b"line-of-key" in text] == []
    assert (next(iter(run["py/test_leaks.py"].attempt.out.iterdir()))).read_text() == "***"


def test_what_setup_exports_wins_over_pass_env(project):
    project.env["MODELS"] = "/of/the/coordinator"
    run = project.run(
        """
        pass_env: [MODELS]
        setup: echo "MODELS=$MODELS/on/this/node" >> "$COORD_ENV"
        suites: {s: {run: 'echo "$MODELS"'}}
        """
    )
    assert run["s"].attempt.output == "/of/the/coordinator/on/this/node\n"


def test_a_secret_is_masked_where_a_line_is_wrapped_and_in_escaped_forms(project):
    project.env["TOKEN"] = "\u00e9\U0001f511-long-hidden"
    project.write(
        {
            "leak.py": """
                import json, os
                token = os.environ["TOKEN"]
                print(" " * 16380 + token, json.dumps(token), token.encode())
            """
        }
    )
    run = project.run(
        "{secrets: [TOKEN], suites: {s: {run: [python3, leak.py], launcher: per_rank}}}"
    )
    output = run["s"].attempt.output
    assert (run.exit_code, output.count("***"), "hidden" in output) == (0, 3, False)


def test_a_listing_that_holds_a_secret_is_refused(project):
    project.env["TOKEN"] = "long-hidden"
    run = project.run("{secrets: [TOKEN], suites: {s: {list: echo $TOKEN, run: touch ran}}}")
    assert (run.exit_code, "`list` printed a secret" in run.console) == (1, True)
    assert not project.has("ran")


def test_a_setup_that_keeps_printing_is_mentioned(project):
    manifest = """
        setup: until [ -e go ]; do echo busy; sleep 0.05; done
        suites: {s: {run: "true"}}
        """
    process = project.start_run(manifest, "--wait", "3s")
    process.wait_until(lambda: "`setup` still runs on sim1; see" in process.stdout, "it says so")
    project.write({"go": ""})
    assert project.finish(process).exit_code == 0


def test_a_teardown_that_the_coordinator_gave_up_on_is_ended(project):
    project.call(COORD, "keygen", "keys")
    flags = ["--listen", "tcp://127.0.0.1:0", "--key", "keys/coordinator.key", "--wait", "3s"]
    manifest = "{teardown: sleep 1000, suites: {s: {run: 'true'}}}"
    coordinator = project.start_run(manifest, *flags, simulate=None)
    connect = ["--connect", listening_address(coordinator), "--key", "keys/agent.key"]
    agent = project.start(COORD, "agent", *connect, "--simulate-gpus", 1, "--once")
    assert "`teardown` was silent" in project.finish(coordinator).problems
    # The harness gives up before the two minutes of a teardown that nobody waits for.
    assert agent.wait().exit_code == 0
