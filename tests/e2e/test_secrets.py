"""A secret never comes out, and masking never changes what runs."""

import json
import shutil
import signal

import pytest

from support.harness import BUILD, COORD
from support.leaks import leaks

KEY = "sk-" + "x".join(map(str, range(1000, 1034)))
WORD = "postgres"
NAMED = "tests/test_***(DB).py"
# Notes each case that runs.
CONFTEST = """
    import pytest

    @pytest.fixture(autouse=True)
    def note(request):
        with open("ran", "a") as file:
            print(request.node.name, file=file)
"""


@pytest.fixture(autouse=True)
def _secrets(project):
    project.env |= {"KEY": KEY, "DB": WORD, "OTHER": "hunter22", "PYTHONDONTWRITEBYTECODE": "1"}


def with_secrets(manifest):
    return "secrets: [KEY, DB, OTHER]\n" + "\n".join(manifest.split("\n    "))


def run_clean(project, manifest, *flags):
    return finish_clean(
        project, project.start_run(with_secrets(manifest), "--history", "history.db", *flags)
    )


def finish_clean(project, process):
    run = project.finish(process)
    secrets = {name: project.env[name] for name in ("KEY", "DB", "OTHER")}
    console = process.stdout + process.stderr
    assert leaks(secrets, console, run.folder, project.root / "history.db") == []
    return run


def test_what_coord_shortens_shows_no_part_of_a_secret(project):
    project.write(
        {
            "test_a.py": """
                import os, pytest

                @pytest.mark.parametrize("before", [100, 222])
                def test_a(before):
                    raise RuntimeError("." * before + os.environ["KEY"] + "." * 500)
            """
        }
    )
    run = run_clean(
        project,
        """
    suites:
      hang: {run: "sh -c 'sleep 600; :' --api-key $KEY $KEY", timeout: 1s}
      unit: {pytest: test_a.py}
      metric: {run: "echo v=$KEY$KEY$KEY", metrics: {v: {regex: "v=(.*)"}}}
    """,
    )
    assert "--api-key *** [...] ***" in (run.folder / "logs/hang/1/hang-report.txt").read_text()
    assert KEY[:6] not in (run.folder / "results.json").read_text()
    assert run.counts == {"failed": 4}


def test_a_secret_with_colour_codes_in_it_is_masked(project):
    command = r"""printf '%s\e[1;31m%s\e[K\n' "${OTHER:0:3}" "${OTHER:3}"; false"""
    run = run_clean(project, f"suites: {{s: {{run: {json.dumps(command)}}}}}")
    assert run["s"].attempt.output == "***\x1b[K\n"


def test_coverage_shows_no_secret_and_counts_every_file(project):
    project.write({"killed.py": "import os\nos.kill(os.getpid(), 9)\n"})
    project.call("git", "init", "-q", "--initial-branch=main")
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    project.call("git", *identity, "commit", "-q", "--allow-empty", "-m", "Start")
    project.write({f"{WORD}.py": f"KEY = '{KEY}'\nif not KEY:\n    print('never')\n"})
    project.call("git", "add", f"{WORD}.py")
    run = run_clean(
        project,
        """
    coverage_gate: {min_diff: 100}
    suites: {s: {run: "python3 $DB.py; python3 killed.py $KEY || true", coverage: python}}
    """,
        *("--diff-base", "main"),
    )
    assert run.line_hits()["***(DB).py"] == {1: True, 2: True, 3: False}
    assert run.results["coverage"]["diff"]["uncovered"] == {"***(DB).py": [3]}
    assert "killed.py ***" in run.problems
    pages = "".join(page.read_text() for page in (run.folder / "coverage/files").iterdir())
    assert "if not KEY:" in pages


def test_a_secret_of_digits_damages_no_coverage(project):
    project.env["OTHER"] = "1234"
    project.write({"long.py": "\n".join(["x = 1"] * 1300)})
    run = project.run(with_secrets("suites: {s: {run: python3 long.py, coverage: python}}"))
    assert run.line_hits() == {"long.py": dict.fromkeys(range(1, 1301), True)}


