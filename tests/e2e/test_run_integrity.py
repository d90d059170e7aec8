"""Neither a copy of the workspace nor a resume changes what is tested, or shows a secret."""

import json

from support.harness import COORD

FAILS = "def test_it():\n    assert False\n"
COMMIT = "git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm first"


def test_a_copy_has_the_tests_that_git_ignores_or_that_lie_behind_a_link(project, tmp_path):
    project.write({".gitignore": "gen", "tests/gen/test_made.py": FAILS, "tests/gen/junk": ""})
    (tmp_path / "common").mkdir()
    for name in ("common/test_shared.py", "test_one.py"):
        (tmp_path / name).write_text(FAILS)
    (project.root / "tests/common").symlink_to("../../common")
    (project.root / "tests/test_one.py").symlink_to("../../test_one.py")
    project.call("git", "init", "-q")
    manifest = """
        ship: tests/gne
        suites: {s: {pytest: tests}, lean: {run: "[ ! -e tests/gen/junk ]"}}
        """
    run = project.run(manifest, "--workspace", "ship")
    assert (run.counts, "tests/gne" in run.problems) == ({"failed": 3, "passed": 1}, True)


def test_resume_refuses_a_file_that_was_edited_since_the_start(project):
    project.write({"code": "1", "dirty": "1"})
    project.call("sh", "-ec", f"git init -q; {COMMIT}; echo 2 > dirty")
    project.run("suites: {s: {run: 'true'}}")
    project.call(COORD, "resume")
    project.write({"code": "2"})
    refused = project.coord("resume")
    assert (refused.exit_code, "began: code\n" in refused.stderr) == (2, True)
    project.call(COORD, "resume", "--allow-edits")


def test_a_secret_is_masked_when_it_is_escaped_wrapped_or_listed(project):
    project.env["TOKEN"] = "pä€😀-abcdefgh"
    project.write({"show.py": "import json, os; print(json.dumps(os.environ['TOKEN']))"})
    run = project.run(
        """
        secrets: TOKEN
        suites:
          escaped: {run: python3 show.py}
          wrapped: {run: 'printf "%16383s%s" x "$TOKEN"', launcher: per_rank}
          listed: {list: 'printf \'\'{"name": "%s"}\'\' "$TOKEN"', run: "true"}
        """
    )
    assert run["escaped"].attempt.output == '"***"\n'
    assert run["wrapped"].attempt.output.endswith("x\n[rank 0] ***\n")
    assert (run["listed"].outcome, "secret" in run["listed"].reason) == ("failed", True)


def test_a_listing_shows_shares_and_all(project):
    project.write({"coord.yaml": "suites: {a: {run: x, gpus: 0.25}, b: {run: x, gpus: all}}"})
    shards = json.loads(project.call(COORD, "list", "coord.yaml", "--json").stdout)["shards"]
    assert [shard["gpus"] for shard in shards] == [0.25, "all"]
