"""Spaces that came with text from a web page are named."""

import pytest


def check(project, text):
    (project.root / "coord.yaml").write_text(text)
    return project.coord("check")


@pytest.mark.parametrize("space", ["\u00a0", "\u2003", "\u202f", "\u3000", "\u200b", "\ufeff"])
@pytest.mark.parametrize(
    "text",
    [
        "suites:~\n  a:\n    run: x\n",
        "suites:\n  a:\n    run:~x\n",
        "suites:\n  a:\n    run: ~x\n",
        "suites:\n  a:\n    run~: x\n",
        "suites:\n  a:\n    gpus: 1\n    run:~x\n",
        "suites:\n  a:\n    run:~|\n      x\n      y\n      z\n    gpus: 1\n",
        "suites:\n  a:\n    run: |\n      b:\u00a0c\n    gpus:~1\n",
        "suites:\n  a:\n    run:\n      -~x\n      -~y\n",
        "suites:\n  a:\n    run:\n      - x\n      -~y\n",
        "suites:\n  a:\n    run:\n      - ~x\n",
        "suites:\n  a:\n  ~ run: x\n",
        "suites:\n~~a:\n~~~~run: x\n",
        "suites:\n  a:\n    run: x\n~\n  b: {run: x}\n",
        'suites:\n  "a":~{run: x}\n',
        "suites: {a: {run:~x}}\n",
        "suites: {a: {run: x,~gpus: 1}}\n",
    ],
)
def test_one_in_the_layout_is_named_with_its_place(project, text, space):
    before = text.partition("~")[0].split("\n")
    process = check(project, text.replace("~", space))
    assert process.exit_code == 2
    first, *_, hint = process.stderr.splitlines()
    assert first.startswith(f"coord.yaml:{len(before)}:{len(before[-1]) + 1}: error")
    assert (f"U+{ord(space):04X}" in first, "plain space" in hint) == (True, True)


def test_one_within_a_value_or_a_comment_is_text(project):
    text = """
        #~a:~b
        suites:
          a~b:
            skip: Note:~later
            env: {A: "~x", B: 10~km}
            run: |
              ~echo
              note:~-~x
        """
    assert check(project, text.replace("~", "\u00a0")).exit_code == 0
