"""Each failure is new, known, flaky or unknown, judged against the base's runs."""

import json
import shutil

import pytest

from support.harness import COORD
from support.repository import Repository, failures_in, labels_in

MANIFEST = "suites: {unit: {pytest: tests, preload: none}}"


def cases(**bodies):
    return "import os, time\n" + "".join(f"def test_{n}(): {b}\n" for n, b in bodies.items())


def order_of(run):
    return [name for name, _ in sorted(run.shards.items(), key=lambda one: one[1].attempt.start)]


@pytest.fixture
def repo(project):
    files = {"tests/test_a.py": cases(a="pass"), "tests/test_z.py": cases(z="pass", y="pass")}
    return Repository(project, {"coord.yaml": MANIFEST, **files})


BREAK_A = {"tests/test_a.py": cases(a="assert 0, 'mine'")}
BREAK_Z = {"tests/test_z.py": cases(z="assert 0, 'theirs'", y="pass")}


def test_a_branchs_own_break_stays_new_and_never_teaches_its_base(repo):
    assert labels_in(repo.run()) == {}
    repo.git("checkout", "-qb", "pr")
    broke = repo.commit(BREAK_A)
    for _ in range(2):
        run = repo.run()
        expected = {"label": "new", "last_pass": repo.first, "first_fail": broke}
        assert (failures_in(run)["test_a"]["history"], run.exit_code) == (expected, 1)
        repo.commit()
    repo.git("checkout", "-q", "main")
    assert "flaky" not in repo.run().console.lower()
    assert {case["failures"] for case in repo.history()["cases"]} == {0}


def test_a_red_pull_request_tells_the_new_first_with_commits_and_owners(repo):
    repo.run()
    broke = repo.commit({**BREAK_Z, ".github/CODEOWNERS": "* @all\n/tests/test_z.py @zed\n"})
    repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit({"tests/test_z.py": cases(z="assert 0, 'theirs'", y="assert 0, 'mine'")})
    summary = repo.project.root.parent / "summary.md"
    repo.project.env.update(GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(summary))
    run = repo.run("--base", "main")

    assert labels_in(run) == {"test_y": "new", "test_z": "known"}
    old = failures_in(run)["test_z"]
    assert (old["history"]["first_fail"], old["owners"]) == (broke, ["@zed"])
    assert f"History   1 new failure, 1 known, against main at {broke[:10]}" in run.console
    annotations = [line for line in run.console.splitlines() if line.startswith("::error")]
    assert ["title=new" in line for line in annotations] == [True, False]
    for text in (run.console.partition("\nFailed\n")[2], summary.read_text()):
        assert text.index("mine") < text.index("theirs")
    (run.folder / "results.json").unlink()
    shutil.rmtree(repo.project.env["XDG_CACHE_HOME"])
    repo.project.call(COORD, "report")
    assert json.loads((run.folder / "results.json").read_text())["shards"] == run.results["shards"]


def test_the_same_case_with_another_cause_is_new(repo):
    repo.commit(BREAK_Z)
    assert labels_in(repo.run()) == {"test_z": "unknown"}
    repo.git("checkout", "-qb", "pr")
    repo.commit({"tests/test_z.py": cases(z="raise KeyError"), "tests/test_n.py": cases(n="1/0")})
    assert labels_in(repo.run()) == {"test_z": "new", "test_n": "new"}


def test_uncommitted_and_untracked_failures_teach_nothing(repo):
    repo.run()
    repo.project.write({"tests/test_n.py": cases(n="1/0")})
    repo.run()
    repo.project.write(BREAK_A)
    repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit()
    assert labels_in(repo.run()) == {"test_a": "new", "test_n": "new"}


def test_a_failure_that_the_base_may_have_mended_since_its_last_run_is_unknown(repo):
    repo.commit(BREAK_A)
    repo.run()
    repo.commit({"tests/test_a.py": cases(a="pass")})
    repo.git("checkout", "-qb", "pr")
    repo.commit(BREAK_A)
    assert labels_in(repo.run()) == {"test_a": "unknown"}


