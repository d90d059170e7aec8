"""--help, the man page, the manual's reference, and the completions in the real shells."""

import re
import shlex
import subprocess
import sys

import pytest

from support.harness import BUILD, COORD, REPO

SHARE = BUILD / "share"
BASH = """
    source "$1"; shift
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _coord coord "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    printf '%s\n' "${COMPREPLY[@]}"
"""
# Completion needs a terminal. Tab types what it can, and Enter hands that to a stand-in.
ZSH = r"""
    zmodload zsh/zpty
    zpty shell zsh -f -i
    zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D"
    zpty -w shell 'coord() { print -r -- "got:$@[-1]:"; exit }'
    zpty -w shell "$2"$'\t'
    zpty -r shell output $'*\ngot:*:'
    print -r -- ${${output##*got:}%:}
"""


def output(*argv):
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE, timeout=120).stdout


def in_bash(line):
    script = SHARE / "bash-completion/completions/coord"
    return output("bash", "-c", BASH, "-", script, *line.split(" ")).split()


def in_fish(line):
    script = SHARE / "fish/vendor_completions.d/coord.fish"
    text = output("fish", "-N", "-c", "source $argv[1]; complete -C $argv[2]", script, line)
    return [row.partition("\t")[0] for row in text.splitlines()]


def in_zsh(line):
    return output("zsh", "-f", "-c", ZSH, "-", SHARE / "zsh/site-functions", line).split()


@pytest.fixture(scope="module")
def helps():
    listing = output(COORD, "--help").partition("First steps:")[2].partition("Examples:")[0]
    names = [*re.findall(r"^  (\w+)", listing, re.MULTILINE), "coverage merge"]
    assert {"run", "init", "agent", "completions"} <= set(names)
    return {name: output(COORD, *name.split(), "--help") for name in names}


def flags_in(text):
    return set(re.findall(r"^ +(?:-\w, ?)?(--[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("complete", [in_bash, in_fish, in_zsh])
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("coord res", "resume"),
        ("coord run --workspace shi", "ship"),
        ("coord coverage m", "merge"),
    ],
)
def test_a_shell_completes(complete, line, word):
    assert complete(line) == [word]


def test_every_flag_is_completed_and_documented(helps):
    page = output("groff", "-man", "-Tascii", "-P-cbou", SHARE / "man/man1/coord.1")
    manual = (REPO / "docs/reference/command-line.md").read_text()
    for name, text in helps.items():
        flags = flags_in(text) - {"--version"}
        assert set(in_bash(f"coord {name} --")) == flags
        if name != "coverage":
            section = re.search(rf"^   coord {name}\b.*?(?=^ {{0,3}}\w)", page, re.M | re.S)
            assert flags_in(section[0]) == flags - {"--help"}
        assert [flag for flag in flags if flag not in manual] == []


def test_the_reference_has_the_programs_flags_and_keys():
    command = [sys.executable, REPO / "tools/write_reference.py", "--check", COORD]
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_man_page_has_no_mistakes():
    command = ["groff", "-man", "-ww", "-z", SHARE / "man/man1/coord.1"]
    assert subprocess.run(command, check=True, capture_output=True).stderr == b""


def test_the_examples_use_flags_that_exist(helps):
    texts = [output(COORD, "--help"), *helps.values()]
    examples = [line for text in texts for line in re.findall(r"^  coord (.*)", text, re.MULTILINE)]
    assert len(examples) > 10
    for example in examples:
        words = shlex.split(example, comments=True)
        name = " ".join(words[:2]) if words[0] == "coverage" else words[0]
        own = words[: words.index("--")] if "--" in words else words
        assert {w.partition("=")[0] for w in own if w.startswith("--")} <= flags_in(helps[name])


def test_another_shell_is_refused(project):
    result = project.coord("completions", "tcsh")
    assert (result.exit_code, "not bash, zsh or fish" in result.stderr) == (2, True)
