"""Nothing may carry over from one attempt to the next, though a keeper serves both."""

import contextlib
import json
import os
from pathlib import Path

from support.harness import COORD

LOOK = """
    echo "$TMPDIR" "$COORD_OUT" >> names
    test -z "$(find "$TMPDIR" "$COORD_OUT" -mindepth 1)"
    stat -c '%F %a' "$TMPDIR" "$COORD_OUT" "$TMPDIR/.." | paste -s >> modes
"""


def in_turn(*scripts: str) -> str:
    suites = {
        f"s{n}": {"run": script, "needs": [f"s{n - 1}"] if n else []}
        for n, script in enumerate(scripts)
    }
    return json.dumps({"suites": suites})


def test_each_attempt_finds_empty_folders_under_new_names(project):
    deeds = [
        "true",
        'touch "$TMPDIR/left"',
        'mkdir "$COORD_OUT/left"',
        'chmod 751 "$COORD_OUT"',
        'chmod 751 "$TMPDIR/.."',
        'rmdir "$TMPDIR"; ln -s "$COORD_OUT" "$TMPDIR"',
        "true",
    ]
    run = project.run(in_turn(*(LOOK + deed for deed in deeds), LOOK))
    assert run.exit_code == 0
    names = " ".join(project.lines("names")).split()
    assert len(set(names)) == len(names) == 16
    assert len(set(project.lines("modes"))) == 1


def test_a_process_that_kept_one_attempts_output_cannot_write_into_the_next(project):
    process = project.start_run(
        in_turn(
            'readlink "/proc/$$/fd/2" > new; mv new fifo; until [ -e held ]; do sleep 0.01; done',
            "touch began; until [ -e written ]; do sleep 0.01; done; echo own",
        )
    )
    process.wait_until(lambda: project.has("fifo"), "the first has begun")
    with open(project.lines("fifo")[0], "r+b", buffering=0) as stray:
        project.write({"held": ""})
        process.wait_until(lambda: project.has("began"), "the second has begun")
        stray.write(b"stray\n")
        project.write({"written": ""})
        assert project.finish(process).exit_code == 0
    assert project.lines(".coord/last/logs/s1/1/output.log") == ["own"]


def test_a_late_write_through_a_held_folder_is_no_other_shards_metric(project):
    manifest = json.loads(
        in_turn(
            'echo "$COORD_OUT" > new; mv new out; until [ -e held ]; do sleep 0.001; done',
            "true",
            "touch began; until [ -e written ]; do sleep 0.01; done",
        )
    )
    manifest["suites"]["s2"]["metrics"] = {"v": {"min": 50}}
    process = project.start_run(json.dumps(manifest))
    process.wait_until(lambda: project.has("out"), "the first has begun")
    held = os.open(project.lines("out")[0], os.O_RDONLY)
    project.write({"held": ""})
    process.wait_until(lambda: project.has("began"), "the last has begun")
    with contextlib.suppress(FileNotFoundError):
        Path(f"/proc/self/fd/{held}/metrics.json").write_text('{"v": 99}')
    os.close(held)
    project.write({"written": ""})
    assert project.finish(process).outcomes["s2"] == "failed"


def test_a_test_that_signals_its_keeper_harms_no_other(project):
    signals = {"run": ["sh", "-c", "kill $PPID"], "gpus": 0}
    suites = {f"s{n:03}": signals if n % 2 else {"run": ["true"], "gpus": 0} for n in range(200)}
    run = project.run(json.dumps({"suites": suites}))
    for name, suite in suites.items():
        assert (run[name].outcome == "passed") == (suite is not signals), name


def test_a_keeper_passes_no_variable_on_from_one_attempt_to_the_next(project):
    project.env["A"] = "agent"
    given = [{"A": "1", "B": "1"}, {"C": "2"}, {"B": "", "C": "2"}, {}, {"B": "1"}]
    manifest = json.loads(
        in_turn(*['echo "$A ${B-no} ${C-no}" >> seen; echo $PPID >> keepers'] * 5)
    )
    for suite, env in zip(manifest["suites"].values(), given, strict=True):
        suite["env"] = env
    assert project.run(json.dumps(manifest)).exit_code == 0
    assert len(set(project.lines("keepers"))) == 1
    expected = ["1 1 no", "agent no 2", "agent  2", "agent no no", "agent 1 no"]
    assert project.lines("seen") == expected


def test_tests_keep_the_limit_on_open_files_that_coord_raises_for_itself(project):
    project.write({"coord.yaml": in_turn("ulimit -Sn > limit; ulimit -Hn >> limit")})
    project.call("prlimit", "--nofile=200:300", COORD, "run", "coord.yaml", "--simulate", "1x1")
    assert project.lines("limit") == ["200", "300"]