def test_a_case_that_has_passed_on_a_retry_is_flaky_with_that_cause_only(repo):
    flaky = cases(a="assert os.environ['COORD_ATTEMPT'] == os.environ['LUCKY'], 'race'")
    repo.commit(
        {"coord.yaml": MANIFEST.replace("none", "none, retry: 1"), "tests/test_a.py": flaky}
    )
    repo.project.env["LUCKY"] = "2"
    assert repo.run().exit_code == 0
    repo.git("checkout", "-qb", "pr")
    repo.commit()
    repo.project.env["LUCKY"] = "9"
    run = repo.run()
    assert (labels_in(run), run.exit_code) == ({"test_a": "flaky"}, 1)
    repo.commit(BREAK_A)
    assert labels_in(repo.run()) == {"test_a": "new"}
    (case,) = repo.history("*::test_a")["cases"]
    assert (case["flaky"], case["flaky_gpu_seconds"] > 0) == (1, True)


@pytest.mark.parametrize("pushes", [1, 2])
def test_a_shallow_clone_goes_by_parents_and_names(repo, pushes):
    project = repo.project
    history = ("--history", project.root.parent / "history.db")
    repo.run(*history)
    repo.commit(BREAK_Z)
    repo.run(*history)
    repo.git("checkout", "-qb", "pr")
    for _ in range(pushes):
        repo.commit(BREAK_A)
    repo.git("clone", "-q", "--depth=1", f"file://{project.root}", "../clone")
    project.root = project.root.parent / "clone"
    for _ in range(2):
        assert labels_in(repo.run(*history)) == {"test_a": "new", "test_z": "known"}


def test_a_pull_request_from_another_repositorys_main_is_not_the_base(repo):
    project = repo.project
    history = ("--history", project.root.parent / "history.db")
    repo.run(*history)
    repo.commit(BREAK_A)
    repo.git("clone", "-q", "--depth=1", f"file://{project.root}", "../clone")
    project.root = project.root.parent / "clone"
    project.env.update(GITHUB_BASE_REF="main", GITHUB_HEAD_REF="main")
    assert [labels_in(repo.run(*history)) for _ in range(2)] == [{"test_a": "new"}] * 2


def test_with_a_base_only_what_is_not_known_counts_towards_max_failures(repo):
    repo.commit(
        {"tests/test_a.py": cases(a="assert 0"), "tests/test_m.py": cases(m="time.sleep(1)")}
    )
    repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit({"tests/test_a.py": cases(a="assert 0") + "# edited\n"})
    spared = repo.run("--base", "main", "--max-failures", 1)
    assert (spared.counts, spared.exit_code) == ({"failed": 1, "passed": 3}, 1)
    assert "not_run" in repo.run("--changed-since", "main", "--max-failures", 1).counts
    repo.commit(BREAK_A)
    assert "not_run" in repo.run("--base", "main", "--max-failures", 1).counts


def test_the_offered_entries_excuse_the_known_failures(repo):
    suites = "suites: {unit: {pytest: tests}, 'cmd': {run: 'exit 3'}}"
    odd = cases(a="raise ValueError('a [\"b\"] \\\\ at 0x12')", b="os.abort()")
    repo.commit({"coord.yaml": suites, "tests/test_a.py": odd})
    repo.run()
    entries = [line for line in repo.run().console.splitlines() if line.startswith("  - {case:")]
    assert len(entries) == 3
    repo.commit(
        {"known.yaml": "\n".join(entries), "coord.yaml": f"known_failures: known.yaml\n{suites}"}
    )
    run = repo.run()
    assert (run.exit_code, set(labels_in(run).values())) == (0, {"known"})


@pytest.mark.parametrize("other", ["[1, 3]", "[1, 2, 3]"])
def test_an_offered_entry_does_not_excuse_a_failure_that_is_new(repo, other):
    repo.commit({"tests/test_a.py": cases(a="assert not [1, 2]")})
    repo.run()
    (entry,) = [line for line in repo.run().console.splitlines() if line.startswith("  - {case:")]
    repo.commit({"known.yaml": entry, "coord.yaml": f"known_failures: known.yaml\n{MANIFEST}"})
    assert repo.run().exit_code == 0
    repo.commit({"tests/test_a.py": cases(a=f"assert not {other}")})
    assert repo.run().exit_code == 1


def test_a_run_of_some_cases_teaches_only_those(repo):
    repo.commit({"tests/test_z.py": cases(z="assert 0", y="time.sleep(1)", x="pass")})
    implied = ("--pytest", "tests")

    def planned():
        plan = repo.project.call(COORD, "plan", *implied, "--simulate", "1x1", "--json")
        return json.loads(plan.stdout)["shards"]

    repo.run(*implied)
    before = planned()
    repo.run(*implied, "--", "-k", "test_x")
    assert planned() == before
    assert labels_in(repo.run(*implied, "--", "-k", "not test_y")) == {"test_z": "known"}
    assert {c["id"][-1]: c["runs"] for c in repo.history("*test_z.py")["cases"]} == {
        "x": 3,
        "y": 1,
        "z": 2,
    }


