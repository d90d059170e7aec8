"""--changed-since runs a suite whose own tests or keys have changed, whatever `if_changed` says."""

import json
import signal

import pytest

from support.harness import COORD

TEST = "def test(): pass\n"
FILES = {
    ".gitignore": "/build\n",
    "src/a.py": "",
    "tests/unit/test_a.py": TEST,
    "tests/unit/slow/test_slow.py": TEST,
    "tests/gpu/test_b.py": TEST,
    "scripts/a.sh": "",
    "items.jsonl": '{"name": "checks/one.sh"}\n',
    "checks/one.sh": "",
    "native/sum_test.cc": "",
    "coord.yaml": """
        include: [shared.yaml, team/more.yaml]
        vars: {size: small}
        setup: sh ci/setup.sh
        x-long: &long {timeout: 1h}
        suites:
          unit: {pytest: ./tests/unit/, exclude: tests/unit/slow, env: {SIZE: "${{ vars.size }}"}}
          gpu: {<<: *long, pytest: "tests/g*/test_*.py"}
          files: {files: scripts/*.sh, run: "python3 tools/driver.py ${{ file }}"}
          listed: {list: cat items.jsonl, run: "sh ${{ name }}"}
          native: {gtest: build/*_test}
          module: {run: "python3 -m bench.speed > log", cwd: sub}
          parts: {matrix: {part: [a, b]}, run: "pytest parts/${{ matrix.part }}"}
        """,
    "shared.yaml": "defaults: {if_changed: src, gpus: 1}\n",
    "team/more.yaml": "defaults: {retry: 1}\nsuites:\n  team: {run: ./team/check}\n",
    "ci/setup.sh": "",
    "sub/keep": "",
    "parts/a/test_c.py": TEST,
    "parts/b/test_c.py": TEST,
}
PARTS = {"parts[part=a]", "parts[part=b]"}
ALL = {"unit", "gpu", "files", "listed", "native", "module", "team"} | PARTS


def commit(project, files, folder="."):
    project.write(files)
    project.env.update(GIT_CONFIG_GLOBAL="/dev/null", GIT_CONFIG_SYSTEM="/dev/null")
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm."]):
        project.call(*git, *words)


def replace(project, name, old, new):
    file = project.root / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def selected(project, *arguments):
    """The matrix entries that would run."""
    flags = ["--simulate", "1x2", "--changed-since", "HEAD", "--json"]
    shards = json.loads(project.call(COORD, "list", *arguments, *flags).stdout)["shards"]
    return {shard["id"].split("/")[0] for shard in shards if not shard.get("skip")}


@pytest.fixture
def repository(project):
    project.write({"build/sum_test": "#!/bin/sh\n"})
    (project.root / "build/sum_test").chmod(0o755)
    commit(project, FILES)
    return project


@pytest.mark.parametrize(
    ("file", "suites"),
    [
        ("README.md", set()),
        ("log", set()),
        ("tests/unit/slow/test_slow.py", set()),
        ("tests/unit/test_a.py", {"unit"}),
        ("tests/unit/data/golden.json", {"unit"}),
        ("tests/gpu/test_new.py", {"gpu"}),
        ("tests/gpu/conftest.py", {"gpu"}),
        ("tests/helpers.py", {"unit", "gpu"}),
        ("conftest.py", {"unit", "gpu"} | PARTS),
        ("pytest.ini", {"unit", "gpu"} | PARTS),
        ("scripts/a.sh", {"files"}),
        ("scripts/a.sh.golden", {"files"}),
        ("tools/driver.py", {"files"}),
        ("items.jsonl", {"listed"}),
        ("checks/one.sh", {"listed"}),
        ("native/sum_test.cc", {"native"}),
        ("sub/bench/speed.py", {"module"}),
        ("parts/b/test_c.py", {"parts[part=b]"}),
        ("team/check", {"team"}),
        ("ci/setup.sh", ALL),
    ],
)
def test_a_file_runs_the_suites_that_own_it(repository, file, suites):
    path = repository.root / file
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as stream:
        stream.write("\n")
    assert selected(repository) == suites


