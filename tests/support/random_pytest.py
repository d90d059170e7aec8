"""Writes a random pytest project from a seed.

Each case has a script with one act for each of its tries, and notes the acts that it has played in
a folder below $PLAYED, which is new for each of coord's attempts. With $SURVIVE it fails where it
would crash or hang, so that plain pytest gets to the end.
"""

import random
from dataclasses import dataclass, field

from support.libraries import AWKWARD, BOMB

FAILURES = ("fail", "setup_error", "teardown_error", "subtest_fails", "slow", "crash", "hang")
RERUNNERS = {
    "none": [],
    "rerunfailures": ["-p", "rerunfailures", "--reruns=2"],
    "flaky": ["-p", "flaky", "--force-flaky", "--max-runs=3"],
    "retry": ["-p", "pytest-retry", "--retries=2"],
    "conftest": [],
}
STAGE = """
import os, pathlib, time, pytest

@pytest.fixture
def act(request):
    attempt = os.environ.get("COORD_OUT", "plain").replace("/", "-")
    notes = pathlib.Path(os.environ["PLAYED"], attempt, request.node.name)
    notes.parent.mkdir(exist_ok=True)
    script = request.node.get_closest_marker("script").args
    tries = len(notes.read_text().split()) if notes.exists() else 0
    act = script[min(tries, len(script) - 1)]
    with notes.open("a") as file:
        print(act, file=file)
    assert act != "setup_error"
    yield act
    assert act != "teardown_error"

@pytest.fixture
def play(act, subtests):
    def play():
        if act in ("crash", "hang") and "SURVIVE" in os.environ: pytest.fail(act, pytrace=False)
        if act == "crash": os._exit(0)
        if act in ("hang", "slow"): time.sleep(600)
        if act == "skip": pytest.skip("by its script")
        if act == "xfail": pytest.xfail("by its script")
        for number in range(2 if act.startswith("subtest") else 0):
            with subtests.test(number=number):
                if act == "subtest_skips": pytest.skip("a subtest")
                assert act != "subtest_fails" or number
        assert act != "fail"
    return play

@pytest.fixture(scope="module")
def broken(): raise OSError("no device")

@pytest.fixture(scope="module")
def absent(): pytest.skip("no device")

@pytest.fixture(scope="module")
def leaky():
    yield
    raise OSError("can't let go")
"""
SILENT_RERUN = """
def pytest_runtest_protocol(item, nextitem):
    from _pytest.runner import runtestprotocol
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(3):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if not any(report.failed for report in reports): break
    for report in reports: item.ihook.pytest_runtest_logreport(report=report)
    return True
"""
REARRANGE = """
@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    result = yield
    {}
    return result
"""
REARRANGEMENTS = (
    "items.reverse()",
    "items[:] = [item for item in items if not item.name.endswith(('1', '[b]'))]",
    "for item in items: item._id = item._id.parse(item.nodeid + '@cpu')",
)


@dataclass
class Sample:
    files: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    args: list[str] = field(default_factory=list)
    suite_keys: dict[str, object] = field(default_factory=dict)
    has_workers: bool = False
    has_coverage_limit: bool = False
    # These hold the names of test functions.
    expected_to_fail: set[str] = field(default_factory=set)
    may_lose_dependency: set[str] = field(default_factory=set)


