"""Suites from Debian's packages give the counts and the coverage of their own runners."""

import shutil
from pathlib import Path

import coverage
import pytest

from support.harness import BUILD

PACKAGES = Path("/usr/lib/python3/dist-packages")


def test_numbas_cuda_driver_tests(project):
    folder = PACKAGES / "numba/cuda/tests/cudadrv"
    run = project.run(
        f"""
        suites:
          numba:
            pytest: ["{folder}"]
            env: {{NUMBA_ENABLE_CUDASIM: 1, PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1}}
        """,
        simulate="2x2",
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 100, "skipped": 117})
    assert run.nodes_used == {"sim1", "sim2"}
    assert set(run.shards) == {f"numba/{file}" for file in folder.glob("test_*.py")}
    assert [shard.outcome for shard in run.shards.values() if not shard.cases] == ["skipped"]


def test_googletests_samples(project):
    binaries = ", ".join(f'"{BUILD}/fixtures/gtest_sample{number}"' for number in range(1, 9))
    run = project.run(f"suites: {{samples: {{gtest: [{binaries}]}}}}", simulate="2x2")
    assert (run.exit_code, run.counts) == (0, {"passed": 48})
    assert run.nodes_used == {"sim1", "sim2"}


def executed_lines(data_file):
    data = coverage.CoverageData(str(data_file))
    data.read()
    return {file: set(data.lines(file)) for file in data.measured_files()}


class TestToolz:
    @pytest.fixture(scope="class")
    def run(self, shared_project):
        shutil.copytree(PACKAGES / "toolz", shared_project.root / "toolz")
        shared_project.env["PYTHONPATH"] = str(shared_project.root)
        return shared_project.run(
            """
            suites:
              toolz:
                pytest: [toolz/tests]
                coverage: {tool: python, source: [toolz]}
            """,
            simulate="2x2",
        )

    @pytest.fixture(scope="class")
    def one_run(self, run, shared_project):
        measure = ["python3", "-m", "coverage", "run", "--data-file=one.db", "--source=toolz"]
        shared_project.call(*measure, "-m", "pytest", "toolz/tests")
        return shared_project.root / "one.db"

    def test_all_cases_pass_on_two_agents(self, run):
        assert (run.exit_code, run.counts) == (0, {"passed": 180})
        assert run.nodes_used == {"sim1", "sim2"}

    def test_merged_data_equals_that_of_one_run(self, run, one_run):
        assert executed_lines(run.folder / "coverage/coverage.py.db") == executed_lines(one_run)

    def test_lcov_and_the_totals_equal_those_of_one_run(self, run, one_run):
        reference = coverage.Coverage(data_file=str(one_run), config_file=False)
        reference.load()
        expected = {}
        for file in reference.get_data().measured_files():
            _, statements, _, missing, _ = reference.analysis2(file)
            name = str(Path(file).relative_to(one_run.parent))
            expected[name] = {line: line not in missing for line in statements}
        hits = [hit for lines in expected.values() for hit in lines.values()]

        assert {name: lines for name, lines in run.line_hits().items() if lines} == {
            name: lines for name, lines in expected.items() if lines
        }
        totals = run.results["coverage"]
        assert totals["complete"] is True
        assert (totals["lines"], totals["lines_hit"]) == (len(hits), sum(hits))
