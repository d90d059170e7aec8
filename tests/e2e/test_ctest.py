"""coord and ctest agree on each test of a project that uses every supported property."""

import json
import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "fixtures/ctest_project"
CTEST_LINE = re.compile(r"Test +#\d+: (.+?) \.+[ *]*(\S.*?) +[\d.]+ sec", re.DOTALL)
CTEST_VERDICTS = {"Passed": "pass", "Skipped": "skip", "Not Run (Disabled)": "skip"}
COORD_VERDICTS = {"passed": "pass", "skipped": "skip"}


def ctest_verdicts(project):
    gpus = [{"id": "0"}, {"id": "1"}]
    spec = {"version": {"major": 1, "minor": 0}, "local": [{"gpus": gpus}]}
    project.write({"gpus.json": json.dumps(spec)})
    project.call("cmake", "-S", SOURCE, "-B", "reference")
    resources = ["--resource-spec-file", project.root / "gpus.json"]
    ctest = project.start("ctest", "--test-dir", "reference", "-j4", *resources).wait()
    lines = CTEST_LINE.findall(ctest.stdout)
    return {name: CTEST_VERDICTS.get(status, "red") for name, status in lines}


class TestProperties:
    MANIFEST = "suites: {s: {ctest: build, gpus: 0}}"

    @pytest.fixture(scope="class")
    def run(self, shared_project):
        shared_project.call("cmake", "-S", SOURCE, "-B", "build")
        return shared_project.run(self.MANIFEST, "--jobs", 4, simulate="1x4")

    def test_each_verdict_is_that_of_ctest(self, run, shared_project):
        expected = ctest_verdicts(shared_project)
        assert expected == {name: name.split(".")[0] for name in expected}
        assert run.exit_code == 1
        assert expected == {
            name.removeprefix("s/"): COORD_VERDICTS.get(outcome, "red")
            for name, outcome in run.outcomes.items()
        }

    def test_a_test_whose_fixture_failed_is_not_run(self, run):
        shard = run["s/red.needs_broken_setup"]
        assert (shard.outcome, shard.attempts) == ("not_run", [])

    def test_resource_groups_are_gpus(self, run):
        assert len(run["s/pass.two_gpus"].attempt.gpus["sim1"]) == 2

    @pytest.mark.parametrize("name", ["s/pass.serial", "s/pass.all_processors"])
    def test_some_tests_run_alone(self, run, name):
        alone = run[name].attempt
        # A test with GPUs takes no CPU slot.
        rivals = [one for one in run.attempts if name == "s/pass.serial" or not one.gpu_names]
        assert not any(alone.overlaps(other) for other in rivals if other is not alone)

    def test_selecting_a_test_pulls_in_its_fixture(self, run, shared_project):
        selected = shared_project.run(self.MANIFEST, "--only", "s/pass.fixture_user")
        assert selected.outcomes == {
            f"s/pass.fixture_{part}": "passed" for part in ("setup", "user", "cleanup")
        }

    def test_labels_are_tags(self, run, shared_project):
        selected = shared_project.run(self.MANIFEST, "--tag", "quick")
        assert selected.outcomes == {"s/pass.plain": "passed"}


def test_a_command_that_holds_mpiexec_is_not_wrapped_again(project):
    project.write(
        {
            "CMakeLists.txt": """
                cmake_minimum_required(VERSION 3.22)
                project(ranks NONE)
                enable_testing()
                add_test(NAME bare COMMAND sh -c "echo rank >> bare")
                add_test(NAME own COMMAND mpiexec --allow-run-as-root --oversubscribe
                  --mca oob_tcp_if_include lo -n 3 sh -c "echo rank >> own")
                """
        }
    )
    project.call("cmake", "-B", "build")
    run = project.run("suites: {s: {ctest: build, launcher: mpi, gpus: 2}}")
    assert run.exit_code == 0
    assert (len(project.lines("build/bare")), len(project.lines("build/own"))) == (2, 3)


def resource_spec(*slots):
    gpus = [{"id": str(index), "slots": count} for index, count in enumerate(slots)]
    return json.dumps({"version": {"major": 1, "minor": 0}, "local": [{"gpus": gpus}]})


def configure_requests(project, requests, *flags):
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(shares NONE)", "enable_testing()"]
    for number, groups in enumerate(requests):
        lines.append(f"add_test(NAME t{number} COMMAND true)")
        lines.append(f"set_tests_properties(t{number} PROPERTIES RESOURCE_GROUPS {groups})")
    project.write({"CMakeLists.txt": "\n".join(lines)})
    project.call("cmake", "-B", "build", *flags)


@pytest.mark.parametrize(
    ("requests", "cmake_spec", "args", "shares"),
    [
        (["gpus:5", "gpus:30", "2,gpus:10"], False, "", [0.05, 0.3, 1]),
        (["gpus:1", "gpus:3"], False, "", [0.333, 1]),
        (["gpus:1", "gpus:4"], True, "", [0.25, 1]),
        (["gpus:1", "gpus:4"], True, "--resource-spec-file, ../tenths.json", [0.1, 0.4]),
    ],
    ids=["percent", "largest request", "spec from CMake", "spec from args"],
)
def test_slots_on_one_gpu_are_a_share(project, requests, cmake_spec, args, shares):
    project.write({"fourths.json": resource_spec(8, 4), "tenths.json": resource_spec(10)})
    flags = [f"-DCTEST_RESOURCE_SPEC_FILE={project.root}/fourths.json"] if cmake_spec else []
    configure_requests(project, requests, *flags)
    run = project.run(f"suites: {{s: {{ctest: build, args: [{args}]}}}}")
    assert run.exit_code == 0
    assert [run[f"s/t{n}"].attempt.gpu_share for n in range(len(requests))] == shares


def test_a_broken_resource_spec_is_named(project):
    project.write({"gpus.json": "{}"})
    configure_requests(project, ["gpus:1"], f"-DCTEST_RESOURCE_SPEC_FILE={project.root}/gpus.json")
    run = project.run("suites: {s: {ctest: build}}")
    assert run.exit_code == 1
    assert "gpus.json" in run.console
