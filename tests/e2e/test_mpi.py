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
            launcher_args: [-x, TEST_EXPORT=a=b, --mca, btl_tcp_links, 2, --bind-to, none]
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
    assert {(env["TEST_EXPORT"], env["OMPI_MCA_btl_tcp_links"]) for env in envs} == {("a=b", "2")}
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


def test_a_rank_that_leaves_in_a_case_fails_the_shard_while_the_others_wait_for_it(project):
    project.write(
        {
            "test_ranks.py": """
                import ctypes, os
                from mpi4py import MPI
                def test_collective():
                    MPI.COMM_WORLD.barrier()
                    if MPI.COMM_WORLD.rank == 3:
                        print("lost my device")
                        os._exit(0) if os.environ["HOW"] == "exit" else ctypes.string_at(0)
                    MPI.COMM_WORLD.barrier()
                """
        }
    )
    run = project.run(
        """
        suites:
          s:
            pytest: test_ranks.py
            matrix: {how: [exit, segfault]}
            env: {HOW: "${{ matrix.how }}"}
            launcher: mpi
            nodes: 2
            ranks_per_node: 2
        """,
        simulate="2x2",
    )
    assert (run.exit_code, set(run.outcomes.values())) == (1, {"crashed"})
    assert [shard.reason for _, shard in sorted(run.shards.items())] == [
        f"rank 3: {end} in test_ranks.py::test_collective"
        for end in ("exited with code 0", "was killed by SIGSEGV")
    ]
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