def test_the_order_puts_what_is_close_to_the_change_first_and_leaves_nothing_out(project):
    tests = {f"tests/test_{name}.py": cases(it="pass") for name in ("a", "cache", "edited")}
    tests["tests/test_a.py"] = cases(it="time.sleep(0.5)")
    tests["tests/test_user.py"] = "# uses the cache\n" + cases(it="pass")
    repo = Repository(project, {"coord.yaml": MANIFEST, "src/cache.py": "", **tests})
    repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit({"src/cache.py": "size = 1", "tests/test_edited.py": cases(other="pass")})
    order = order_of(repo.run("--base", "main"))
    assert ({*order[:2]}, order[2:]) == (
        {"unit/tests/test_edited.py", "unit/tests/test_cache.py"},
        ["unit/tests/test_user.py", "unit/tests/test_a.py"],
    )
    assert order_of(repo.run("--base", "main", "--order", "time"))[0] == "unit/tests/test_a.py"


def test_what_the_last_push_broke_goes_first(project):
    suites = "suites: {a: {run: 'true'}, b: {run: 'sleep 0.1; test ! -e $(echo bug | rev)'}}"
    repo = Repository(project, {"coord.yaml": suites})
    repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit({"gub": ""})
    assert [order_of(repo.run("--order", "failures"))[0] for _ in range(2)] == ["a", "b"]


def test_the_summary_names_a_shard_that_has_become_much_slower(project):
    repo = Repository(project, {"coord.yaml": "suites: {a: {run: 'true'}}"})
    assert "slower" not in repo.run().console
    project.write({"coord.yaml": "suites: {a: {run: sleep 2.6}}"})
    assert "a got slower, from" in repo.run().console


@pytest.mark.parametrize(
    ("flags", "words"), [(("--base", "mian"), "names no commit"), (("--order", "x"), "neither")]
)
def test_a_wrong_flag_is_refused(repo, flags, words):
    refused = repo.project.coord("run", *flags)
    assert (refused.exit_code, words in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("suite", "name", "old", "new"),
    [
        ("run: sh t.sh", "t.sh", "echo gemm is off; exit 1", "echo attention is off; exit 1"),
        (
            "pytest: test_t.py",
            "test_t.py",
            cases(t="\n a = 0\n assert a"),
            cases(t="\n b = 0\n assert b"),
        ),
    ],
)
def test_another_last_line_or_statement_is_another_cause(project, suite, name, old, new):
    repo = Repository(project, {"coord.yaml": f"suites: {{s: {{{suite}}}}}", name: old})
    repo.run()
    repo.git("checkout", "-qb", "pr")
    repo.commit({name: f"# moved\n{old}"})
    assert set(labels_in(repo.run()).values()) == {"known"}
    repo.commit({name: new})
    assert set(labels_in(repo.run()).values()) == {"new"}


def test_a_run_with_other_variables_does_not_speak_for_this_one(project):
    manifest = "vars: {mode: a}\nsuites: {s: {run: 'test ! -e ${{ vars.mode }}'}}"
    repo = Repository(project, {"coord.yaml": manifest, "b": ""})
    repo.run()
    repo.run("--var", "mode=b")
    repo.git("checkout", "-qb", "pr")
    repo.commit({"a": ""})
    assert labels_in(repo.run()) == {"s": "new"}


def test_an_untracked_conftest_teaches_nothing(repo):
    repo.run()
    repo.project.write({"tests/conftest.py": "def pytest_runtest_call(): raise KeyError"})
    repo.run()
    assert set(labels_in(repo.run()).values()) == {"new"}


def test_a_base_that_a_shallow_clone_lacks_is_found_by_its_hash(repo):
    project = repo.project
    history = ("--history", project.root.parent / "history.db")
    base = repo.commit(BREAK_Z)
    repo.run(*history)
    repo.git("checkout", "-qb", "pr")
    for _ in range(2):
        repo.commit(BREAK_A)
    repo.git("clone", "-q", "--depth=1", f"file://{project.root}", "../clone")
    project.root = project.root.parent / "clone"
    assert labels_in(repo.run(*history, "--base", base)) == {"test_a": "new", "test_z": "known"}
