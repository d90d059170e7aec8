"""What a CMake project says outside the properties of its tests, and programs that run no case."""

import json
import os

from support.harness import BUILD

MANIFEST = "suites: {s: {ctest: build}}"
START = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n"


def configure(project, *lines, flags=()):
    project.write({"CMakeLists.txt": START + "\n".join(lines)})
    project.call("cmake", "-B", "build", *flags)


def test_equal_names_get_their_folders(project):
    for folder in ("cpu", "gpu"):
        project.write(
            {
                f"tests/{folder}/CMakeLists.txt": f"""
                    add_test(NAME smoke COMMAND touch made)
                    add_test(NAME then_{folder} COMMAND test -e made)
                    set_tests_properties(then_{folder} PROPERTIES DEPENDS smoke)
                    """
            }
        )
    configure(project, "add_subdirectory(tests/cpu)", "add_subdirectory(tests/gpu)")
    run = project.run(MANIFEST, "--jobs", 4)
    names = ["s/cpu/smoke", "s/gpu/smoke", "s/then_cpu", "s/then_gpu"]
    assert run.outcomes == dict.fromkeys(names, "passed")
    assert run["s/then_gpu"].attempt.start >= run["s/gpu/smoke"].attempt.end


def test_the_custom_file_runs_its_commands_once_and_ignores_tests(project):
    configure(project, 'add_test(uses test -e "it\'s set")', "add_test(broken false)")
    project.write(
        {
            "build/CTestCustom.cmake": r"""
                set(CTEST_CUSTOM_PRE_TEST "touch \"it's set\"" "echo {" "sh -c 'echo pre >> log'")
                set(CTEST_CUSTOM_POST_TEST "rm \"it's set\"" "sh -c 'echo post >> log'")
                set(CTEST_CUSTOM_TESTS_IGNORE broken)
                """
        }
    )
    run = project.run(MANIFEST, "--only", "s/uses")
    names = ["s/uses", "s/CTEST_CUSTOM_PRE_TEST", "s/CTEST_CUSTOM_POST_TEST"]
    assert run.outcomes == dict.fromkeys(names, "passed")
    assert project.lines("build/log") == ["pre", "post"]

    project.write({"build/CTestCustom.cmake": "set(CTEST_CUSTOM_PRE_TEST false)"})
    run = project.run(MANIFEST)
    assert (run.exit_code, run["s/uses"].outcome) == (1, "not_run")


def test_the_projects_default_timeout_holds_but_not_that_of_cmake(project):
    lines = ["include(CTest)", "add_test(hangs sleep 20)"]
    configure(project, *lines)
    assert "after 1s" in project.run("suites: {s: {ctest: build, timeout: 1s}}")["s/hangs"].reason
    configure(project, *lines, flags=["-DDART_TESTING_TIMEOUT=1"])
    assert "after 1s" in project.run(MANIFEST)["s/hangs"].reason
    assert "after 2s" in project.run("suites: {s: {ctest: build, timeout: 2s}}")["s/hangs"].reason


def test_other_resources_get_their_ids_from_the_spec(project):
    local = {"gpus": [{"id": "0"}], "nics": [{"id": "a", "slots": 2}, {"id": "b", "slots": 4}]}
    spec = {"version": {"major": 1, "minor": 0}, "local": [local]}
    project.write({"spec.json": json.dumps(spec)})
    groups = {"mixed": "gpus:1,nics:2;nics:4", "alone": "nics:1", "greedy": "nics:5"}
    lines = []
    for name, wanted in groups.items():
        lines.append(f'add_test({name} sh -c "env | grep ^CTEST_RESOURCE_GROUP_ > {name}")')
        lines.append(f'set_tests_properties({name} PROPERTIES RESOURCE_GROUPS "{wanted}")')
    configure(project, *lines)
    project.write({"build/CTestCustom.cmake": ""})
    run = project.run("suites: {s: {ctest: build, args: [--resource-spec-file, ../spec.json]}}")
    assert run.outcomes == {"s/mixed": "passed", "s/alone": "passed", "s/greedy": "failed"}
    assert "nics" in run["s/greedy"].reason
    assert {
        line.removeprefix("CTEST_RESOURCE_GROUP_") for line in project.lines("build/mixed")
    } == {
        "COUNT=2",
        "0=gpus,nics",
        "0_GPUS=id:0,slots:1",
        "0_NICS=id:a,slots:2",
        "1=nics",
        "1_NICS=id:b,slots:4",
    }


