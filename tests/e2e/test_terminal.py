"""The live view, as tmux shows it."""

import re
import shlex

from support.harness import COORD, wait_until
from support.terminal import PROMPT, Terminal

LONG_NAME = "a_name_that_takes_more_room_than_a_narrow_terminal_has_" * 2 + "end"
MANIFEST = f"""
    suites:
      broken:
        matrix: {{n: [1, 2]}}
        run: 'printf "ImportError: no libfoo\\n\\033[2J\\033[?25l\\n"; exit 1'
        estimate: 2h
      held:
        matrix: {{n: [one, two, {LONG_NAME}]}}
        run: until test -e go; do sleep 0.05; done
        estimate: 1h
"""
IDLE_CPU_ROW = re.compile(r":cpu +idle")


def start(project, columns, prefix="", simulate="1x2"):
    project.write({"coord.yaml": MANIFEST})
    terminal = Terminal(project, columns, 40)
    terminal.enter(f"{prefix} {shlex.quote(str(COORD))} run coord.yaml --simulate {simulate}")
    return terminal


def test_the_view_follows_a_resize_and_leaves_only_the_log(project):
    terminal = start(project, 200, simulate="1x4")
    text = terminal.wait_for("2/5, 2 failed, 3 running", " left", f"held[n={LONG_NAME}]")
    assert text.index("| ImportError: no libfoo") < text.index("2/5")
    assert re.search(r"as broken\[n=\d\]: ImportError: no libfoo", text)
    assert re.search(r"^\S+:\d +\d+s  held\[n=one\]$", text, re.MULTILINE)
    assert "\x1b[" in terminal.text(colours=True)

    terminal.resize(80, 40)
    terminal.wait_for("s  ..")
    wait_until(lambda: len(IDLE_CPU_ROW.findall(terminal.text())) == 1, "there is one view")

    project.write({"go": ""})
    text = terminal.wait_for("FAILED in", f"GPUs\n{PROMPT}")
    assert not IDLE_CPU_ROW.search(text)
    assert " running" not in text
    assert terminal.modes() == "cursor=1 wrap=1"


def test_ctrl_z_and_ctrl_c_leave_the_terminal_clean_and_no_color_is_honoured(project):
    terminal = start(project, 80, prefix="NO_COLOR=1")
    terminal.wait_for("2/5, 2 failed", "2 shards wait for a check of the hardware")
    assert "\x1b[" not in terminal.text(colours=True)

    terminal.press("C-z")
    wait_until(lambda: terminal.text().endswith(PROMPT), "the shell is back")
    assert "Stopped" in terminal.text()
    assert not IDLE_CPU_ROW.search(terminal.text())
    assert terminal.modes() == "cursor=1 wrap=1"

    terminal.enter("fg")
    terminal.wait_for("2/5, 2 failed")
    terminal.press("C-c")
    text = terminal.wait_for("Stopped", "CANCELLED in", f"GPUs\n{PROMPT}")
    assert not IDLE_CPU_ROW.search(text)
    assert terminal.modes() == "cursor=1 wrap=1"
