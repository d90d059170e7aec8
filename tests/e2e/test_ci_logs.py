"""What someone finds who has only the log of a CI job."""

import re
import subprocess

import pytest

COMMANDS = (
    "::error::forged\\n \\302\\240::add-mask::x\\nx ##[error]forged\\n##vso[task.complete]\\n"
    "\\033[0Ksection_start:1:forged\\r\\033[0Kx\\n\\033]0;title\\007\\r::warning::forged\\n"
)
LOUD_PROJECT = {
    "loud.sh": f"printf '{COMMANDS}'; exit 1",
    "t/helper.py": "def check(n):\n    assert n == 2, '100% <b>wrong</b> | ##[error]forged'",
    "t/test_a,b.py": """
        import helper

        def test_fine():
            pass

        def test_deep():
            helper.check(1)

        def test_plain():
            raise KeyError("k")
    """,
    "t/::error::forged ##[error]'x.sh": "",
}
LOUD_MANIFEST = """
    teardown: sh loud.sh
    suites:
      unit: {pytest: t}
      loud: {files: t/*.sh, run: sh loud.sh}
"""


def commands_github_obeys(log):
    """As its runner reads a log, but without the shelter of `stop-commands`."""
    lines = re.split(r"[\r\n]", log)
    return [line.strip() for line in lines if line.lstrip().startswith("::") or "##[" in line]


@pytest.fixture
def loud_project(project):
    project.env.pop("GITLAB_CI", None)
    project.write(LOUD_PROJECT)
    return project


def test_github_gets_groups_annotations_and_a_summary_but_no_command_of_a_test(loud_project):
    summary = loud_project.root.parent / "summary.md"
    summary.write_text("earlier\n")
    loud_project.env |= {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(loud_project.root.parent),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    log = loud_project.run(LOUD_MANIFEST).console
    commands = commands_github_obeys(log)
    for at in (0, 4):
        group, stop, resume, end = commands[at : at + 4]
        assert group.startswith("::group::Output of ")
        assert (resume, end) == (f"::{stop.removeprefix('::stop-commands::')}::", "::endgroup::")
    assert commands[1] != commands[5]
    places = sorted(command.partition("title=")[0] for command in commands[8:])
    assert places == [
        "::error file=project/t/%3A%3Aerror%3A%3Aforged ## [error]'x.sh,",
        "::error file=project/t/test_a%2Cb.py,line=10,",
        "::error file=project/t/test_a%2Cb.py,line=7,",
    ]
    assert "::AssertionError: 100%25 <b>wrong" in log
    assert "##[" not in log
    earlier, heading, *rest = summary.read_text().splitlines()
    assert (earlier, heading.split()[:3]) == ("earlier", ["###", "coord:", "FAILED"])
    rows = [line for line in rest if line and not line.startswith("    ")]
    assert [row.count("|") for row in rows] == [4] * 5
    assert not any("<b>" in row for row in rows)


def test_gitlab_gets_a_section_for_each_failure_and_no_other_escape(loud_project):
    loud_project.env["GITLAB_CI"] = "true"
    log = loud_project.run(LOUD_MANIFEST).console
    # The harness reads a carriage return as a newline.
    marker = re.compile(r"\x1b\[0Ksection_(start|end):\d+:(\w+)(?:\[collapsed=true\])?\n\x1b\[0K")
    kinds, names = zip(*marker.findall(log), strict=True)
    assert kinds == ("start", "end") * 2
    assert names[0] == names[1] != names[2] == names[3]
    assert "\x1b" not in marker.sub("", log)


def test_a_plain_log_holds_no_command_and_its_repeat_line_can_be_pasted(loud_project):
    log = loud_project.run(LOUD_MANIFEST, "--suite", "loud").console
    assert "The end of `teardown`" in log
    assert commands_github_obeys(log) == []
    assert not re.search(r"##vso\[|[\x00-\x08\x0b-\x1f]", log)
    [command] = re.findall(r"^Repeat +(.*)", log, re.MULTILINE)
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {command}"], text=True)
    program, verb, folder, shard = words.splitlines()
    assert (program, verb, shard) == ("coord", "repro", "loud/t/::error::forged ##[error]'x.sh")
    assert loud_project.has(f"{folder}/results.json")


def test_many_failures_with_one_cause_read_as_one_in_the_last_30_lines(project):
    project.write({f"bin/t{n}": "" for n in range(40)})
    manifest = """
        suites:
          linked:
            files: bin/*
            run: 'echo "${{ file }}: error while loading shared libraries: libfoo.so.1"; exit 127'
          sick:
            matrix: {n: [a, b]}
            each: node
            gpus: 0
            run: 'test $COORD_NODE != sim2 || { echo "RuntimeError: pid $$ has no disk"; exit 1; }'
          own:
            matrix: {n: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}
            gpus: 0
            run: exit ${{ matrix.n }}
    """
    last = "\n".join(project.run(manifest, simulate="2x2").console.splitlines()[-30:])
    assert re.search(r"40 x +bin/t\d+: error while loading .*\n.* and 38 more; on sim1, sim2", last)
    assert re.search(r"2 x +RuntimeError: pid \d+ has no disk\n.*; all on sim2\n", last)
    assert re.search(r"and \d+ more causes\n\nShards +2 passed, 54 failed", last)
    assert re.search(r"Repeat +coord repro \S+ linked/bin/t\d+\nFAILED in", last)
