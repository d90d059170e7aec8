"""`coord repro`, and the scripts that it prints."""

import os
import pty
import select
import shutil
import subprocess

import pytest

from support.fake_gpus import FakeGpus
from support.harness import BUILD, COORD, DEADLINE_SECONDS, FAMILY_VARIABLE, is_alive, wait_until


def run_script(project, *arguments):
    """Runs what --print gives, from another folder."""
    script = project.root.parent / "repro.sh"
    script.write_text(project.call(COORD, "repro", "--print", *arguments).stdout)
    return project.start("env", "-C", "/", "sh", script).wait()


def test_the_script_fails_the_same_way_outside_coord_and_holds_no_secret(project):
    project.env |= {"TOKEN": "s3cret-value", "PASSED_ON": "inherited-value"}
    project.write(
        {
            "sub/it's $(here).sh": """
                echo "$1 | $ODD | $FROM_SETUP | $PASSED_ON | ${#TOKEN} | $CUDA_VISIBLE_DEVICES"
                echo "$COORD_SHARD | ${PWD##*/} | $(cat "$DATA") | $((PORT > 1024))"
                kill -0 "$(cat ../server)" && exit 7
                """
        }
    )
    run = project.run(
        r"""
        secrets: [TOKEN]
        pass_env: [PASSED_*]
        setup: echo "FROM_SETUP=a b" >> "$COORD_ENV"
        teardown: touch torn-down
        suites:
          s:
            files: [sub/*.sh]
            cwd: sub
            gpus: 2
            ports: [PORT]
            env: {ODD: "'\"$HOME` \\ *", DATA: "${{ out }}/data"}
            before: 'echo ready > "$DATA"; sleep 600 & echo $! > ../server'
            after: rm "$DATA"; echo after
            run: sh ${{ file }} ${{ root }}
        """
    )
    (attempt,) = run.attempts
    assert attempt.exit_code == 7
    (project.root / "torn-down").unlink()

    again = run_script(project, "here")

    assert (again.exit_code, again.stdout) == (7, attempt.output)
    assert project.has("torn-down")
    assert not is_alive(int(project.lines("server")[0]))
    script = (project.root.parent / "repro.sh").read_text()
    assert "TOKEN" in script
    assert "-value" not in script
    del project.env["TOKEN"]
    assert "the secret TOKEN is not set" in project.coord("repro", "here").stderr


def dumped_variables(project):
    """Of each rank. It leaves out what only one side has a use for, and hides what must differ."""
    of_shells = ("SHLVL=", "OLDPWD=", "_=", f"{FAMILY_VARIABLE}=")
    of_the_script = ("COORD_ROOT=", "COORD_SCRATCH=", "COORD_ENV=")
    for_hang_reports = ("COORD_STACKS_", "COORD_FLIGHT_", "PYTHONPATH=")
    differing = {"COORD_NODE", "COORD_OUT", "TMPDIR", "PORT", "MASTER_PORT", "TORCHELASTIC_RUN_ID"}
    differing.add("NCCL_RAS_ADDR")
    ranks = {}
    for file in sorted(project.root.glob("env-*")):
        ranks[file.name] = {
            name: bool(value) if name in differing else value
            for line in file.read_text().split("\0")
            if not line.startswith(of_shells + of_the_script + for_hang_reports)
            for name, _, value in [line.partition("=")]
        }
        file.unlink()
    assert ranks
    return ranks


@pytest.mark.parametrize("simulate", ["1x2", None])
@pytest.mark.parametrize(
    "keys",
    [
        "gpus: 0",
        "gpus: 2, ports: [PORT], env: {NCCL_DEBUG: INFO}",
        "gpus: 2, gpu_ids: uuid",
        "gpus: 2, launcher: per_rank",
        "gpus: 0, launcher: per_node",
    ],
)
def test_it_sets_the_same_variables_as_an_agent(project, keys, simulate):
    FakeGpus(project, "ok ok")
    project.env["COORD_SIMULATED"] = "left over"
    manifest = f"suites: {{s: {{run: 'env -0 > env-${{RANK-}}', {keys}}}}}"
    assert project.run(manifest, simulate=simulate).exit_code == 0
    in_the_run = dumped_variables(project)
    project.call(COORD, "repro", "s")
    assert dumped_variables(project) == in_the_run


