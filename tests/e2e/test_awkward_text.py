"""Names run as they are and execute nothing. Any output leaves the reports readable."""

import json
import re

import pytest

from support.harness import read_proc, wait_until

NAMES = [
    "two  words",
    'it\'s "quoted"',
    "$(touch executed)",
    "`touch executed`; touch executed",
    "a::b",
    "line\nbreak",
    "显卡测试",
]
MIB = 1 << 20


def seen(project):
    assert not list(project.root.rglob("executed"))
    return sorted(file.read_text() for file in project.root.glob("seen.*"))


@pytest.mark.parametrize("quote", ["", '"', "'"], ids=["bare", "double", "single"])
def test_matrix_values(project, quote):
    script = f"printf '<%s>' {quote}${{{{ matrix.v }}}}{quote} > \"$(mktemp seen.XXXXXX)\""
    suite = {"matrix": {"v": NAMES}, "run": script}
    run = project.run(json.dumps({"suites": {"s": suite}}, ensure_ascii=False))
    assert run.exit_code == 0
    assert seen(project) == sorted(f"<{name}>" for name in NAMES)


def test_file_names(project):
    names = [*NAMES, "long" * 60]
    project.write({f"data/{name}": name for name in names})
    run = project.run("""
        suites:
          s:
            files: [data/*]
            run: tee "$(mktemp seen.XXXXXX)" < ${{ file }}
        """)
    assert run.exit_code == 0
    assert seen(project) == sorted(names)
    assert {name: run[f"s/data/{name}"].attempt.output for name in names} == {n: n for n in names}


def test_pytest_file_names(project):
    project.write({f"tests/test_{name}.py": "def test_ok(): assert True" for name in NAMES})
    run = project.run("suites: {s: {pytest: [tests]}}")
    assert run.outcomes == {f"s/tests/test_{name}.py": "passed" for name in NAMES}
    assert (run.counts, seen(project)) == ({"passed": len(NAMES)}, [])


def test_case_ids_select_the_rest_after_a_crash(project):
    project.write(
        {
            "test_a.py": f"""
                import os, tempfile, pytest
                def test_crash(): os._exit(0)
                @pytest.mark.parametrize("name", {NAMES!r})
                def test_name(name):
                    os.write(tempfile.mkstemp(prefix="seen.", dir=".")[0], name.encode())
                """
        }
    )
    run = project.run("suites: {s: {pytest: [test_a.py]}}")
    assert run.counts == {"failed": 1, "passed": len(NAMES)}
    assert seen(project) == sorted(NAMES)


def test_junit_survives_any_bytes(project):
    """The harness gives every junit.xml to xmllint and junitparser."""
    junk = b"\x1b[31m \x00 \xff\xfe \xed\xa0\x80 \xef\xbf\xbf ]]> <a &"
    (project.root / "junk").write_bytes(junk)
    project.write(
        {
            "test_a.py": r"""
                import os, pytest
                TEXT = "\x1b[31m \ud800 \uffff ]]> <a &"
                def test_fails():
                    os.write(1, open("junk", "rb").read())
                    raise ValueError(TEXT + "\0")
                def test_skips(): pytest.skip(TEXT)
                """
        }
    )
    run = project.run(r"""
        suites:
          command: {run: cat junk; false}
          alike: {run: "false", matrix: {v: ["a\x01", "a\x02"]}}
          once: {pytest: [test_a.py]}
          again: {pytest: [test_a.py], args: [-s]}
        """)
    assert run.counts == {"failed": 5, "skipped": 2}
    assert run["command"].attempt.log.read_bytes() == junk


def test_a_gigabyte_of_output_costs_little_memory_and_is_cut_in_the_middle(project):
    process = project.start_run("""
        suites:
          s:
            run: |
              flood() { head -c 500000000 < <(yes "$(printf '%099d' 0)"); }
              echo the start; flood; echo the middle; flood; echo the end
            expect: {output: [the middle]}
        """)
    peak_kib = {}

    def sample_until_it_ends():
        for pid in process.family():
            status = re.search(
                r"Name:\s+(coord\S*).*VmHWM:\s+(\d+)", read_proc(pid, "status"), re.S
            )
            if status:
                peak_kib[status[1]] = max(int(status[2]), peak_kib.get(status[1], 0))
        return process.exit_code is not None

    wait_until(sample_until_it_ends, "the flood has ended")
    run = project.finish(process)

    assert run.exit_code == 0
    assert {"coord", "coord-agent"} <= set(peak_kib)
    assert max(peak_kib.values()) * 1024 < 100_000_000, peak_kib
    output = run["s"].attempt.output
    assert 9 * MIB < len(output) < 10 * MIB + 4096
    lines = [line for line in output.splitlines() if line.strip("0")]
    assert (lines[0], lines[-1]) == ("the start", "the end")
    assert ["cut" in line for line in lines[1:-1]] == [True]


def test_forbidden_output_is_found_in_the_cut_part_of_one_long_line(project):
    run = project.run("""
        suites:
          s:
            run: head -c 12M /dev/zero; printf NaN; head -c 12M /dev/zero
            expect: {not_output: [NaN]}
        """)
    assert (run.exit_code, run["s"].attempt.exit_code) == (1, 0)
    assert "NaN" in run["s"].reason
