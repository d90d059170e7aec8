"""Gates, the result files and their readers, and `coord coverage merge`."""

import html.parser
import json

import coverage
import pytest

from support.lcov import line_counts

ODD_NAME = 'lib/<b>é "x" & y.py'
BASE = {
    "lib/sign.py": "def sign(number):\n    return 1\n\ndef old():\n    return 0\n",
    "lib/moved.py": "def one():\n    return 1\n\ndef two():\n    return 2\n",
    "main.py": "import lib.sign\nlib.sign.sign(1)\n",
}
CHANGE = {
    "lib/sign.py": """
        def sign(number):
            # </table><script>alert(1)</script> \x1b[31m &amp;
            if number < 0:
                print("negative")
                return -1
            return 1

        def old():
            return 0
        """,
}
SUITES = "suites: {s: {run: python3 main.py, coverage: {source: lib, branch: true}}}\n"


def commit(project, files):
    project.write(files)
    project.call("git", "add", ".")
    project.call("git", "-c", "user.name=n", "-c", "user.email=e", "commit", "-qm", "message")


def branch_off(project):
    project.call("git", "init", "-qb", "main")
    main = BASE["main.py"] + f"import runpy\nrunpy.run_path({ODD_NAME!r})\n"
    commit(project, {**BASE, ODD_NAME: "x = 1\n", "main.py": main})
    project.call("git", "checkout", "-qb", "topic")
    project.call("git", "mv", "lib/moved.py", "lib/renamed.py")
    commit(project, CHANGE)


class Page(html.parser.HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


class TestAChange:
    @pytest.fixture(scope="class")
    def run(self, shared_project):
        branch_off(shared_project)
        rules = "coverage_gate: {min: 41.6%, min_diff: 34}\noutputs: {cobertura: ci/c.xml}"
        return shared_project.run(SUITES + rules, "--diff-base", "main")

    def test_the_gate_fails_and_lists_the_lines(self, run):
        assert (run.exit_code, run["s"].outcome) == (1, "passed")
        assert run.results["coverage"]["diff"] == {
            "base": "main",
            "lines": 3,
            "lines_hit": 1,
            "uncovered": {"lib/sign.py": [4, 5]},
        }
        assert "min_diff` is 34%" in run.problems
        assert "`coverage_gate.min`" not in run.problems
        assert "lib/sign.py: 4-5" in run.console

    def test_diff_cover_gives_the_same_figure(self, run, shared_project):
        flags = ["--compare-branch=main", "--json-report=ci/diff.json"]
        shared_project.call("diff-cover", "ci/c.xml", *flags)
        theirs = json.loads((shared_project.root / "ci/diff.json").read_text())
        ours = run.results["coverage"]["diff"]
        assert theirs["total_num_lines"] == ours["lines"]
        uncovered = {name: file["violation_lines"] for name, file in theirs["src_stats"].items()}
        assert uncovered == ours["uncovered"]

    def test_coverage_report_reads_the_data(self, run, shared_project):
        data = f"--data-file={run.folder}/coverage/coverage.py.db"
        report = shared_project.call("python3", "-m", "coverage", "report", data).stdout
        assert report.splitlines()[-1].split()[:4] == ["TOTAL", "12", "7", "2"]

    def test_genhtml_reads_the_lcov(self, run, shared_project):
        lcov = run.folder / "coverage/lcov.info"
        said = shared_project.call("genhtml", "--branch-coverage", "-o", "ci/html", lcov).stdout
        assert "(5 of 12 lines)" in said
        assert "(1 of 2 branches)" in said

    def test_the_pages_show_text_as_text_and_load_nothing(self, run):
        index = Page(run.folder / "coverage/index.html")
        links = [attributes["href"] for tag, attributes in index.tags if tag == "a"]
        odd, _, sign = (Page(run.folder / "coverage" / link) for link in links)
        assert ODD_NAME in index.text
        assert ODD_NAME in odd.text
        assert "# </table><script>alert(1)</script>  &amp;" in sign.text
        assert not any(tag in ("script", "link", "img") for tag, _ in sign.tags)
        rows = [attributes["class"] for tag, attributes in sign.tags if tag == "tr"]
        assert rows[:6] == ["hit", " changed", "part changed", *["miss changed"] * 2, "hit"]


def test_the_total_gate_fails_unless_it_is_turned_off(project):
    project.write(BASE)
    manifest = SUITES + "coverage_gate: {min: 38, min_diff: 100}"
    run = project.run(manifest)
    assert run.exit_code == 1
    assert "37.5% of lines (3 of 8)" in run.problems
    assert "not judged without --diff-base" in run.problems
    assert project.run(manifest, "--no-coverage-gate").exit_code == 0


def test_a_gate_cannot_pass_without_coverage(project):
    assert project.run("{coverage_gate: {min: 1}, suites: {s: {run: 'true'}}}").exit_code == 3
    assert project.coord("list", "coord.yaml").exit_code == 0


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("{coverage_gate: {min: 101}, suites: {s: {run: x}}}", "not a percentage"),
        ("suites: {s: {run: x, coverage: [gcov, llvm]}}", "both gcov and llvm"),
        ("suites: {s: {run: x, coverage: {tool: gcov, config: x}}}", "only for python"),
        ("suites: {s: {run: x, coverage: {exclude: x}}}", "only for gcov and llvm"),
    ],
)
def test_mistakes_in_the_manifest_are_refused(project, manifest, words):
    project.write({"coord.yaml": manifest})
    check = project.coord("check", "coord.yaml")
    assert check.exit_code == 2
    assert words in check.stderr


