"""`optional`, --skip-tag, `node_locks`, and ! in `if_changed`."""

import itertools

import pytest

MANIFEST = """
    suites:
      unit: {run: 'true'}
      slow: {run: 'true', tags: [slow]}
      build: {run: 'true', optional: true}
      soak: {run: 'true', optional: true, tags: [nightly], needs: build}
"""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], {"unit", "slow"}),
        (["--suite", "build"], {"build"}),
        (["--tag", "nightly"], {"soak", "build"}),
        (["--tag", "slow"], {"slow"}),
        (["--skip-tag", "slow"], {"unit"}),
    ],
)
def test_which_suites_run(project, flags, expected):
    run = project.run(MANIFEST, *flags)
    assert (run.exit_code, set(run.shards)) == (0, expected)


@pytest.mark.parametrize(
    ("keys", "flags"), [("optional: true", []), ("tags: t", ["--skip-tag", "t"])]
)
@pytest.mark.parametrize("kind", ["run: 'true'", "pytest: ."])
def test_a_run_that_leaves_out_everything_is_empty(project, kind, keys, flags):
    assert project.run(f"suites: {{s: {{{kind}, {keys}}}}}", *flags).exit_code == 4


def test_each_node_has_a_lock_of_its_own(project):
    manifest = """
        suites:
          s:
            matrix: {n: [1, 2, 3, 4]}
            node_locks: port-80
            run: touch $COORD_NODE; until [ -e sim1 -a -e sim2 ]; do sleep 0.05; done
    """
    run = project.run(manifest, simulate="2x4")
    assert run.exit_code == 0
    for one, other in itertools.combinations(run.attempts, 2):
        assert one.gpus.keys() != other.gpus.keys() or not one.overlaps(other)


@pytest.mark.parametrize(
    "globs", ["[src, '!**/*.md']", "['!**/*.md']", "[src, '!src/a*', '*/*.c']"]
)
@pytest.mark.parametrize(("edited", "outcome"), [("src/a.md", "skipped"), ("src/a.c", "passed")])
def test_if_changed_can_leave_files_out(project, globs, edited, outcome):
    manifest = f"suites: {{s: {{run: 'true', if_changed: {globs}}}}}"
    project.write({"coord.yaml": manifest, "src/a.md": "", "src/a.c": ""})
    for words in (["init"], ["add", "."], ["commit", "-m", "base"]):
        project.call("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words)
    project.write({edited: "more"})
    run = project.run(manifest, "--changed-since", "HEAD")
    assert (run["s"].outcome, run.problems) == (outcome, "")