def test_frameworks_are_repeated_from_a_download_in_another_checkout(project, tmp_path):
    shutil.copy(BUILD / "fixtures/gtest_sample1", project.root)
    project.write(
        {
            "test_a.py": "def test_red(): assert 1 == 2\ndef test_green(): pass\n",
            "build/CTestTestfile.cmake": f"""
                add_test(one sh {project.root}/one.sh)
                set_tests_properties(one PROPERTIES ENVIRONMENT "A=1"
                  ENVIRONMENT_MODIFICATION "A=path_list_append:2")
                """,
            "one.sh": 'echo "$A in $PWD"; exit 4',
        }
    )
    run = project.run(
        """
        suites:
          py: {pytest: test_a.py}
          cpp: {gtest: gtest_sample1, args: [--gtest_filter=*.Zero]}
          c: {ctest: build}
        """
    )
    download = run.folder.rename(tmp_path / "download")
    project.root = project.root.rename(tmp_path / "checkout")

    red = run_script(project, download, "test_a.py::test_red")
    assert red.exit_code == 1
    assert "1 failed in" in red.stdout
    assert "1 failed, 1 passed" in run_script(project, download, "py/test_a.py").stdout
    assert "[  PASSED  ] 1 test." in project.call(COORD, "repro", download, "cpp").stdout
    one = project.coord("repro", download, "c/one")
    assert (one.exit_code, one.stdout) == (4, f"1:2 in {project.root}/build\n")