@pytest.mark.parametrize("base", ["main", "origin/main"])
def test_a_shallow_clone_is_told_what_to_fetch(project, base):
    branch_off(project)
    project.call("git", "clone", "-q", "--depth=1", f"file://{project.root}", "clone")
    project.root /= "clone"
    refused = project.start_run("suites: {s: {run: 'true'}}", "--diff-base", base).wait()
    assert refused.exit_code == 2
    project.call("sh", "-c", refused.stderr.partition("hint: ")[2])
    assert project.run("suites: {s: {run: 'true'}}", "--diff-base", base).exit_code == 0


def test_merge_names_a_truncated_file_and_merges_the_rest(project):
    record = "SF:{}/a.c\nDA:1,2\nDA:{},0\nend_of_record\n"
    project.write(
        {"1": record.format("/ci", 2), "2": record.format("/gpu", 3), "cut": "SF:b.c\nDA:1,1"}
    )
    maps = ["--map", "/ci=", "--map", "/gpu/="]
    merge = project.coord("coverage", "merge", "1", "cut", "absent", "2", "--out", "all", *maps)
    assert merge.exit_code == 3
    assert "cut is left out: it is cut short" in merge.stderr
    assert "absent" in merge.stderr
    assert line_counts((project.root / "all").read_text()) == {"a.c": {1: 4, 2: 0, 3: 0}}


def test_merge_passes_over_the_journal_of_a_data_file_only(project):
    coverage.CoverageData(str(project.root / "data")).add_lines({"/a.py": [1]})
    project.write({"data-journal": "\0" * 512, "text": "", "text-journal": "SF:b.c\nDA:1,1"})
    merge = project.coord("coverage", "merge", "data", "data-journal", "--out", "all")
    assert (merge.exit_code, "1 SQLite journal" in merge.stderr) == (0, True)
    assert project.coord("coverage", "merge", "data", "text-journal", "--out", "all").exit_code == 3


def test_merge_gives_what_coverage_combine_gives(project):
    for number in (1, 2):
        data = coverage.CoverageData(str(project.root / f"data{number}"))
        data.set_context(f"test {number}")
        data.add_arcs({"/a.py": [(-1, 1), (1, number + 1)], f"/{number}.py": [(5, -4)]})
        data.touch_files(["/idle.py"])
    (project.root / "cut").write_bytes((project.root / "data1").read_bytes()[:-100])
    merge = project.coord("coverage", "merge", "data1", "data2", "cut", "--out", "ours")
    assert (merge.exit_code, "cut is left out: it is cut short" in merge.stderr) == (3, True)
    combine = ["python3", "-m", "coverage", "combine", "--keep", "--data-file=theirs"]
    project.call(*combine, "data1", "data2")

    def contents(name):
        data = coverage.CoverageData(str(project.root / name))
        data.read()
        return {
            file: (
                sorted(data.arcs(file)),
                {line: sorted(names) for line, names in data.contexts_by_lineno(file).items()},
            )
            for file in data.measured_files()
        }

    assert contents("ours") == contents("theirs")
    project.write({"lcov": "SF:a\nend_of_record\n"})
    assert project.coord("coverage", "merge", "data1", "lcov", "--out", "mixed").exit_code == 2


def test_no_change_slips_past_the_diff_in_silence(project):
    project.write({"lib/__init__.py": "", "lib/a.py": "A = 1\n", ".gitattributes": "*.py -diff"})
    commit = "git -c user.name=t -c user.email=t@example.invalid commit -qm first"
    project.call("sh", "-ec", f"git init -q; git add .; {commit}")
    project.write({"lib/a.py": "A = 2\n", "lib/loose/new.py": "B = 1\n"})
    project.call("git", "add", ".")
    suite = "{run: python3 -c 'import lib', coverage: {source: [lib]}}"
    run = project.run(f"suites: {{s: {suite}}}", "--diff-base", "HEAD")
    assert run.results["coverage"]["diff"]["uncovered"] == {"lib/a.py": [1]}
    assert "lib/loose/new.py" in run.problems
