"""Running without a manifest, and `coord init` on projects of the usual shapes."""

import json
import shutil
import signal
import subprocess

import pytest

from support.harness import BUILD, COORD

GREEN = "def test_green(): pass"
RED = "def test_red(): assert False"
SEES_GPUS = """
    import os
    def test_gpus(): assert len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) == 2
"""
MPI_PROJECT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.22)
        project(ring C)
        find_package(MPI REQUIRED)
        enable_testing()
        add_executable(sum sum.c)
        target_link_libraries(sum MPI::MPI_C)
        add_test(NAME right COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:sum> 3)
        add_test(NAME wrong COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:sum> 3)
        add_test(NAME script COMMAND python3 ${PROJECT_SOURCE_DIR}/smoke_test.py)
    """,
    "smoke_test.py": "print('a plain script')",
    "sum.c": """
        #include <mpi.h>
        #include <stdlib.h>
        int main(int argc, char** argv) {
          int one = 1, sum = 0;
          MPI_Init(&argc, &argv);
          MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
          MPI_Finalize();
          return sum != atoi(argv[1]);
        }
    """,
}


def run(project, *flags):
    return project.finish(project.start(COORD, "run", "--simulate", "1x2", *flags))


def draft(project):
    lines = project.call(COORD, "init", "--print").stdout.splitlines()
    return {line.partition("  #")[0].strip() for line in lines}


def copy_gtest(project, *names):
    for name in names:
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / "fixtures/gtest_sample1", project.root / name)


class TestWithoutAManifest:
    def test_each_kind_runs_with_the_gpus_asked_for(self, project):
        folder = "it's: a #folder"
        project.write({f"{folder}/test_a.py": SEES_GPUS})
        project.write({"b/CTestTestfile.cmake": "add_test(red false)"})
        copy_gtest(project, "bin/a_test", "bin/b_test")
        project.call("git", "init", "--quiet")
        flags = ["--pytest", folder, "--gtest", "bin/*_test", "--ctest", "b", "--gpus", 2]
        assert run(project, *flags).outcomes == {
            f"pytest/{folder}/test_a.py": "passed",
            "gtest/bin/a_test": "passed",
            "gtest/bin/b_test": "passed",
            "ctest/red": "failed",
        }
        assert ".coord" not in project.call("git", "status", "--short").stdout

    def test_list_and_plan_take_the_flags_too(self, project):
        copy_gtest(project, "a_test")
        flags = ["--gtest", "a_test", "--gpus", 2, "--simulate", "1x2", "--json"]
        shards = json.loads(project.call(COORD, "list", *flags).stdout)["shards"]
        assert [(shard["id"], shard["gpus"]) for shard in shards] == [("gtest/a_test", 2)]
        assert json.loads(project.call(COORD, "plan", *flags).stdout)["seconds"] > 0

    def test_a_stopped_run_resumes_after_another_has_run(self, project):
        script = "test -e go || { touch began; sleep 600; }"
        project.write({"b/CTestTestfile.cmake": f'add_test(waits sh -c "{script}")'})
        process = project.start(COORD, "run", "--ctest", "b", "--simulate", "1x1", "--out", "out")
        process.wait_until(lambda: project.has("b/began"), "the test runs")
        process.send(signal.SIGTERM)
        assert project.finish(process, "out").outcome == "cancelled"
        assert run(project, "--gtest", "missing").outcome == "empty"
        project.write({"b/go": ""})
        resumed = project.finish(project.start(COORD, "resume", "out"), "out")
        assert resumed.outcomes == {"ctest/waits": "passed"}

    def test_the_cache_holds_the_manifest_where_the_root_cannot(self, project):
        copy_gtest(project, "a_test")
        project.write({".coord": "no folder"})
        project.call(COORD, "run", "--gtest", "a_test", "--gpus", 0, "--out", "out")

    @pytest.mark.parametrize(
        ("flags", "message"),
        [
            ([], "`coord init` writes one"),
            (["m.yaml", "--pytest", "t"], "either a MANIFEST or"),
            (["m.yaml", "--gpus", "1"], "--gpus goes with"),
            (["--pytest", "t", "--gpus", "1.5"], "a share such as 0.25"),
            (["--pytest", "t", "--gpus", "nan"], "a share such as 0.25"),
            (["--pytest", "t\nsetup: x"], "a manifest can't hold"),
            (["--gtest", "${{ root }}"], "a manifest can't hold"),
            (["--ctest", "a", "--ctest", "b"], "--ctest"),
        ],
    )
    def test_bad_flags_are_refused(self, project, flags, message):
        result = project.coord("run", *flags)
        assert (result.exit_code, message in result.stderr) == (2, True)
        assert not project.has(".coord")


class TestInit:
    def test_a_pytest_project(self, project):
        project.write({"pkg/__init__.py": "DEVICE = 'cuda'", "tests/test_b.py": RED})
        project.write({"tests/test_a.py": "import pkg\n" + GREEN, "vendor/x/test_x.py": RED})
        project.call(COORD, "init")
        result = run(project)
        assert result.outcomes == {
            "pytest/tests/test_a.py": "passed",
            "pytest/tests/test_b.py": "failed",
        }
        assert all(attempt.gpu_names for attempt in result.attempts)

    def test_a_googletest_project(self, project):
        project.write({"out/CMakeCache.txt": ""})
        copy_gtest(project, "out/a_test", "out/b_test", "out/sub/check[1]")
        shutil.copy("/bin/false", project.root / "out/tool")
        project.call(COORD, "init")
        copy_gtest(project, "out/later_test")
        names = ["a_test", "b_test", "later_test", "sub/check[1]"]
        assert run(project).outcomes == {f"gtest/out/{name}": "passed" for name in names}

    def test_a_ctest_project_with_mpi_before_and_after_its_build(self, project):
        project.write(MPI_PROJECT)
        verdicts = {"ctest/right": "passed", "ctest/wrong": "failed", "ctest/script": "passed"}
        project.call(COORD, "init")
        assert run(project).outcomes == verdicts | {"build": "passed"}
        built = draft(project)
        assert {"ctest: build", "OMPI_MCA_rmaps_base_oversubscribe: 1"} <= built
        assert "needs: build" not in built

    def test_a_cmake_project_may_have_pytest_files_too(self, project):
        script = "import unittest\nclass Help(unittest.TestCase):\n  def testIt(self): pass"
        project.write({"CMakeLists.txt": "", "src/help_test.py": script, "py/test_a.py": GREEN})
        assert "pytest: [py]" in draft(project)

    def test_programs_that_ctest_leaves_out_are_named(self, project):
        project.write({"b/CMakeCache.txt": "", "b/CTestTestfile.cmake": "add_test(a ./a_test)"})
        copy_gtest(project, "b/a_test", "b/forgotten")
        assert "CTest doesn't run [b/forgotten]" in project.call(COORD, "init").stderr

    def test_a_program_is_not_taken_for_one_with_a_longer_name(self, project):
        script = "add_test(a /b/a_test/data_test)\nadd_test(b ./a_test2)"
        project.write({"b/CMakeCache.txt": "", "b/CTestTestfile.cmake": script})
        copy_gtest(project, "b/a_test", "b/a_test2", "b/data_test")
        assert "CTest doesn't run [b/a_test]" in project.call(COORD, "init").stderr

    def test_ctest_folders_that_are_left_out_are_named(self, project):
        folders = ["b/one", "b/one/inner", "b/two", "b/two/inner"]
        project.write({f"{name}/CTestTestfile.cmake": "add_test(a true)" for name in folders})
        project.write({"b/none/CTestTestfile.cmake": ""})
        assert "CTest tests in [b/two] are left out" in project.call(COORD, "init").stderr
        assert "ctest: b/one" in draft(project)

    def test_tests_behind_a_cmake_macro_are_not_passed_over(self, project):
        project.write({"CMakeLists.txt": "include(Ours)\nour_add_test(SOURCES a.cc)"})
        result = project.coord("init")
        assert (result.exit_code, "hint: build the tests" in result.stderr) == (2, True)
        project.write({"test_a.py": GREEN})
        assert "warning: the CMake files add tests" in project.call(COORD, "init").stderr

    @pytest.mark.parametrize(
        ("name", "text", "gpus"),
        [
            ("a.h", "#ifdef __CUDACC__\n  // works around CUDA 10.2\n#endif", 0),
            ("a.h", "#ifdef __CUDACC__\n#include <cuda_runtime.h>\n#endif", 1),
            ("a.hh", "cudaFree(p);  // CUDA 12", 1),
            ("a.cuh", "", 1),
        ],
    )
    def test_it_names_the_file_that_shows_a_use_of_gpus(self, project, name, text, gpus):
        project.write({name: text, "test_a.py": GREEN})
        manifest = project.call(COORD, "init", "--print").stdout
        assert (f"\n  gpus: {gpus} " in manifest, name in manifest) == (True, gpus == 1)

    @pytest.mark.parametrize(
        ("name", "text", "paths"),
        [
            ("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = [\n"a", # b\n]', "a"),
            ("pyproject.toml", "[tool.pytest]\ntestpaths = 'a'\n[x]\ntestpaths = 'b'", "a"),
            ("setup.cfg", "[tool:pytest]\ntestpaths =\n  a\n  b\naddopts = c", "a, b"),
            ("pytest.ini", "[pytest]\r\ntestpaths = b gone\r\n", "b"),
            ("tox.ini", "[other]\ntestpaths = a", "."),
            ("pytest.ini", "[pytest]\ntestpaths = [\xff'", "."),
        ],
    )
    def test_it_takes_the_paths_that_pytest_would(self, project, name, text, paths):
        project.write({name: text} | {f"{folder}/test_{folder}.py": GREEN for folder in "abc"})
        assert {f"pytest: [{paths}]", "gpus: 0"} <= draft(project)

    @pytest.mark.parametrize("settings", ["", "addopts = --doctest-modules"])
    def test_it_takes_only_the_tests_and_says_what_it_leaves_out(self, project, settings):
        project.write({"pytest.ini": f"[pytest]\n{settings}", "setup.py": "", "src/lib.py": ""})
        project.write({"tests/test_a.py": GREEN, "examples/test_demo.py": RED})
        said = project.call(COORD, "init").stderr
        assert ("[examples] are left out" in said, "doctests" in said) == (True, bool(settings))
        assert "    split: auto" in (project.root / "coord.yaml").read_text()
        assert run(project).outcomes == {"pytest/tests/test_a.py": "passed"}

    def test_a_project_inside_a_larger_work_tree_is_its_own_root(self, project):
        subprocess.run(["git", "init", "--quiet", project.root.parent], check=True)
        project.write({"test_a.py": GREEN, "extern/test_x.py": RED})
        project.call(COORD, "init")
        assert run(project).outcomes == {"pytest/test_a.py": "passed"}

    def test_it_overwrites_nothing(self, project):
        project.write({"test_a.py": GREEN})
        (project.root / "coord.yaml").symlink_to("elsewhere")
        assert (project.coord("init").exit_code, project.has("elsewhere")) == (2, False)
        project.write({"elsewhere": "mine"})
        assert "exists already" in project.coord("init").stderr
        assert project.lines("coord.yaml") == ["mine"]

    @pytest.mark.parametrize(
        ("text", "message"), [("", "found no pytest"), ("#include <gtest/gtest.h>", "build the")]
    )
    def test_it_says_what_to_do_where_it_finds_nothing_to_run(self, project, text, message):
        project.write({"a.cpp": text})
        result = project.coord("init")
        assert (result.exit_code, message in result.stderr) == (2, True)
        assert not project.has("coord.yaml")