def test_a_tests_own_mpirun_binds_no_rank(project):
    mpirun = "mpirun --allow-run-as-root --mca oob_tcp_if_include lo -n 1"
    configure(project, f'add_test(m {mpirun} sh -c "nproc > cpus")')
    project.env.pop("OMP_NUM_THREADS", None)
    assert project.run(MANIFEST).exit_code == 0
    assert project.lines("build/cpus") == [str(len(os.sched_getaffinity(0)))]


def test_a_program_that_ran_no_case_has_not_passed(project):
    project.write(
        {
            "catch.cpp": """
                #include <catch2/catch.hpp>
                TEST_CASE("rows, columns") { REQUIRE(true); }
                """,
            "doctest.cpp": """
                #define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
                #include <doctest/doctest.h>
                TEST_CASE("rows") { CHECK(true); }
                """,
        }
    )
    for name, libraries in (("catch", ["-lCatch2WithMain"]), ("doctest", [])):
        project.call("g++", f"{name}.cpp", *libraries, "-o", name)
    gtest, faults = BUILD / "fixtures/gtest_own_main", BUILD / "fixtures/gtest_faults"
    catch, doctest = project.root / "catch", project.root / "doctest"
    commands = {
        "passed.gtest": gtest,
        "passed.gtest_brief": f"{gtest} --gtest_brief=1",
        "passed.second_of_two": f'sh -c "{gtest} --gtest_filter=No; {gtest}"',
        "skipped.gtest_set_up": f"env HABITS=no_device {gtest} --gtest_filter=*/0",
        "skipped.gtest_each": f"env FAULT=skip {faults}",
        "failed.gtest_brief": f"{gtest} --gtest_brief=1 --gtest_filter=No",
        "passed.catch": catch,
        "failed.catch_comma": f'{catch} "rows, columns"',
        "passed.doctest": f"{doctest} --test-case=rows",
        "failed.doctest": f"{doctest} --test-case=columns",
        "skipped.doctest": f"{doctest} --test-case-exclude=rows",
    }
    configure(project, *(f"add_test({name} {command})" for name, command in commands.items()))
    assert project.run(MANIFEST).outcomes == {f"s/{n}": n.split(".")[0] for n in commands}


def test_one_rank_that_exits_in_a_case_fails_a_test_that_calls_mpiexec(project):
    faults = BUILD / "fixtures/gtest_faults"
    rank = f"""
        #!/bin/sh
        if [ $OMPI_COMM_WORLD_RANK = 0 ]; then FAULT=$1 {faults}; touch "ended $1"; exit; fi
        until [ -e "ended $1" ]; do sleep 0.02; done
        exec {faults}
        """
    project.write({"rank": rank})
    (project.root / "rank").chmod(0o755)
    mpiexec = "mpiexec --allow-run-as-root --oversubscribe --bind-to none -n 2"
    tests = [f"add_test({name} {mpiexec} {project.root}/rank {name})" for name in ("exit", "none")]
    configure(project, *tests)
    run = project.run(MANIFEST)
    assert run.outcomes == {"s/exit": "failed", "s/none": "passed"}
    assert run["s/exit"].reason == "exited with code 0 before GoogleTest had finished"


def test_a_path_that_is_the_value_of_a_flag_of_mpiexec_is_not_taken_for_the_program(project):
    project.write({"hosts": "localhost slots=2\n"})
    (project.root / "hosts").chmod(0o755)
    flags = {"folder": f"-wdir {project.root}", "hosts": f"--hostfile {project.root}/hosts"}
    mpiexec = "mpiexec --allow-run-as-root --oversubscribe -n 2"
    configure(project, *(f"add_test({name} {mpiexec} {flags[name]} /bin/true)" for name in flags))
    assert project.run(MANIFEST).outcomes == {"s/folder": "passed", "s/hosts": "passed"}