def test_pdb_has_the_terminal(project):
    project.write({"test_a.py": "def test_red():\n    answer = 41\n    assert answer == 42\n"})
    project.run("suites: {py: {pytest: test_a.py}}")
    terminal, its_end = pty.openpty()
    argv = [COORD, "repro", "test_a", "--", "--pdb"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    child = subprocess.Popen(argv, cwd=project.root, env=project.env, **streams)
    seen = bytearray()

    def shows(text):
        if select.select([terminal], [], [], 0.1)[0]:
            seen.extend(os.read(terminal, 1 << 16))
        return text in seen

    try:
        wait_until(lambda: shows(b"(Pdb)"), "pdb asks")
        os.write(terminal, b"p answer * 1001\nc\n")
        wait_until(lambda: shows(b"41041") & shows(b"1 failed"), "pdb has answered")
        assert child.wait(DEADLINE_SECONDS) == 1
    finally:
        child.terminate()
        child.wait()
        os.close(terminal)
        os.close(its_end)


def test_a_failed_rank_ends_the_others_and_several_nodes_are_refused(project):
    project.run(
        """
        suites:
          wide:
            launcher: per_rank
            nodes: 2
            gpus: 2
            run: |
              echo "$RANK of $WORLD_SIZE"
              [ "$NNODES" = 1 ] || exit 1
              if [ "$RANK" = 0 ]; then touch up; exec sleep 600; fi
              until [ -e up ]; do sleep 0.02; done
              exit 5
        """,
        simulate="2x2",
    )
    refused = project.coord("repro", "wide")
    assert refused.exit_code == 2
    assert "needs 2 nodes" in refused.stderr
    assert "coord run coord.yaml --simulate=2x2 --only wide" in refused.stderr
    assert "takes no arguments" in project.coord("repro", "wide", "--one-node", "--", "x").stderr

    alone = run_script(project, "wide", "--one-node")
    assert (alone.exit_code, sorted(alone.stdout.splitlines())) == (5, ["0 of 2", "1 of 2"])
    assert "the shard ran on 2 nodes" in alone.stderr


def test_it_takes_free_gpus_and_holds_them_against_others(project):
    FakeGpus(project, "ok ok")
    project.run(
        """
        suites:
          s:
            run: |
              echo "on $CUDA_VISIBLE_DEVICES"
              setsid sleep 600 &
              while [ -e hold ]; do sleep 0.02; done
        """,
        simulate=None,
    )
    project.write({"hold": ""})
    holders = []
    for gpu in range(2):
        holders.append(project.start(COORD, "repro", "s"))
        holders[-1].wait_until(lambda gpu=gpu: f"on {gpu}" in holders[-1].stdout, "it has a GPU")

    refused = project.coord("repro", "s")
    assert refused.exit_code == 2
    assert "the shard needs 1 GPU, and this machine has 0 free" in refused.stderr
    run = project.start_beside("beside", "suites: {s: {run: 'true'}}")
    run.waits_for("another run")

    (project.root / "hold").unlink()
    assert [holder.wait().exit_code for holder in holders] == [0, 0]
    assert project.finish(run, "beside").exit_code == 0


def test_it_says_when_the_exit_code_will_not_show_the_failure(project):
    project.write({"test_a.py": "import os\ndef test_it(): os._exit(0)"})
    assert project.run("suites: {s: {pytest: ., gpus: 0}}").exit_code == 1
    assert "failed though it exited with 0" in project.call(COORD, "repro", "test_a").stderr


def test_a_split_file_gets_the_hash_seed_that_it_failed_with(project):
    project.env.pop("PYTHONHASHSEED", None)
    seeded = project.call("env", "PYTHONHASHSEED=1", "python3", "-c", "print(hash('a'))").stdout
    project.write({"test_a.py": f"def test_it(): assert hash('a') != {seeded}"})
    assert project.run("suites: {s: {pytest: ., gpus: 0, split: 2}}").exit_code == 1
    again = project.coord("repro", "test_a")
    assert (again.exit_code, "1 failed" in again.stdout) == (1, True)


@pytest.mark.parametrize("keys", ["gtest: gtest_sample1", "run: ./gtest_sample1"])
def test_an_inherited_filter_hides_no_case_unless_it_is_passed_on(project, keys):
    shutil.copy(BUILD / "fixtures/gtest_sample1", project.root)
    project.env["GTEST_FILTER"] = "*.Zero"
    for pass_env, summary in (("[]", "6 tests."), ("[GTEST_FILTER]", "1 test.")):
        run = project.run(f"{{pass_env: {pass_env}, suites: {{only: {{{keys}}}}}}}")
        assert f"[  PASSED  ] {summary}" in run.attempts[0].output
        assert f"[  PASSED  ] {summary}" in project.call(COORD, "repro", "only").stdout


@pytest.mark.parametrize("simulate", ["1x2", None])
def test_a_ctest_test_gets_the_same_variables_as_from_an_agent(project, simulate):
    FakeGpus(project, "ok ok")
    project.write(
        {
            "build/CTestTestfile.cmake": f"""
                add_test(one sh {project.root}/one.sh)
                set_tests_properties(one PROPERTIES ENVIRONMENT "A=1;CUDA_VISIBLE_DEVICES=1"
                  ENVIRONMENT_MODIFICATION "A=set:2;A=reset:;A=string_prepend:0"
                  RESOURCE_GROUPS "2,gpus:1")
                """,
            "one.sh": 'echo "$A $CUDA_VISIBLE_DEVICES $CTEST_RESOURCE_GROUP_1_GPUS"',
        }
    )
    run = project.run("suites: {c: {ctest: build, after: 'echo \"[$A]\"'}}", simulate=simulate)
    assert run["c/one"].attempt.output == "01 1 id:1,slots:1\n[]\n"
    assert project.call(COORD, "repro", "c/one").stdout == run["c/one"].attempt.output
