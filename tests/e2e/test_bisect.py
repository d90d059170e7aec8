"""`coord bisect` finds the commit, in copies of its own."""

import json
import signal

import pytest

from support.harness import COORD, wait_until
from support.repository import Repository

SHELL = "suites: {t: {run: sh check.sh}}"


def bisect(repo, *arguments):
    process = repo.project.coord("bisect", ".coord/last", *arguments, "--json")
    assert process.exit_code == 0, process.stderr
    return json.loads(process.stdout)


def commits(repo, count, changes):
    return [repo.commit(changes.get(n, {"notes": str(n)})) for n in range(count)]


def test_it_builds_each_commit_passes_over_broken_builds_and_leaves_the_work_tree_alone(project):
    manifest = """
        setup: mkdir -p out
        suites:
          build: {gpus: 0, run: c++ sum.cpp -o out/sum}
          unit: {needs: build, run: out/sum}
    """
    source = "int main() { return 2 %s 2 != 4; }".__mod__
    repo = Repository(
        project, {"coord.yaml": manifest, "sum.cpp": source("+"), ".gitignore": "out"}
    )
    repo.run()
    made = commits(
        repo, 8, {n: {"sum.cpp": source(s)} for n, s in {2: "@", 4: "*", 6: "-"}.items()}
    )
    repo.run()
    project.write({"sum.cpp": "an edit", "untracked": ""})

    def snapshot():
        files = (f for f in project.root.rglob("*") if f.is_file())
        return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}

    before = snapshot()
    found = bisect(repo, "unit")
    assert (found["commit"], found["confidence"] > 0.99) == (made[6], True)
    assert snapshot() == before


@pytest.mark.parametrize("needs_the_other_case", [False, True])
def test_it_finds_a_case_of_a_run_without_a_manifest(project, needs_the_other_case):
    test = "import lib\ndef test_first(): lib.used = 1\ndef test_it(): assert lib.ok()\n"
    test += "def test_red(): assert 0\n"
    repo = Repository(project, {"test_a.py": test, "lib.py": "used = 0\nok = lambda: 1"})
    bug = "used = 0\nok = lambda: " + ("not used" if needs_the_other_case else "0")
    made = commits(repo, 2, {0: {"lib.py": bug}})
    repo.run("--pytest", "test_a.py")
    assert bisect(repo, "test_a.py::test_it", "--good", repo.first)["commit"] == made[0]


@pytest.mark.parametrize("bound", ["", ", min: 90"])
def test_it_finds_a_drop_of_a_noisy_metric(project, bound):
    manifest = "suites: {t: {run: sh check.sh, metrics: {speed: {regex: 'speed (\\d+)'%s}}}}"
    check = "echo speed $(( %d + $$ %% 5 ))".__mod__
    repo = Repository(project, {"coord.yaml": manifest % bound, "check.sh": check(98)})
    made = commits(repo, 12, {7: {"check.sh": check(78)}})
    repo.run()
    assert bisect(repo, "t", "--good", repo.first)["commit"] == made[7]


def test_it_weighs_a_flaky_test_and_checks_out_submodules(project):
    counter = project.root.parent / "counter"
    check = f"echo >> {counter}; [ $(( $(wc -l < {counter}) % 5 )) != 0 ] && [ ! -e inner/bug ]"
    repo = Repository(project, {"coord.yaml": SHELL, "check.sh": check})
    repo.git("init", "-q", "inner")

    def commit_inner(name):
        project.write({f"inner/{name}": ""})
        repo.git("-C", "inner", "add", ".")
        repo.git("-C", "inner", "commit", "-qm", name)
        repo.git("update-index", "--add", "inner")
        return repo.commit()

    commit_inner("fine")
    commits(repo, 5, {})
    culprit = commit_inner("bug")
    commits(repo, 5, {})
    repo.run()
    assert bisect(repo, "t", "--good", repo.first)["commit"] == culprit


@pytest.mark.parametrize(
    ("committed", "edited", "words"),
    [("false", "false", "the good commit failed"), ("true", "false", "the bad commit passed")],
)
def test_it_says_which_end_is_not_as_it_should_be(project, committed, edited, words):
    repo = Repository(project, {"coord.yaml": SHELL, "check.sh": committed})
    repo.commit()
    project.write({"check.sh": edited})
    repo.run()
    refused = project.coord("bisect", "t", "--good", repo.first)
    assert (refused.exit_code, words in refused.stderr) == (3, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["t"], "--good REF"),
        (["t", "--good", "nowhere"], "no commit"),
        (["t", "--good", "HEAD"], "the bad commit are the same"),
        (["other", "--good", "HEAD"], "no shard"),
        (["t", "--metric", "speed"], "no metric"),
    ],
)
def test_wrong_arguments_are_refused(project, arguments, words):
    Repository(project, {"coord.yaml": SHELL, "check.sh": "false"}).run()
    refused = project.coord("bisect", *arguments)
    assert (refused.exit_code, words in refused.stderr) == (2, True)


def test_a_manifest_whose_root_is_the_work_tree_itself_is_refused(project):
    repo = Repository(
        project, {"coord.yaml": f"root: {project.root}\n{SHELL}", "check.sh": "false"}
    )
    repo.commit()
    repo.run()
    assert "relative `root`" in project.coord("bisect", "t", "--good", repo.first).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_bisect_leaves_nothing_running(project, number):
    mark, scratch = project.root.parent / "began", project.root.parent / "tmp"
    scratch.mkdir()
    check = f'[ "$PWD" = {project.root} ] && exit 1; echo "$PWD" > {mark}; sleep 600'
    repo = Repository(project, {"coord.yaml": SHELL, "check.sh": check})
    repo.commit()
    repo.run()
    project.env["TMPDIR"] = str(scratch)
    process = project.start(COORD, "bisect", "t", "--good", repo.first)
    process.wait_until(lambda: mark.exists() and mark.read_text(), "a test runs")
    process.send(number)
    wait_until(lambda: not process.family(), "all of its processes have gone")
    if number != signal.SIGKILL:
        assert process.wait().exit_code == 128 + number
        assert not (scratch / mark.read_text().strip()).exists()


def test_where_a_case_was_red_already_it_finds_the_commit_of_the_new_cause(project):
    manifest = "vars: {src: .}\nsuites: {t: {run: 'sh ${{ vars.src }}/check.sh'}}"
    repo = Repository(project, {"coord.yaml": manifest, "check.sh": "true"})
    for check in ("true", "echo error: old; false", "echo error: new; false"):
        made = commits(repo, 3, {1: {"check.sh": check}})
        repo.run("--var", f"src={project.root}")
    assert bisect(repo, "t")["commit"] == made[1]


def test_a_commit_beside_one_whose_setup_fails_is_only_a_suspect(project):
    files = {"coord.yaml": f"setup: sh build.sh\n{SHELL}", "build.sh": "true", "check.sh": "true"}
    repo = Repository(project, files)
    repo.run()
    made = [repo.commit({"build.sh": "false"}), repo.commit({**files, "check.sh": "false"})]
    repo.run()
    search = project.coord("bisect", "--json")
    assert (search.exit_code, json.loads(search.stdout)["suspects"]) == (3, made)
    assert ": `setup` failed\n" in search.stderr
