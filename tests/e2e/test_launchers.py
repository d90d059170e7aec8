"""per_rank and per_node, and what holds for the ranks of every launcher."""

WAIT_FOR = "wait_for() { until [ -e $1 ]; do sleep 0.02; done; }"


def exit_codes(attempt):
    return {rank["rank"]: rank["exit_code"] for rank in attempt.ranks}


def test_per_rank_gives_torchruns_variables_and_waits_for_every_rank(project):
    run = project.run(
        f"""
        suites:
          s:
            launcher: per_rank
            nodes: 2
            gpus: 2
            before: sleep 600 & echo $! > server-$NODE_RANK
            run: |
              {WAIT_FOR}
              echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $GROUP_RANK $CUDA_VISIBLE_DEVICES
              echo $MASTER_ADDR:$MASTER_PORT > address-$RANK
              [ $RANK = 3 ] || exit 0
              for other in 0 1 2; do wait_for address-$other; done
              sleep 0.3; kill -0 $(cat server-0 server-1)
        """,
        simulate="2x2",
    )
    attempt = run["s"].attempt
    assert (run.exit_code, exit_codes(attempt)) == (0, {0: 0, 1: 0, 2: 0, 3: 0})
    logs = [(run.folder / rank["log"]).read_text().strip() for rank in attempt.ranks]
    assert logs == ["0 4 0 2 0 0,1", "1 4 1 2 0 0,1", "2 4 0 2 1 0,1", "3 4 1 2 1 0,1"]
    assert len({project.lines(f"address-{rank}")[0] for rank in range(4)}) == 1


def test_no_rank_starts_when_before_fails_on_another_node(project):
    run = project.run(
        """
        suites:
          s: {launcher: per_node, nodes: 2, before: 'test $NODE_RANK = 0', run: touch ran}
        """,
        simulate="2x1",
    )
    assert (run.exit_code, project.has("ran")) == (1, False)
    assert "`before`" in run["s"].reason


def test_the_other_ranks_get_a_grace_and_the_first_to_fail_is_named(project):
    run = project.run(
        f"""
        suites:
          s:
            matrix: {{launcher: [per_rank, mpi]}}
            launcher: ${{{{ matrix.launcher }}}}
            nodes: 2
            ranks_per_node: 2
            run: |
              {WAIT_FOR}
              case $RANK in
                3) for other in 0 1 2; do wait_for up-$other-$MASTER_PORT; done
                   echo $$ > new-$MASTER_PORT; mv {{new,pid}}-$MASTER_PORT; exit 7;;
                *) touch up-$RANK-$MASTER_PORT; wait_for pid-$MASTER_PORT;;
              esac
              while [ -e /proc/$(cat pid-$MASTER_PORT) ]; do sleep 0.02; done
              case $RANK in
                0) echo Connection closed by peer; kill -ABRT $$;;
                1) sleep 0.5; echo saved a checkpoint;;
                2) sleep 600;;
              esac
        """,
        simulate="2x2",
    )
    assert len(run.shards) == 2
    for shard in run.shards.values():
        assert (shard.outcome, shard.reason) == ("failed", "rank 3: exited with code 7")
    expected = {0: 134, 1: 0, 2: 143, 3: 7}
    assert exit_codes(run["s[launcher=per_rank]"].attempt) == expected
    # mpirun's SIGKILL may come before the code of the rank that it ends has been written down.
    assert exit_codes(run["s[launcher=mpi]"].attempt) in (expected, {**expected, 2: None})


def test_pytest_names_the_case_and_its_rank(project):
    project.write(
        {
            "test_ranks.py": """
                import os
                def test_all(): assert os.environ["WORLD_SIZE"] == "4"
                def test_not_last(): assert os.environ["RANK"] != "3"
                """
        }
    )
    run = project.run(
        "suites: {s: {pytest: test_ranks.py, launcher: per_rank, nodes: 2, gpus: 2}}",
        simulate="2x2",
    )
    shard = run["s/test_ranks.py"]
    assert (run.exit_code, shard.case_names["test_not_last"]) == (1, "failed")
    assert shard.reason.startswith("rank 3: 1 of 2 cases failed")
    assert "rank 3: AssertionError" in (run.folder / "junit.xml").read_text()


def test_per_node_ends_with_its_head_whatever_its_workers_do_then(project):
    run = project.run(
        f"""
        suites:
          s:
            launcher: per_node
            nodes: 3
            gpus: 2
            run: |
              {WAIT_FOR}
              wait_for worker-1; wait_for worker-2; echo "head of $NNODES, rank ${{RANK-none}}"
            workers: trap 'exit 9' TERM; touch worker-$NODE_RANK; sleep 600 & wait
        """,
        simulate="3x2",
    )
    attempt = run["s"].attempt
    assert (run.exit_code, exit_codes(attempt)) == (0, {0: 0, 1: 9, 2: 9})
    assert "head of 3, rank none" in attempt.output


def test_a_worker_that_fails_first_fails_the_shard_though_its_head_passes(project):
    run = project.run(
        f"""
        suites:
          s:
            launcher: per_node
            nodes: 2
            run: |
              {WAIT_FOR}
              wait_for pid; while [ -e /proc/$(cat pid) ]; do sleep 0.02; done; sleep 0.5
            workers: echo $$ > new; mv new pid; exit 5
          same: {{launcher: per_node, nodes: 2, run: 'test $NODE_RANK = 0'}}
          typo: {{launcher: per_node, nodes: 2, run: ['true'], workers: [no-such-program]}}
        """,
        simulate="2x2",
    )
    assert (run.exit_code, run["s"].reason) == (1, "rank 1: exited with code 5")
    assert "no-such-program" in run["typo"].reason
    assert run["same"].reason == "rank 1: exited with code 1"


def test_every_node_has_its_stacks_before_any_rank_is_ended(project):
    project.write(
        {
            "wait.py": """
                import fcntl, os, time
                def holds(): time.sleep(600)
                def waits(lock): fcntl.flock(lock, fcntl.LOCK_EX)
                with open("lock", "w") as lock:
                    if os.environ["RANK"] == "0":
                        fcntl.flock(lock, fcntl.LOCK_EX)
                        open("held", "w").close()
                        holds()
                    while not os.path.exists("held"): time.sleep(0.02)
                    waits(lock)
                """
        }
    )
    run = project.run(
        """
        suites:
          s: {run: [python3, wait.py], launcher: per_rank, nodes: 2, idle_timeout: 2s}
        """,
        simulate="2x1",
    )
    folder = run.folder / "logs/s/1"
    assert (run["s"].outcome, run["s"].reason[:13]) == ("timed_out", "no output for")
    assert "holds" in (folder / "hang-report.txt").read_text()
    assert "waits" in (folder / "hang-report-1.txt").read_text()
