"""mpirun across agents on this host."""

from support.mpi import RANK_REPORT, checked_reports, forbid_ssh


def test_ranks_meet_and_each_sees_its_own_node(project):
    forbid_ssh(project)
    run = project.run(
        f"""
        suites:
          s:
            run: [python3, "{RANK_REPORT}", reports]
            launcher: mpi
            nodes: 2
            gpus: 2
            ports: [TEST_PORT]
            env: {{TEST_TEXT: "a 'b' $c"}}
            before: echo "$COORD_NODE" >> prepared
        """,
        simulate="2x2",
    )
    attempt = run["s"].attempt
    assert run.exit_code == 0
    envs = [report["env"] for report in checked_reports(run, attempt, project.root / "reports", 4)]
    places = [(env["NODE_RANK"], env["LOCAL_RANK"]) for env in envs]
    assert places == [("0", "0"), ("0", "1"), ("1", "0"), ("1", "1")]
    assert {(env["NNODES"], env["LOCAL_WORLD_SIZE"], env["TEST_TEXT"]) for env in envs} == {
        ("2", "2", "a 'b' $c")
    }
    assert len({(env["MASTER_ADDR"], env["MASTER_PORT"], env["TEST_PORT"]) for env in envs}) == 1
    assert sorted(project.lines("prepared")) == ["sim1", "sim2"]
    for rank in attempt.ranks:
        greeting = f"hello from rank {rank['rank']}"
        assert (run.folder / rank["log"]).read_text().count("hello") == 1
        assert greeting in (run.folder / rank["log"]).read_text()
        assert greeting in attempt.output


def test_eight_jobs_run_at_once_on_one_host(project):
    run = project.run(
        f"""
        suites:
          s:
            matrix: {{n: [1, 2, 3, 4, 5, 6, 7, 8]}}
            launcher: mpi
            nodes: 2
            run: |
              touch "started $COORD_SHARD"
              until [ "$(ls started* | wc -l)" = 8 ]; do sleep 0.2; done
              python3 "{RANK_REPORT}" "$COORD_SHARD"
        """,
        simulate="2x8",
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 8})
    for name, shard in run.shards.items():
        checked_reports(run, shard.attempt, project.root / name, size=2)


def test_one_failing_rank_fails_the_shard_and_ends_the_others(project):
    run = project.run(
        """
        suites:
          s:
            run: if [ "$RANK" = 3 ]; then echo lost my device; exit 7; fi; sleep 600
            launcher: mpi
            nodes: 2
            ranks_per_node: 2
        """,
        simulate="2x1",
    )
    (culprit,) = (rank for rank in run["s"].attempt.ranks if rank["rank"] == 3)
    assert (run.exit_code, culprit["exit_code"]) == (1, 7)
    assert "rank 3" in run["s"].reason
    assert "lost my device" in run.console


def test_a_case_that_fails_on_one_rank_fails(project):
    project.write(
        {
            "conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
            "test_ranks.py": """
                import os
                def test_all(): assert os.environ["WORLD_SIZE"] == "2"
                def test_first_only(): assert os.environ["RANK"] == "0"
                """,
        }
    )
    run = project.run(
        "suites: {s: {pytest: [test_ranks.py], launcher: mpi, nodes: 2}}", simulate="2x1"
    )
    assert run.exit_code == 1
    assert run["s/test_ranks.py"].case_names == {"test_all": "passed", "test_first_only": "failed"}
