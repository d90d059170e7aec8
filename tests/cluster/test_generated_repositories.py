"""Labels against the truth, in repositories with branches, merges, rebases, bugs, fixes and flakes.

COORD_REPOSITORIES says how many are generated.
"""

import collections
import os
import random

from support.harness import Project
from support.repository import Repository, labels_in

TESTS = 12
RUNS_TO_LEARN = 20
# A test names its own module, and reaches another only through that one.
TEST = """
    . lib/module{n}.sh
    case " $FLAKES " in *" {n} "*) echo "TimeoutError: no answer"; exit 1;; esac
"""
MODULE = ". lib/inner{n}.sh\n"
# Few enough that a change often brings back the very error that the base had.
ERRORS = ["KeyError", "ValueError", "TypeError"]


class World:
    def __init__(self, project, seed):
        self.dice = random.Random(seed)
        self.flaky = self.dice.sample(range(TESTS), 2)
        self.tally = collections.Counter()
        self.branches = []
        self.number = 0
        files = {"coord.yaml": "suites: {s: {files: 'tests/*.sh', run: 'sh ${{ file }}'}}"}
        for n in range(TESTS):
            files[f"tests/t{n}.sh"] = TEST.format(n=n)
            files[f"lib/module{n}.sh"] = MODULE.format(n=n)
            files[f"lib/inner{n}.sh"] = ""
        self.repo = Repository(project, files)

    def bugs_at(self, commit):
        """The error that each broken test meets first."""
        found = self.repo.git("grep", "-e", "Error: bug", "-e", "inner0", commit, "--", "lib")
        rows = [line.split(":")[1:3] for line in found.splitlines() if "bug" in line]
        rows.sort(key=lambda row: "inner" in row[0])
        return {int("".join(filter(str.isdigit, file))): text for file, text in rows}

    def change(self):
        self.number += 1
        bugs, roll = self.bugs_at("HEAD"), self.dice.random()
        files = {f"notes/{self.number}": ""}
        if roll < 0.25:
            n, bug = self.dice.randrange(TESTS), f"echo {self.dice.choice(ERRORS)}: bug; exit 1\n"
            if self.dice.random() < 0.7:
                files = {f"lib/module{n}.sh": MODULE.format(n=n) + bug}
            else:
                files = {f"lib/inner{n}.sh": bug}
        elif roll < 0.45 and bugs:
            n = self.dice.choice(sorted(bugs))
            files = {f"lib/module{n}.sh": MODULE.format(n=n), f"lib/inner{n}.sh": ""}
        self.repo.commit(files)

    def run(self, base=None):
        flakes = [n for n in self.flaky if self.dice.random() < 0.2]
        self.repo.project.env["FLAKES"] = " ".join(map(str, flakes))
        labels = labels_in(self.repo.run())
        now, then = self.bugs_at("HEAD"), self.bugs_at(base) if base else {}
        for name, label in labels.items() if base else ():
            n = int("".join(filter(str.isdigit, name)))
            truth = "flaky" if n not in now else "known" if now[n] == then.get(n) else "new"
            self.tally[truth, label] += 1
            if label not in (truth, "unknown"):
                print(f"{name} is {truth} at {self.repo.git('rev-parse', 'HEAD')}, not {label}")

    def advance_main(self, last_run):
        """One push to main in ten gets no run."""
        git = self.repo.git
        git("checkout", "-q", "main")
        if self.branches and self.dice.random() < 0.4:
            branch = self.branches.pop(self.dice.randrange(len(self.branches)))
            git(
                "merge",
                "-q",
                "--no-edit",
                "-Xtheirs",
                self.dice.choice(["--ff", "--no-ff"]),
                branch,
            )
        else:
            self.change()
        if self.dice.random() < 0.1:
            return last_run
        self.run(last_run)
        return git("rev-parse", "HEAD")

    def advance_branch(self):
        git = self.repo.git
        if not self.branches or self.dice.random() < 0.4:
            self.branches.append(f"pr{self.number}")
            git("checkout", "-qB", self.branches[-1], "main")
        else:
            git("checkout", "-q", self.dice.choice(self.branches))
        if (roll := self.dice.random()) < 0.2:
            git("rebase", "-q", "-Xtheirs", "main")
        elif roll < 0.3:
            git("merge", "-q", "--no-edit", "-Xours", "main")
        self.change()
        self.run(git("merge-base", "main", "HEAD"))

    def live(self, steps):
        for _ in range(RUNS_TO_LEARN):
            self.change()
            self.run()
        last_run = self.repo.git("rev-parse", "HEAD")
        for _ in range(steps):
            if self.dice.random() < 0.35:
                last_run = self.advance_main(last_run)
            else:
                self.advance_branch()


def test_labels_are_right_and_no_new_bug_is_called_known(tmp_path):
    tally = collections.Counter()
    for seed in range(int(os.environ.get("COORD_REPOSITORIES", 2))):
        (tmp_path / str(seed)).mkdir()
        with Project(tmp_path / str(seed)) as project:
            world = World(project, seed)
            world.live(50)
            tally += world.tally
    unknown = sum(count for (_, label), count in tally.items() if label == "unknown")
    right = sum(count for (truth, label), count in tally.items() if truth == label)
    print(f"{tally.total()} labels, {right} right, {unknown} unknown: {dict(tally)}")
    assert tally["new", "known"] == 0
    assert right >= 0.99 * (tally.total() - unknown)
    assert unknown <= 0.05 * tally.total()
