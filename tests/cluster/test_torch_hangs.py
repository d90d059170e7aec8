"""The grouped stacks of real PyTorch ranks, which are children of torchrun."""

from support.harness import BUILD
from support.hung_ranks import first_finding, run_until_hung
from support.pytorch import PYTHON

TRAIN = """
    import pathlib, time, torch, torch.distributed as dist
    def load():
        time.sleep(1000)
    dist.init_process_group("gloo")
    gradient = torch.ones(1)
    pathlib.Path(f"ready-{dist.get_rank()}").write_text("\\n")
    if dist.get_rank() == 2: load()
    dist.all_reduce(gradient)
"""


def test_a_rank_under_torchrun_that_never_joins_is_named(project):
    project.write({"train.py": TRAIN})
    torchrun = (
        f'"{BUILD}/venvs/pytorch/bin/python3" -m torch.distributed.run --nproc-per-node 2 '
        '--nnodes "$NNODES" --node-rank "$NODE_RANK" '
        '--master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" train.py'
    )
    run = run_until_hung(project, 4, run=torchrun, launcher="per_node", gpus=2)
    assert first_finding(run) == (
        "ranks 0-1,3 wait in all_reduce at train.py:8; rank 2 is in load at train.py:3"
    )


SPAWNED = """
    import os, pathlib, time, torch, torch.distributed as dist

    def work(rank, store):
        dist.init_process_group("gloo", init_method=store, rank=rank, world_size=4)
        dist.all_reduce(torch.ones(1))
        pathlib.Path(f"ready-{rank}").write_text("\\n")
        if rank != 2:
            dist.all_reduce(torch.ones(1))
        time.sleep(600)

    if __name__ == "__main__":
        torch.multiprocessing.spawn(work, (f"file://{os.environ['TMPDIR']}/store",), nprocs=4)
"""


def test_the_flight_recorder_names_the_spawned_rank_that_skipped_a_collective(project):
    project.write({"train.py": SPAWNED})
    run = run_until_hung(project, 4, run=[str(PYTHON), "train.py"], nodes=1)
    assert first_finding(run) == (
        "ranks 0-1,3 wait in all_reduce at train.py:8; rank 2 is in work at train.py:9"
    )
    assert (
        "rank 2 lags, after collective 1 (all_reduce); "
        "ranks 0-1,3 last entered all_reduce as collective 2"
    ) in run.console


HARNESSED = """
    import pathlib, time, torch.distributed as dist
    from torch.testing._internal.common_distributed import MultiProcessTestCase
    from torch.testing._internal.common_utils import run_tests

    class Test(MultiProcessTestCase):
        def setUp(self):
            super().setUp()
            self._spawn_processes()

        def test_it(self):
            store = dist.FileStore(self.file_name, 4)
            pathlib.Path(f"ready-{self.rank}").write_text("\\n")
            if self.rank == 2:
                time.sleep(600)
            dist.init_process_group("gloo", store=store, rank=self.rank, world_size=4)

    if __name__ == "__main__":
        run_tests()
"""


def test_the_ranks_of_pytorchs_own_harness_are_grouped_before_they_have_joined(project):
    project.write({"check.py": HARNESSED})
    python = str(BUILD / "venvs/pytorch-harness/bin/python3")
    finding = first_finding(run_until_hung(project, 4, run=[python, "check.py"], nodes=1))
    assert "ranks 0-1,3 wait in init_process_group at check.py:15" in finding
    assert "rank 2 is in test_it at check.py:14" in finding