def test_a_discovered_file_runs_and_meets_its_overrides(project):
    test = """
        import os, pytest

        @pytest.mark.{}
        def test_a():
            assert (os.environ["BY_PATH"], os.environ["BY_MARKER"]) == ("1", "2")
            assert os.environ["COORD_SHARD"] == "s/tests/" + os.path.basename(__file__)
    """
    project.write({f"tests/test_{WORD}.py": test.format(WORD), f"tests/test_{WORD}_old.py": "1/0"})
    run = run_clean(
        project,
        f"""
    suites:
      s:
        pytest: tests
        exclude: tests/test_{WORD}_old.py
        overrides:
          - {{match: {{path: tests/test_{WORD}.py}}, env: {{BY_PATH: "1"}}}}
          - {{match: {{marker: {WORD}}}, env: {{BY_MARKER: "2"}}}}
    """,
    )
    assert (run.exit_code, run.outcomes) == (0, {f"s/{NAMED}": "passed"})


def test_files_from_a_glob_run_and_are_held_to_their_patterns(project):
    project.write({f"in/{WORD}": "fine\n", "in/hunter22": "fine\n", f"in/{WORD}-2": WORD})
    run = run_clean(
        project,
        f"""
    suites:
      s:
        files: in/*
        run: ls ${{{{ file }}}}; cat ${{{{ file }}}}
        expect: {{output: "${{{{ file }}}}", not_output: "^{WORD}$"}}
    """,
    )
    assert run.outcomes == {
        "s/in/***(DB)": "passed",
        "s/in/***(OTHER)": "passed",
        "s/in/***(DB)-2": "failed",
    }


def test_ctest_gets_its_commands_variables_and_fixtures(project):
    project.write(
        {
            "CMakeLists.txt": f"""
                cmake_minimum_required(VERSION 3.22)
                project(p NONE)
                enable_testing()
                add_test(NAME {WORD}_up COMMAND touch {WORD})
                add_test(NAME query COMMAND sh -c "test -e $DB && test $GIVEN = $KEY && echo $DB")
                set_tests_properties({WORD}_up PROPERTIES FIXTURES_SETUP db)
                set_tests_properties(query PROPERTIES FIXTURES_REQUIRED db
                  ENVIRONMENT GIVEN=$ENV{{KEY}} PASS_REGULAR_EXPRESSION {WORD})
            """
        }
    )
    project.call("cmake", "-S", ".", "-B", "build")
    run = run_clean(project, "suites: {s: {ctest: build}}")
    assert run.outcomes == {"s/***(DB)_up": "passed", "s/query": "passed"}
    assert run["s/***(DB)_up"].attempt.end <= run["s/query"].attempt.start


def test_cases_that_differ_only_in_a_secret_run_after_a_crash_and_count_apart(project):
    test = """
        import os, pytest

        def test_crash():
            os._exit(3)

        @pytest.mark.parametrize("name", ["DB", "OTHER", "KEY"], ids=os.environ.get)
        def test_a(name):
            assert name != "OTHER"
    """
    project.write({"test_a.py": test})
    run = run_clean(project, "suites: {s: {pytest: test_a.py}}")
    assert run["s/test_a.py"].case_names == {
        "test_crash": "failed",
        "test_a[***(DB)]": "passed",
        "test_a[***(OTHER)]": "failed",
        "test_a[***(KEY)]": "passed",
    }


def test_the_rest_of_a_gtest_binary_runs_after_a_crash(project):
    project.env["DB"] = "Late.Cas"
    shutil.copy(BUILD / "fixtures/gtest_faults", project.root / "binary")
    run = run_clean(project, "suites: {s: {gtest: [binary], env: {FAULT: abort}}}")
    assert run["s/binary"].cases["***(DB)e"] == "passed"


def test_a_split_shares_out_such_cases_with_and_without_history(project):
    test = """
        import os, pytest

        @pytest.mark.parametrize("name", [os.environ[name] for name in ("DB", "OTHER", "KEY")])
        def test_a(name):
            with open("ran", "a") as file:
                print(os.environ["COORD_ATTEMPT"], file=file)
    """
    project.write({"test_a.py": test})
    for _ in range(2):
        project.write({"ran": ""})
        run = run_clean(project, "suites: {s: {pytest: test_a.py, split: 3}}")
        assert (run.counts, sorted(project.lines("ran"))) == ({"passed": 3}, ["1", "2", "3"])


