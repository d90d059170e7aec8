"""Coverage from two agents with workspaces of their own equals that of each tool's own run."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import BUILD
from support.images import FULL, make_images
from support.lcov import counts_of, line_counts, missed_in
from support.podman import Podman

SHIPPED = ("--workspace", "ship")
GCOVR = BUILD / "venvs/gcovr/bin/gcovr"
COMPILERS = {
    "gcov": ["g++", "--coverage"],
    "llvm": ["clang++", "-fprofile-instr-generate", "-fcoverage-mapping"],
}
RANKS = """
#include <mpi.h>
#include <stdio.h>

int main(int count, char** words) {
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    puts("the first");
  } else if (rank == 3) {
    puts("the last, on the other node");
  } else if (rank > 3) {
    puts("nobody");
  }
  return MPI_Finalize();
}
"""
# Some tests of networkx pick nodes at random, and cover other lines for other picks. A seed for
# each test gives the same picks, however the tests are spread over processes.
SEED_EACH_TEST = """
import random

def pytest_runtest_setup():
    random.seed(0)
"""


@pytest.fixture
def project(project):
    project.call("git", "init", "-q")
    project.write({".gitignore": "build/\n"})
    (project.root / "build").mkdir()
    return project


def reference(project, tool, programs, launcher=()):
    """Runs the programs without coord, and asks gcovr or llvm-cov."""
    assert not [*project.root.rglob("*.gcda"), *project.root.rglob("*.profraw")]
    project.env["LLVM_PROFILE_FILE"] = f"{project.root}/profiles/%p.profraw"
    for program in programs:
        project.call(*launcher, program)
    if tool == "gcov":
        return line_counts(project.call(GCOVR, "--lcov", "-").stdout, project.root)
    project.call("llvm-profdata", "merge", "-o", "all", *project.root.glob("profiles/*"))
    objects = [f"-object={program}" for program in programs[1:]]
    export = ["llvm-cov", "export", "-format=lcov", "-instr-profile=all", programs[0], *objects]
    counts = line_counts(project.call(*export).stdout, project.root)
    return {name: lines for name, lines in counts.items() if not name.startswith("/")}


def assert_whole(run):
    assert (run.exit_code, run.results["coverage"]["complete"]) == (0, True)
    assert run.nodes_used == {"sim1", "sim2"}


def test_networkx_equals_one_coverage_run(project):
    shutil.copytree("/usr/lib/python3/dist-packages/networkx", project.root / "networkx")
    project.write({"networkx/classes/conftest.py": SEED_EACH_TEST})
    # Which lines its isomorphism test runs depends on the order of a set of strings.
    project.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0"}
    run = project.run(
        """
        suites:
          classes:
            pytest: [networkx/classes]
            coverage: {source: networkx, branch: true}
        """,
        *SHIPPED,
        simulate="2x1",
    )
    assert_whole(run)

    coverage = ["python3", "-m", "coverage"]
    project.call(
        *coverage, "run", "--branch", "--source=networkx", "-m", "pytest", "networkx/classes"
    )
    report = json.loads(project.call(*coverage, "json", "-q", "-o", "-").stdout)
    ours, totals = run.results["coverage"], report["totals"]
    assert (ours["lines"], ours["lines_hit"], ours["branches"], ours["branches_hit"]) == (
        totals["num_statements"],
        totals["num_statements"] - totals["missing_lines"],
        totals["num_branches"],
        totals["covered_branches"],
    )
    hits = run.line_hits()
    for name, file in report["files"].items():
        assert [line for line, hit in hits[name].items() if not hit] == file["missing_lines"], name


@pytest.mark.parametrize("tool", COMPILERS)
def test_googletests_samples(project, tool):
    shutil.copytree("/usr/src/googletest/googletest/samples", project.root / "samples")
    tests = [f"sample{number}_unittest" for number in (1, 2, 3, 4, 6)]
    project.write(
        {
            "build/Makefile": f"""
                VPATH = ../samples
                CXX = {" ".join(COMPILERS[tool])}
                all: {" ".join(tests)}
                %_unittest: %_unittest.o sample1.o sample2.o sample4.o
                \t$(CXX) $^ -lgtest_main -lgtest -o $@
                """
        }
    )
    project.call("make", "-C", "build", f"-j{os.cpu_count()}")
    run = project.run(
        f"{{ship: [build], suites: {{s: {{gtest: build/*_unittest, coverage: {tool}}}}}}}",
        *SHIPPED,
        simulate="2x1",
    )
    assert_whole(run)
    assert counts_of(run) == reference(project, tool, [f"build/{test}" for test in tests])
    assert counts_of(run)["samples/sample1.cc"]


@pytest.mark.parametrize("tool", COMPILERS)
def test_ranks_that_take_different_branches(project, tool):
    project.write({"ranks.cpp": RANKS})
    mpi = project.call("mpicc", "--showme").stdout.split()[1:]
    project.call(*COMPILERS[tool], "-DOMPI_SKIP_MPICXX", "ranks.cpp", *mpi, "-o", "build/ranks")
    run = project.run(
        f"""
        ship: [build]
        suites: {{s: {{run: [build/ranks], launcher: mpi, nodes: 2, gpus: 2, coverage: {tool}}}}}
        """,
        *SHIPPED,
        simulate="2x2",
    )
    assert_whole(run)
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4"]
    mpirun += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    assert counts_of(run) == reference(project, tool, ["build/ranks"], mpirun)
    assert [counts_of(run)["ranks.cpp"][line] for line in (9, 11, 13)] == [1, 1, 0]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_llvm_finds_the_library_that_ran_and_the_program_that_did_not(project, build_id):
    project.write(
        {
            "lib.c": "int twice(int x) { return 2 * x; }",
            "used.c": "int twice(int);\nint no() { return 0; } int main() { return twice(no()); }",
            "idle.c": "int main() { return 0; }",
        }
    )
    clang = ["clang", *COMPILERS["llvm"][1:], f"-Wl,--build-id={build_id}"]
    project.call(*clang, "-shared", "-fPIC", "lib.c", "-o", "build/lib.so")
    project.call(*clang, "used.c", "build/lib.so", "-o", "build/used")
    project.call(*clang, "idle.c", "-o", "build/idle")
    run = project.run("suites: {s: {run: build/used, coverage: llvm}}")
    assert run.results["coverage"]["complete"]
    assert run.line_hits() == {"lib.c": {1: True}, "used.c": {2: True}, "idle.c": {1: False}}

    elsewhere = project.run("suites: {s: {run: build/used, coverage: {tool: llvm, build: .git}}}")
    assert elsewhere.exit_code == 1
    assert "`coverage.build` must name" in elsewhere["s"].reason
    assert not list(project.root.rglob("*.profraw"))


def test_the_tools_and_the_installed_package_may_be_in_the_container_alone(project):
    project.write(
        {
            "src/pkg/__init__.py": "import ctypes\nctypes.CDLL('build/lib.so').sign(1)",
            "src/lib.c": "int sign(int x) {\n  if (x < 0)\n    return -1;\n  return 1;\n}",
            "inside/gcov": '#!/bin/sh\ntest -e /run/.containerenv && exec gcov "$@"',
        }
    )
    (project.root / "inside/gcov").chmod(0o755)
    project.call("gcc", "--coverage", "-shared", "-fPIC", "src/lib.c", "-o", "build/lib.so")
    # Podman refuses a long path for its state.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        podman = Podman(Path(folder))
        make_images(podman, Path(folder))
        project.env |= podman.env
        run = project.run(f"""
            suites:
              s:
                container: {FULL}
                before: mkdir -p /from && cp -r src /from/image
                run: python3 -c 'import pkg'
                coverage: {{tool: [python, gcov], program: inside/gcov}}
            """)
        assert podman.containers() == []
    assert (run.exit_code, run.results["coverage"]["complete"]) == (0, True)
    assert missed_in(run) == {"src/lib.c": [3], "src/pkg/__init__.py": []}