@pytest.mark.parametrize(
    ("file", "old", "new", "suites"),
    [
        ("coord.yaml", "suites:", "# Only a comment.\nsuites:", set()),
        ("coord.yaml", "cwd: sub", "cwd: sub, gpus: 2", {"module"}),
        ("coord.yaml", "suites:", "suites:\n  new: {run: 'true'}", {"new"}),
        ("coord.yaml", "size: small", "size: large", {"unit"}),
        ("coord.yaml", "timeout: 1h", "timeout: 2h", {"gpu"}),
        ("coord.yaml", "[a, b]", "[b, c]", {"parts[part=b]", "parts[part=c]"}),
        ("coord.yaml", "sh ci/setup.sh", "bash ci/setup.sh", ALL),
        ("team/more.yaml", "retry: 1", "retry: 2", {"team"}),
        ("shared.yaml", "gpus: 1", "gpus: 2", ALL),
    ],
)
def test_a_key_runs_the_suites_for_which_it_holds(repository, file, old, new, suites):
    replace(repository, file, old, new)
    assert selected(repository) == suites


def test_a_manifest_that_was_missing_or_broken_runs_everything(repository):
    (repository.root / "other.yaml").write_bytes((repository.root / "coord.yaml").read_bytes())
    assert selected(repository, "other.yaml") == ALL
    commit(repository, {"shared.yaml": "defaults: ["})
    repository.write({"shared.yaml": FILES["shared.yaml"]})
    assert selected(repository) == ALL


def test_manifests_above_the_root_and_in_submodules_are_compared_too(project):
    suite = "  %s: {run: 'true', if_changed: src}\n"
    commit(project, {"code/lib/more.yaml": "suites:\n" + suite % "c" + suite % "d"}, "code/lib")
    top = "root: code\ninclude: lib/more.yaml\nsuites:\n" + suite % "a" + suite % "b"
    commit(project, {"coord.yaml": top, "code/src/a": ""})
    replace(project, "coord.yaml", "a: {", "a: {gpus: 0, ")
    replace(project, "code/lib/more.yaml", "c: {", "c: {gpus: 0, ")
    assert selected(project) == {"a", "c"}


def test_a_target_that_is_the_root_or_a_link_owns_only_tests(project):
    (project.root / "link").symlink_to("real")
    manifest = "defaults: {if_changed: src}\nsuites: {all: {pytest: .}, linked: {pytest: link}}"
    commit(project, {"coord.yaml": manifest, "real/test_a.py": TEST, "src/a": ""})
    project.write({"README.md": ""})
    assert selected(project) == set()
    project.write({"real/test_a.py": TEST + "\n"})
    assert selected(project) == {"all", "linked"}


def test_a_new_failing_test_makes_the_run_red(project):
    manifest = "suites: {unit: {pytest: tests, if_changed: [src]}}"
    commit(project, {"coord.yaml": manifest, "src/a.py": "", "tests/test_a.py": TEST})
    commit(project, {"tests/test_a.py": TEST + "def test_new(): assert 0\n"})
    run = project.run(manifest, "--changed-since", "HEAD~1")
    assert (run.exit_code, run.counts) == (1, {"passed": 1, "failed": 1})


def test_a_resumed_run_takes_the_same_suites(project):
    manifest = """
        defaults: {if_changed: src}
        suites:
          slow: {run: "[ -e go ] || { touch started; sleep 600; }", if_changed: "*.yaml"}
          edited: {pytest: tests, needs: slow}
          untouched: {pytest: tests}
        """
    commit(project, {"coord.yaml": manifest, "src/a.py": "", "tests/test_a.py": TEST})
    manifest = manifest.replace("needs: slow", "needs: slow, timeout: 1h")
    process = project.start_run(manifest, "--changed-since", "HEAD")
    process.wait_until(lambda: project.has("started"), "the slow shard runs")
    process.send(signal.SIGINT)
    process.wait()
    project.write({"go": ""})
    run = project.finish(project.start(COORD, "resume"))
    expected = {"slow": "passed", "edited/tests/test_a.py": "passed", "untouched": "skipped"}
    assert (run.exit_code, run.outcomes) == (0, expected)


@pytest.mark.parametrize(
    ("suite", "file"),
    [
        ("pytest: linked", "common/test_real.py"),
        ("run: python3 -m unittest discover", "test_top.py"),
        ("run: sh $FOLDER/t.sh, env: {FOLDER: ci}", "ci/t.sh"),
    ],
)
def test_a_test_that_is_reached_indirectly_counts(project, suite, file):
    (project.root / "linked").mkdir()
    (project.root / "linked/test_link.py").symlink_to("../common/test_real.py")
    manifest = f"suites: {{s: {{{suite}, if_changed: src}}}}"
    commit(project, {"coord.yaml": manifest, "src/a": "", "common/test_real.py": TEST, file: TEST})
    assert selected(project) == set()
    project.write({file: TEST + "# edited\n"})
    assert selected(project) == {"s"}
