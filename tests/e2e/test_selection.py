"""The flags that choose what runs."""

import json

import pytest

MANIFEST = """
    defaults: {run: "true"}
    suites:
      lint: {tags: [quick]}
      ops: {matrix: {dtype: [fp16, fp8]}, tags: [nightly]}
    """


@pytest.mark.parametrize(
    ("flags", "selected"),
    [
        (["--suite", "ops"], {"ops[dtype=fp16]", "ops[dtype=fp8]"}),
        (["--tag", "quick"], {"lint"}),
        (["--only", "ops[dtype=fp?]"], {"ops[dtype=fp8]"}),
        (["--tag", "nightly", "--only", "*16*"], {"ops[dtype=fp16]"}),
    ],
)
def test_filters_select_shards(project, flags, selected):
    run = project.run(MANIFEST, *flags)
    assert (run.exit_code, set(run.shards)) == (0, selected)


@pytest.mark.parametrize("flag", ["--suite", "--tag", "--only"])
def test_a_filter_that_matches_nothing_is_empty(project, flag):
    result = project.start_run(MANIFEST, flag, "nonesuch").wait()
    assert result.exit_code == 4
    assert "nonesuch" in result.stdout + result.stderr


def test_a_suite_with_items_is_not_dropped_by_an_only_that_is_its_name(project):
    project.write({"a.sh": "false"})
    manifest = "suites: {lint: {run: 'true'}, unit: {files: '*.sh', run: 'sh ${{ file }}'}}"
    run = project.run(manifest, "--only", "lint", "--only", "unit")
    assert (run.exit_code, '--only "unit"' in run.problems) == (4, True)


def test_failed_in_runs_only_what_failed_until_nothing_is_left(project):
    manifest = "suites: {good: {run: echo good >> ran}, bad: {run: test -e mended}}"
    assert project.run(manifest, out="out").exit_code == 1
    project.write({"mended": ""})

    second = project.run(manifest, "--failed-in", "out", out="out")
    assert (second.exit_code, second["bad"].outcome) == (0, "passed")

    third = project.run(manifest, "--failed-in", "out", out="out")
    assert (third.exit_code, set(third.outcomes.values())) == (0, {"skipped"})
    assert project.lines("ran") == ["good"]


def test_changed_since_skips_suites_whose_files_are_untouched(project):
    manifest = """
        defaults: {run: "true"}
        suites:
          kernels: {if_changed: ["csrc/**"]}
          docs: {if_changed: ["docs/**"]}
          always: {gpus: 0}
        """
    project.write({"csrc/a.cu": "old", "docs/a.md": "old", "coord.yaml": manifest})
    project.env.update(GIT_CONFIG_GLOBAL="/dev/null", GIT_CONFIG_SYSTEM="/dev/null")
    commit = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-am."]
    project.call("git", "init")
    project.call("git", "add", ".")
    project.call(*commit)
    project.write({"csrc/a.cu": "new"})
    project.call(*commit)

    run = project.run(manifest, "--changed-since", "HEAD~1")
    assert run.exit_code == 0
    assert run.outcomes == {"kernels": "passed", "docs": "skipped", "always": "passed"}
    stale = project.run(manifest.replace("docs/**", "moved/**"), "--changed-since", "HEAD~1")
    assert ("moved/**" in stale.problems, run.problems) == (True, "")
    outside = project.start_run(manifest.replace("docs/**", "../**"))
    assert outside.wait().exit_code == 2
    assert project.run(manifest).counts == {"passed": 3}
    assert project.start_run(manifest, "--changed-since", "no-such-ref").wait().exit_code == 2


def test_changed_since_looks_into_submodules(project):
    manifest = """
        defaults: {run: "true"}
        suites:
          kernels: {if_changed: ["lib/csrc/**"]}
          docs: {if_changed: ["lib/docs/**"]}
        """
    project.write({"lib/csrc/a.cu": "old", "lib/docs/a.md": "old", "coord.yaml": manifest})
    project.env.update(GIT_CONFIG_GLOBAL="/dev/null", GIT_CONFIG_SYSTEM="/dev/null")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]

    def commit(folder):
        project.call(*git, "-C", folder, "add", ".")
        project.call(*git, "-C", folder, "commit", "-m.")

    def outcomes_since(ref):
        return project.run(manifest, "--changed-since", ref).outcomes

    project.call(*git, "init")
    project.call(*git, "commit", "--allow-empty", "-m.")
    project.call(*git, "init", "lib")
    commit("lib")
    commit(".")
    project.call(*git, "config", "diff.ignoreSubmodules", "all")
    assert outcomes_since("HEAD") == {"kernels": "skipped", "docs": "skipped"}
    assert outcomes_since("HEAD~1") == {"kernels": "passed", "docs": "passed"}

    project.write({"lib/csrc/b.cu": "new"})
    assert outcomes_since("HEAD") == {"kernels": "passed", "docs": "skipped"}
    commit("lib")
    assert outcomes_since("HEAD") == {"kernels": "passed", "docs": "skipped"}


def test_every_repeat_must_pass(project):
    manifest = """
        suites:
          steady: {run: echo once >> ran}
          racy: {run: mkdir first || mkdir second}
        """
    run = project.run(manifest, "--repeat", 3)
    assert (run.exit_code, run.outcomes) == (1, {"steady": "passed", "racy": "failed"})
    assert len(project.lines("ran")) == len(run["steady"].attempts) == 3


def test_a_listing_shows_shares_and_all(project):
    project.write({"coord.yaml": "suites: {a: {run: x, gpus: 0.25}, b: {run: x, gpus: all}}"})
    shards = json.loads(project.coord("list", "coord.yaml", "--json").stdout)["shards"]
    assert [shard["gpus"] for shard in shards] == [0.25, "all"]