class Author:
    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.rerunner = self.random.choice(list(RERUNNERS))
        self.sample = Sample(args=["--tb=short", *RERUNNERS[self.rerunner]])
        self.sample.has_workers = self.chance(0.15)
        self.has_timeouts = self.chance(0.25)
        self.has_dependencies = self.chance(0.3)
        # A project in which something always fails could never be greener under coord.
        self.is_healthy = self.chance(0.45)
        self.deaths_left = 0 if self.is_healthy else self.random.choice([0, 1, 1, 2])
        self.file_of: dict[str, int] = {}
        self.broken_files: set[int] = set()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def script(self, file: int) -> list[str]:
        good = ["pass"] * 6 + ["skip", "xfail", "subtests", "subtest_skips"]
        bad = ["fail"] * 3 + ["setup_error", "teardown_error", "subtest_fails"]
        bad += ["slow"] * 2 * self.has_timeouts
        if self.deaths_left and self.chance(0.2):
            self.deaths_left -= 1
            self.broken_files.add(file)
            if self.sample.has_workers:
                return ["crash", self.random.choice(["pass", "pass", "skip", "fail"])]
            if self.chance(0.15):
                self.sample.suite_keys["case_timeout"] = "4s"
                return ["hang"]
            return ["crash"]
        if self.chance(0.6) or (self.is_healthy and self.rerunner == "none"):
            return [self.random.choice(good)]
        if self.is_healthy:
            return ["fail", self.random.choice(good)]
        setbacks = self.random.choices(bad, k=self.random.choice([1, 1, 2, 3]))
        return [*setbacks, self.random.choice(good)]

    def dependency(self, name: str, file: int) -> str:
        if not self.file_of or self.chance(0.5):
            return f"dependency(name={name!r})"
        other = self.random.choice(list(self.file_of))
        is_near = self.file_of[other] == file
        if (
            not is_near
            or file in self.broken_files
            or self.sample.has_workers
            or other in self.sample.may_lose_dependency
        ):
            self.sample.may_lose_dependency.add(name)
        scope = "module" if is_near and self.chance(0.7) else "session"
        return f"dependency(name={name!r}, depends=[{other!r}], scope={scope!r})"

    def function(self, name: str, file: int) -> list[str]:
        script = self.script(file)
        marks = [f"script(*{script})"]
        dies = script[0] in ("crash", "hang")
        if "slow" in script:
            marks.append("timeout(0.5, func_only=True)")
        if self.has_dependencies and self.chance(0.6):
            marks.append(self.dependency(name, file))
            self.file_of[name] = file
        elif not dies and self.chance(0.25):
            marks.append("parametrize('value', ['a', 'b'])")
        if not dies and self.chance(0.12):
            marks.append(f"xfail(strict={not self.is_healthy and self.chance(0.4)})")
            self.sample.expected_to_fail.add(name)
        elif self.chance(0.06):
            marks.append("skip(reason='by its mark')")
        elif self.chance(0.1):
            marks.append(f"usefixtures({'absent' if self.is_healthy else 'broken'!r})")
        value = ", value" if any(mark.startswith("parametrize") for mark in marks) else ""
        lines = [f"@pytest.mark.{mark}" for mark in marks]
        if self.chance(0.2):
            lines.append(f"def {name}(self, play{value}): play(); assert lib.f{file}()")
            return [f"class Test{name[4:]}:", *("    " + line for line in lines)]
        return [*lines, f"def {name}(play{value}): play(); assert lib.f{file}()"]

    def module(self, file: int) -> str:
        lines = ["import lib, pytest"]
        for number in range(self.random.randint(3, 7)):
            lines += self.function(f"test_{file}{number}", file)
        # Which case a module's teardown falls to depends on the process.
        is_one_process = file not in self.broken_files and not self.sample.has_workers
        is_plain = self.rerunner == "none" and not self.has_dependencies
        if is_one_process and is_plain and not self.is_healthy and self.chance(0.5):
            lines.append("pytestmark = pytest.mark.usefixtures('leaky')")
        return "\n".join(lines) + "\n"

    def add_libraries(self) -> None:
        """The conftest or the test files import them, and a case of each file checks them."""
        sample = self.sample
        awkward = self.random.sample(sorted(AWKWARD), self.random.choice([0, 1, 2]))
        sample.libraries = {name: AWKWARD[name] for name in awkward}
        sample.libraries["heavy"] = BOMB + "cache = []\nMODE = os.environ.get('MODE')"
        imports = f"import {', '.join(sample.libraries)}, os\n"
        if self.chance(0.3):
            sample.files["t/conftest.py"] += "os.environ['MODE'] = 'set'\n"
        if self.chance(0.6):
            sample.files["t/conftest.py"] += imports
        for number, name in enumerate(name for name in sample.files if "/test_" in name):
            checks = [f"{one}.check()" for one in awkward] + ["heavy.MODE == os.getenv('MODE')"]
            deed = f"assert {' and '.join(checks)}"
            if not self.is_healthy and self.chance(0.15):
                deed += "; heavy.cache.append(heavy.bomb())"
            elif not self.is_healthy and self.rerunner == "none" and self.chance(0.5):
                marker = f"os.environ['PLAYED'] + '-{number}'"
                deed += f"; assert os.path.isdir({marker}) or os.mkdir({marker})"
            sample.files[name] += f"{imports}def test_{number}9(): {deed}\n"

    def write(self) -> Sample:
        sample = self.sample
        conftest = STAGE + SILENT_RERUN * (self.rerunner == "conftest")
        if self.chance(0.4):
            # `may_lose_dependency` counts on the cases as they are written.
            choices = REARRANGEMENTS[self.has_dependencies * 2 :]
            conftest += REARRANGE.format(self.random.choice(choices))
        sample.files = {
            "pytest.ini": "[pytest]\nmarkers = script",
            "lib/__init__.py": "def f0():\n    return 1\ndef f1():\n    return 1\n",
            "t/conftest.py": conftest,
        }
        for file in range(1 if sample.has_workers else self.random.choice([1, 2, 2])):
            sample.files[f"t/test_{file}.py"] = self.module(file)
        if sample.has_workers:
            sample.args += ["-p", "xdist", "-n1"]
        if self.has_timeouts:
            sample.args += ["-p", "timeout"]
        if self.has_dependencies:
            sample.args += ["-p", "dependency"]
        if self.chance(0.15):
            limit = self.random.choice([0, 50, 100])
            sample.args += ["-p", "pytest_cov", "--cov=lib", f"--cov-fail-under={limit}"]
            sample.has_coverage_limit = limit > 0
        self.add_libraries()
        return sample


def random_project(seed: int) -> Sample:
    return Author(seed).write()
