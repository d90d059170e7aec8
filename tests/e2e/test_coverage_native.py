"""The coverage of C with GCC. tests/cluster compares both compilers with their own tools."""

import signal

import pytest

from support.harness import COORD
from support.lcov import counts_of, missed_in

SOURCES = {
    "src/sign.c": """
        int sign(int number) {
          if (number < 0)
            return -1;
          if (number > 99)
            return 2; // LCOV_EXCL_LINE
          return 1;
        }
        """,
    "src/main.c": """
        #include <stdlib.h>
        int sign(int);
        int main(int count, char** words) { return sign(atoi(words[1])) == 0; }
        """,
    "src/unlinked.c": "int idle(void) { return 0; }",
}


@pytest.fixture
def built(project):
    project.write({**SOURCES, "build/.keep": ""})
    project.call("sh", "-ec", "cd build; gcc --coverage -c ../src/*.c; gcc --coverage [ms]*.o")
    return project


def test_counts_add_up_once_and_the_build_tree_stays_clean(built):
    built.write({"src/removed.c": "int removed(void) { return 0; }"})
    built.call("sh", "-ec", "gcc --coverage -c src/removed.c -o build/removed.o; rm src/removed.c")
    before = set(built.root.glob("build/*"))
    run = built.run(
        """
        defaults: {coverage: {tool: gcov, exclude: src/main.c, branch: true}}
        suites:
          ranks:
            before: build/a.out 1
            run: build/a.out -$RANK
            launcher: per_rank
            nodes: 2
            gpus: 2
          retried: {run: build/a.out 1 && test $COORD_ATTEMPT = 2, retry: 1}
        """,
        simulate="2x2",
    )
    assert (run.exit_code, run.results["coverage"]["complete"]) == (0, True)
    assert counts_of(run) == {
        "src/sign.c": {1: 5, 2: 5, 3: 3, 4: 2, 6: 2},
        "src/unlinked.c": {1: 0},
    }
    assert (run.results["coverage"]["branches"], run.results["coverage"]["branches_hit"]) == (4, 3)
    assert set(built.root.glob("build/*")) == before


def test_a_resumed_run_counts_each_shard_once(built):
    first = built.start_run("""
        defaults: {coverage: {tool: gcov, exclude: "src/{main,unlinked}.c"}}
        suites:
          done: {run: build/a.out 1}
          cut: {needs: done, run: "build/a.out -1; test -e began || { touch began; sleep 600; }"}
        """)
    first.wait_until(lambda: built.has("began"), "the second shard has run its program")
    first.send(signal.SIGINT)
    assert built.finish(first).results["coverage"]["missing"] == ["cut"]
    run = built.finish(built.start(COORD, "resume"))
    assert (run.exit_code, run.results["coverage"]["complete"]) == (0, True)
    assert counts_of(run) == {"src/sign.c": {1: 2, 2: 2, 3: 1, 4: 1, 6: 1}}


def test_python_and_the_library_under_it_are_one_report(built):
    built.call("gcc", "--coverage", "-shared", "-fPIC", "src/sign.c", "-o", "build/libsign.so")
    built.write({"src/wrap.py": "import ctypes\nctypes.CDLL('build/libsign.so').sign(1)"})
    run = built.run("""
        defaults: {coverage: {tool: [python, gcov], source: src, exclude: "src/{main,unlinked}.c"}}
        suites: {both: {run: python3 src/wrap.py}, pure: {run: python3 -c pass}}
        """)
    assert (run.exit_code, run.results["coverage"]["complete"]) == (0, True)
    assert missed_in(run) == {"src/sign.c": [3], "src/wrap.py": []}


@pytest.mark.parametrize(
    ("damage", "settings", "words"),
    [
        ("gcc --coverage -frandom-seed=1 -c ../src/sign.c", "gcov", "stamp mismatch"),
        ("rm sign.gcno", "gcov", "sign.gcno"),
        ("printf '*39A' | dd of=sign.gcno bs=1 seek=4 conv=notrunc", "gcov", "not the compiler's"),
        ("true", "{tool: gcov, program: gcov-0}", "gcov-0: not found"),
    ],
    ids=["rebuilt", "no notes", "other version", "no gcov"],
)
def test_counts_that_would_be_wrong_are_an_error(built, damage, settings, words):
    built.call("sh", "-ec", f"cd build; {damage}")
    run = built.run(f"suites: {{s: {{run: build/a.out 1, coverage: {settings}}}}}")
    assert (run.exit_code, run.results["coverage"]["missing"]) == (1, ["s"])
    assert words in run["s"].reason
    assert "Coverage  none" in run.console


def test_a_program_without_counters_is_named(project):
    run = project.run("{coverage_gate: {min: 0}, suites: {s: {run: 'true', coverage: gcov}}}")
    assert (run.exit_code, run.results["coverage"]["missing"]) == (3, ["s"])
    assert "not built with --coverage" in run.problems


def test_a_misspelt_source_and_an_open_exclusion_hide_nothing(built):
    built.write({"src/unlinked.c": "int idle(void) { return 0; } // LCOV_EXCL_START"})
    manifest = """
        coverage_gate: {min: 1}
        suites: {s: {run: build/a.out 1, coverage: {tool: gcov, source: [src, lbi]}}}
        """
    run = built.run(manifest)
    assert (run.exit_code, '"lbi"' in run.problems) == (3, True)
    assert counts_of(run)["src/unlinked.c"] == {1: 0}
