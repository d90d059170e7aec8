"""A sanitizer's report is pointed out, or fails its test, though the program exits with 0."""

import pytest

from support.harness import Project

SOURCES = {
    "undefined": "int main(int n, char** v) { volatile int i = 2147483647; i += n; return 0; }",
    "address": "#include <stdlib.h>\nint main() { char* p = malloc(1); free(p); return *p; }",
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("sanitized")) as project:
        for name, source in SOURCES.items():
            project.write({f"{name}.c": source})
            project.call("gcc", f"-fsanitize={name}", f"{name}.c", "-o", name)
        return project.root


def test_the_key_says_what_a_report_does(project, programs):
    overflow = programs / "undefined"
    run = project.run(
        f"""
        suites:
          warn: {{run: {overflow}}}
          fail: {{run: {overflow}, sanitizers: fail}}
          ignore: {{run: {overflow}, sanitizers: ignore}}
          hooks: {{run: "true", before: {overflow}, after: {overflow}, sanitizers: fail}}
          child: {{run: "{programs}/address || true", sanitizers: fail}}
          ranks:
            run: test $RANK = 0 || {overflow}
            launcher: per_rank
            gpus: 2
            sanitizers: fail
        """
    )
    assert {name for name, outcome in run.outcomes.items() if outcome != "passed"} == {
        "fail",
        "child",
        "ranks",
    }
    assert [name for name, shard in run.shards.items() if shard.attempt.warnings] == ["warn"]
    assert "runtime error: signed integer overflow" in run.problems
    assert "runtime error: signed integer overflow" in run["fail"].reason
    assert "AddressSanitizer: heap-use-after-free" in run["child"].reason
    assert "rank 1" in run["ranks"].reason


def test_no_known_failure_excuses_a_report(project, programs):
    project.write(
        {
            "test_a.py": f"""
                import os
                def test_overflows(): os.system("{programs}/undefined")
                def test_known(): assert False
                """,
            "known.yaml": "- {case: '*::test_known', reason: a bug}",
        }
    )
    manifest = "known_failures: known.yaml\nsuites: {s: {pytest: ., args: [--capture=sys], %s}}"
    warned = project.run(manifest % "sanitizers: warn")
    assert (warned.exit_code, "runtime error" in warned.problems) == (0, True)
    assert project.run(manifest % "sanitizers: fail").exit_code == 1