def test_a_resumed_run_finishes_such_files_once_each(project):
    wait = "touch started; until [ -e go ]; do sleep 0.02; done"
    project.write(
        {
            "conftest.py": CONFTEST,
            f"tests/test_{WORD}.py": f"import os\ndef test_slow(): os.system('{wait}')\n",
            "tests/test_hunter22.py": "def test_quick(): pass\n",
            f"in/{WORD}": "",
        }
    )
    manifest = f"""
    suites:
      first: {{files: in/*, run: "cat ${{{{ file }}}} && echo glob >> ran"}}
      s:
        pytest: [tests/test_{WORD}.py, tests/test_hunter22.py]
        needs: first
    """
    process = project.start_run(with_secrets(manifest), "--history", "history.db", simulate="1x1")
    process.wait_until(lambda: project.has("started"), "the slow file runs")
    process.send(signal.SIGKILL)
    process.wait()
    project.write({"go": ""})
    run = finish_clean(project, project.start(COORD, "resume"))
    assert (run.exit_code, len(run.shards), run.counts) == (0, 3, {"passed": 3})
    assert sorted(project.lines("ran")) == ["glob", "test_quick", "test_slow", "test_slow"]


def test_an_id_with_an_alias_names_its_shard_in_other_commands(project):
    project.write(
        {
            "conftest.py": CONFTEST,
            f"tests/test_{WORD}.py": "def test_red(): assert False\n",
            "tests/test_other.py": "def test_green(): pass\n",
        }
    )
    manifest = "suites: {s: {pytest: tests, env: {FILE: '${{ file }}'}}}"
    first = run_clean(project, manifest)
    for flags in (["--failed-in", first.folder], ["--only", f"s/{NAMED}"]):
        assert run_clean(project, manifest, *flags).outcomes == {f"s/{NAMED}": "failed"}
    project.write({"ran": ""})
    assert (project.coord("repro", NAMED).exit_code, project.lines("ran")) == (1, ["test_red"])
    script = project.coord("repro", NAMED, "--print").stdout
    assert (WORD in script, "must be replaced" in script) == (False, True)
    listing = project.call(COORD, "list", "coord.yaml", "--explain").stdout
    assert (WORD in listing, "FILE: tests/test_***.py" in listing) == (False, True)


def test_the_planners_messages_are_masked(project):
    run = run_clean(project, f"suites: {{s: {{files: 'in/{WORD}*', run: 'true'}}}}")
    assert "in/****" in run.problems


def test_a_listing_with_only_a_piece_of_a_secret_runs(project):
    project.env["KEY"] = "https://models.example.com/?key=" + KEY
    project.write({"items": json.dumps({"name": "https://models.example.com"})})
    run = run_clean(
        project, "suites: {s: {list: cat items, run: 'test ${{ name }} = ${KEY:0:26}'}}"
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 1})


def test_artifacts_that_differ_only_in_a_secret_stay_apart(project):
    command = "echo; cd $COORD_OUT; echo 1 > $DB.txt; echo 2 > $OTHER.txt; false"
    run = run_clean(project, f"suites: {{s: {{run: '{command}'}}}}")
    assert sorted(file.read_text() for file in run["s"].attempt.out.iterdir()) == ["1\n", "2\n"]


def test_a_metric_is_read_beside_a_secret_and_refused_if_it_holds_one(project):
    project.env["OTHER"] = "31415926"
    run = run_clean(
        project,
        f"""
    suites:
      beside: {{run: "echo $DB=12.5", metrics: {{v: {{regex: "{WORD}=(.*)", min: 12}}}}}}
      holds: {{run: "echo v=$OTHER.5", metrics: {{v: {{regex: "v=(.*)"}}}}}}
    """,
    )
    assert run.outcomes == {"beside": "passed", "holds": "failed"}
    assert "a secret is part of the metric" in run["holds"].reason


def test_a_baseline_from_before_the_secret_still_judges_its_shard(project):
    project.write({f"in/{WORD}": "v=100"})
    manifest = """
    suites: {s: {files: in/*, run: "cat ${{ file }}", metrics: {v: {regex: "v=(.*)"}}}}
    """
    project.run(manifest, "--save-baseline", "base.json")
    project.write({f"in/{WORD}": "v=50"})
    assert run_clean(project, manifest, "--baseline", "base.json").exit_code == 1


def test_a_secret_that_a_shell_or_xml_has_quoted_is_masked(project):
    project.env["QUOTED"] = "it's<a>&\"Pw9x"
    project.write({"test_a.py": "import os\ndef test_a(): assert False, os.environ['QUOTED']"})
    run = project.run(
        """
        secrets: [QUOTED]
        suites:
          traced: {run: 'set -x; : "$QUOTED"'}
          xml: {pytest: test_a.py, args: ["--junitxml=${{ out }}/j.xml"]}
        """
    )
    assert run["traced"].attempt.output == "+ : '***'\n"
    assert "Pw9x" not in (run["xml/test_a.py"].attempt.out / "j.xml").read_text()
