"""A run that is cut at any line of its journal resumes to the result of the whole run."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from support.harness import BUILD, COORD

BAD_GPU = "sim2:1"
# The scripts take all that they know of the past from the journal, so a cut rewinds them too.
MANIFEST = """
    coverage_gate: {min: 70}
    defaults:
      before: '[ "$COORD_NODE:$CUDA_VISIBLE_DEVICES" != sim2:1 ] || exit 7'
    suites:
      listed:
        list: 'for n in 1 2 3 4 5 6; do echo "{\\"name\\": \\"n$n\\"}"; done'
        run: |
          until [ "$(grep -c '"attempt_ended".*code 7' "$RUN/journal.jsonl")" -ge 3 ]; do
            sleep 0.1
          done
        before: |
          [ "$COORD_NODE:$CUDA_VISIBLE_DEVICES" != sim2:1 ] || [[ $COORD_SHARD != */* ]] || exit 7
      retried:
        needs: listed
        retry: 1
        run: grep -q '"attempt_ended".*code 9' "$RUN/journal.jsonl" || exit 9
      split: {needs: listed, gtest: binary, split: 2}
      wide: {needs: listed, launcher: per_rank, nodes: 2, run: "true"}
      measured: {needs: listed, run: python3 measured.py, coverage: python}
      red: {needs: listed, run: exit 1}
"""
MEASURED = """
    import sys
    if len(sys.argv) > 1:
        print("never")
    print("always")
"""


def summary(run):
    return {
        "exit code": run.exit_code,
        "verdicts": run.outcomes,
        "cases": {name: shard.cases for name, shard in run.shards.items()},
        "quarantined": list(run.quarantined),
        "coverage": run.results["coverage"],
        "lcov": (run.folder / "coverage/lcov.info").read_text(),
        "output": run["measured"].attempts[-1].output,
        "problems": run.problems,
    }


def test_every_line_of_the_journal_is_a_place_to_resume_from(project):
    project.write({"coord.yaml": MANIFEST, "measured.py": MEASURED})
    shutil.copy(BUILD / "fixtures/gtest_kinds", project.root / "binary")

    def coord(name, *arguments):
        folder = project.root.parent / name
        env = [f"RUN={folder}", f"XDG_CACHE_HOME={folder}-cache"]
        return project.finish(project.start("env", *env, COORD, *arguments, folder), folder)

    whole = coord("whole", "run", "--simulate", "2x2", "--out")
    expected = summary(whole)
    assert expected["quarantined"] == [BAD_GPU]
    assert {name: one for name, one in whole.outcomes.items() if one != "passed"} == {
        "retried": "flaky",
        "red": "failed",
    }
    assert (len(whole["split/binary"].attempts), expected["coverage"]["complete"]) == (2, True)
    lines = (whole.folder / "journal.jsonl").read_text().splitlines(keepends=True)

    def resume_after(count):
        # The folder keeps the files of the attempts that the cut takes out of the journal.
        folder = shutil.copytree(whole.folder, project.root.parent / f"cut-{count}")
        (folder / "journal.jsonl").write_text("".join(lines[:count]))
        return summary(coord(folder.name, "resume"))

    # Most of a resumed run is its wait for the tests that it takes to be dying.
    with ThreadPoolExecutor(6) as pool:
        resumed = list(pool.map(resume_after, range(1, len(lines) + 1)))
    for line, result in zip(lines, resumed, strict=True):
        assert result == expected, f"resumed after {line}"
