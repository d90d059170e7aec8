"""coverage.py in every process of a test, and what is said when one loses its data."""

import json
import shutil

import pytest

from support.harness import BUILD
from support.lcov import missed_in

WAYS = """
'''Each is called in one way.'''

def subprocess():
    return 1
def fork():
    return 1
def spawn():
    return 1
def before_exec():
    return 1
def terminated():
    return 1
def never():
    return 1
"""
PROCESSES = """
import multiprocessing, os, signal, subprocess, sys
from lib import ways

def python(code, **options):
    return subprocess.Popen([sys.executable, "-c", "from lib import ways; " + code], **options)

if __name__ == "__main__":
    assert python("ways.subprocess()", preexec_fn=os.getpid).wait() == 0
    assert python("import os; ways.before_exec(); os.execlp('true', 'true')").wait() == 0
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=getattr(ways, method))
        child.start()
        child.join()
    quitter = multiprocessing.get_context("spawn").Process(target=os._exit, args=[7])
    quitter.start()
    quitter.join()
    assert quitter.exitcode == 7
    code = "import os; ways.terminated(); os.kill(os.getpid(), 15); os._exit(1)"
    assert python(code).wait() == -signal.SIGTERM
    # It has run nothing that is measured, so nothing is lost.
    subprocess.run([sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"])
"""
SIGN = "def sign(number):\n    if number < 0:\n        return -1\n    return 1\n"


@pytest.fixture(params=["debian", "pytest-newest", "python3.8"])
def python(request):
    """coverage.py 6.5, the newest, and 7.6."""
    if request.param == "debian":
        return "python3"
    interpreter = BUILD / "venvs" / request.param / "bin/python3"
    if not interpreter.exists():
        pytest.skip(f"./dev test makes {interpreter}")
    return interpreter


def test_every_way_to_start_and_end_a_process_keeps_its_data(project, python):
    project.write(
        {
            "lib/__init__.py": "",
            "lib/ways.py": WAYS,
            "lib/unimported.py": "x = 1",
            "main.py": PROCESSES,
            ".coveragerc": "[run]\nsource = lib\nbranch = True\nconcurrency = multiprocessing",
        }
    )
    run = project.run(
        f'suites: {{s: {{run: ["{python}", main.py], python: "{python}", coverage: python}}}}'
    )
    assert (run.exit_code, run.problems, run.results["coverage"]["complete"]) == (0, "", True)
    assert missed_in(run) == {"lib/ways.py": [14], "lib/unimported.py": [1]}


def test_branches_are_those_of_coverage_pys_own_totals(project, python):
    project.write(
        {
            "src/pkg/__init__.py": "unimported = 1",
            "main.py": """
                for number in (1, 2):  # pragma: no branch
                    if number > 5:  # pragma: no cover
                        print("large")
                    try:
                        if 1 / (number - 1):
                            break
                    except ZeroDivisionError:
                        pass
                """,
        }
    )
    run = project.run(f"""
        defaults: {{python: "{python}", coverage: {{branch: true}}}}
        suites: {{s: {{run: ["{python}", main.py]}}}}
        """)
    data = f"--data-file={run.folder}/coverage/coverage.py.db"
    report = project.call(python, "-m", "coverage", "json", "-q", data, "-o", "-").stdout
    ours, theirs = run.results["coverage"], json.loads(report)["totals"]
    assert ours["branches"] == theirs["num_branches"]
    assert ours["branches_hit"] == theirs["covered_branches"] < ours["branches"]
    assert missed_in(run) == {"main.py": [], "src/pkg/__init__.py": [1]}


def install(project):
    """Leaves what pip leaves of a wheel."""
    project.write({"src/pkg/__init__.py": "", "src/pkg/sign.py": SIGN, "src/pkg/idle.py": "x = 1"})
    installed = project.root.parent / "site-packages"
    shutil.copytree(project.root / "src", installed)
    (installed / "pkg-1.0.dist-info").mkdir()
    project.env["PYTHONPATH"] = str(installed)


def test_an_installed_package_counts_as_its_source(project, python):
    install(project)
    run = project.run(f"""
        defaults: {{python: "{python}"}}
        suites:
          by-name:
            run: ["{python}", -c, "from pkg.sign import sign; sign(1)"]
            coverage: {{source: pkg}}
          by-folder:
            run: ["{python}", -c, "from pkg.sign import sign; sign(-1)"]
            coverage: {{source: src}}
        """)
    assert (run.exit_code, run.results["coverage"]["complete"]) == (0, True)
    assert missed_in(run) == {"src/pkg/sign.py": [], "src/pkg/idle.py": [1]}


def test_an_installed_package_that_is_out_of_date_is_named(project):
    install(project)
    project.write({"src/pkg/sign.py": "import os\n" + SIGN})
    run = project.run("suites: {s: {run: python3 -c 'import pkg.sign', coverage: {source: pkg}}}")
    assert run.results["coverage"]["missing"] == ["s"]
    assert "site-packages/pkg/sign.py, which differs from" in run.problems


def test_a_gate_cannot_pass_while_a_shards_data_is_missing(project):
    project.write({"lib/sign.py": SIGN, "die.py": "import lib.sign, os; os.kill(os.getpid(), 9)"})
    run = project.run("""
        coverage_gate: {min: 0}
        defaults: {coverage: {source: lib}}
        suites:
          whole: {run: python3 -c 'import lib.sign'}
          killed: {run: python3 die.py || true}
          on-purpose: {run: python3 die.py || true, coverage: {source: lib, allow_killed: true}}
          silent: {run: "true"}
          crashed: {run: [python3, die.py], soft_fail: true}
          skipped: {run: "true", skip: not today}
        """)
    assert (run.exit_code, run.results["coverage"]["complete"]) == (3, False)
    assert run.results["coverage"]["missing"] == ["crashed", "killed", "silent"]
    assert "killed: a process ended without saving its data" in run.problems
    assert "die.py" in run.problems
    assert "Incomplete" in (run.folder / "coverage/index.html").read_text()


def test_only_the_last_try_counts_and_every_rank_does(project):
    project.write(
        {
            "lib/job.py": """
                import os
                if os.environ["COORD_ATTEMPT"] == "1":
                    os.kill(os.getpid(), 9 if os.environ["RANK"] == "0" else 15)
                if os.environ["RANK"] == "0":
                    print("first")
                else:
                    print("second")
                """
        }
    )
    run = project.run(
        """
        coverage_gate: {min: 80}
        suites:
          s: {run: python3 lib/job.py, launcher: per_rank, nodes: 2, retry: 1, coverage: python}
        """,
        simulate="2x1",
    )
    assert (run.exit_code, run["s"].outcome) == (0, "flaky")
    assert missed_in(run) == {"lib/job.py": [3]}
