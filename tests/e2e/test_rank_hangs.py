"""What coord makes of several ranks: their grouped stacks, NCCL's warnings, the first failure."""

import ctypes.util
from pathlib import Path

import pytest

from support.harness import BUILD
from support.hung_ranks import first_finding, needs_debugger, run_until_hung

STRAGGLER = Path(__file__).with_name("fixtures") / "mpi/mpi_straggler.cpp"
MPI = {"launcher": "mpi", "gpus": 2, "env": {"OMPI_MCA_mpi_yield_when_idle": "1"}}
DATA = """
    import multiprocessing, time
    def load():
        worker = multiprocessing.Process(target=time.sleep, args=(1000,))
        worker.start()
        worker.join()
"""


def test_a_python_rank_that_never_joins_is_set_against_the_others(project):
    train = """
        import pathlib, data
        from mpi4py.MPI import COMM_WORLD as comm
        def test_step():
            pathlib.Path(f"ready-{comm.rank}").write_text("\\n")
            if comm.rank == 3: data.load()
            comm.allreduce(1)
    """
    project.write({"test_train.py": train, "data.py": DATA})
    run = run_until_hung(project, 4, pytest=["test_train.py"], **MPI)
    assert first_finding(run) == (
        "ranks 0-2 wait in allreduce at test_train.py:6; rank 3 is in load at data.py:5"
    )
    assert "> if comm.rank == 3: data.load()" in run.console


@needs_debugger
def test_a_cpp_rank_that_never_joins_is_set_against_the_others(project):
    script = f'"{BUILD}/fixtures/mpi_straggler" > "ready-$RANK"; echo not reached'
    run = run_until_hung(project, 4, run=script, **MPI)
    lines = STRAGGLER.read_text().splitlines()
    straggles, waits = (
        n for n, line in enumerate(lines, 1) if line.endswith(("waits", "straggles"))
    )
    assert first_finding(run) == (
        f"ranks 0-2 wait in MPI_Allreduce at mpi_straggler.cpp:{waits}; "
        f"rank 3 is in load at mpi_straggler.cpp:{straggles}"
    )


def test_a_rank_that_left_in_silence_is_named(project):
    project.write({"data.py": DATA})
    script = """python3 -c 'import data; print(flush=True); data.load()' > "ready-$RANK" """
    script = f'if [ "$RANK" = 1 ]; then echo > ready-1; else {script}; fi'
    run = run_until_hung(project, 4, run=script, launcher="per_rank", gpus=2)
    assert first_finding(run) == (
        "ranks 0,2-3 are in load at data.py:5; rank 1 had ended with exit code 0"
    )


@pytest.mark.skipif(not ctypes.util.find_library("nccl"), reason="needs NCCL")
def test_the_real_nccl_warns_of_an_interface_that_is_not_there(project):
    project.write(
        {
            "start.py": """
                import ctypes, os, time
                while os.environ["RANK"] == "0": time.sleep(1)
                exit(ctypes.CDLL("libnccl.so.2").ncclGetUniqueId(ctypes.create_string_buffer(128)))
            """
        }
    )
    project.env.pop("NCCL_DEBUG", None)
    run = project.run(
        """
        suites:
          s: {run: python3 start.py, launcher: per_rank, nodes: 2, env: {NCCL_SOCKET_IFNAME: none9}}
        """,
        simulate="2x1",
    )
    assert first_finding(run).startswith("NCCL set-up fault on rank 1: NCCL finds no network")
    diagnosis = run["s"].attempt.log.with_name("diagnosis.txt").read_text()
    assert "rank 1: Bootstrap : no socket interface found" in diagnosis


def test_nccl_warns_unless_the_user_chose_otherwise(project):
    project.env.pop("NCCL_DEBUG", None)
    run = project.run(
        """
        suites:
          default: {run: 'test "$NCCL_DEBUG" = WARN'}
          chosen: {run: 'test "$NCCL_DEBUG" = INFO', env: {NCCL_DEBUG: INFO}}
          alone: {run: echo "NCCL WARN Duplicate GPU detected"; false}
        """
    )
    assert run.outcomes == {"default": "passed", "chosen": "passed", "alone": "failed"}
    assert "NCCL set-up fault: two ranks use one GPU" in run.console


def test_the_evidence_starts_with_the_rank_that_failed_first(project):
    run = project.run(
        """
        suites:
          s:
            launcher: per_rank
            nodes: 2
            gpus: 2
            run: |
              if [ "$RANK" = 2 ]; then echo the cause; touch broke; exit 7; fi
              until [ -e broke ]; do sleep 0.05; done
              yes "Connection reset by peer" | head -n 300
              exit 1
        """,
        simulate="2x2",
    )
    for text in (run.console, (run.folder / "junit.xml").read_text()):
        assert text.index("end of rank-2.log") < text.index("the cause") < text.index("reset by")
