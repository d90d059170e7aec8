"""PyTorch, Open MPI 5 and MPICH, on agents that share only a network and the workspace."""

import os

import pytest

from support.harness import BUILD, COORD, listening_address
from support.mpi import forbid_ssh

DDP = """
    import os, time
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    rank, size, job = dist.get_rank(), dist.get_world_size(), os.environ["COORD_SHARD"]
    # All four jobs are up at once, and none has a rank of another.
    open(f"up {job}", "w").close()
    while sum(name.startswith("up ") for name in os.listdir()) < 4:
        time.sleep(0.1)
    ranks = [None] * size
    dist.all_gather_object(ranks, (job, os.readlink("/proc/self/ns/net")))
    assert {name for name, _ in ranks} == {job} and len({net for _, net in ranks}) == 2

    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    model(torch.tensor([[rank + 1.0]])).sum().backward()
    print("gradient", model.module.weight.grad.item(), "port", os.environ["MASTER_PORT"])
    dist.destroy_process_group()
    """

SUM = """
    #include <mpi.h>
    #include <signal.h>
    #include <stdio.h>
    int main(int argc, char** argv) {
      int rank, sum, neighbours;
      MPI_Comm node;
      MPI_Init(&argc, &argv);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
      MPI_Comm_size(node, &neighbours);
      if (argc > 1 && rank == 3) raise(SIGKILL);
      MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    #ifdef MPICH
      printf("MPICH: sum %d, %d here\\n", sum, neighbours);
    #else
      printf("Open MPI %d: sum %d, %d here\\n", OMPI_MAJOR_VERSION, sum, neighbours);
    #endif
      return MPI_Finalize();
    }
    """


def use(project, environment):
    programs = BUILD / "venvs" / environment / "bin"
    assert programs.is_dir(), f"{programs} is missing: use ./dev test-cluster"
    project.env["PATH"] = f"{programs}:{project.env['PATH']}"


def compile_with_mpich(project):
    mpich = BUILD / "venvs/mpich"
    project.env["MPICH_CC"] = os.environ.get("CC", "cc")
    project.call(mpich / "bin/mpicc", "sum.c", "-o", "sum", f"-Wl,-rpath,{mpich}/lib")


def run_on_two_hosts(project, hosts, manifest):
    hub, *nodes = hosts[:3]
    project.call(COORD, "keygen", "keys")
    project.write({"coord.yaml": manifest})
    listen = ["--listen", f"tcp://{hub.address}:0", "--key", "keys/coordinator.key"]
    coordinator = project.start(*hub.enter, COORD, "run", "coord.yaml", *listen, "--min-nodes", 2)
    connect = ["--connect", listening_address(coordinator), "--key", "keys/agent.key", "--once"]
    for node in nodes:
        identity = ["--name", node.namespace, "--address", node.address, "--simulate-gpus", 4]
        project.start(*node.enter, COORD, "agent", *connect, *identity)
    return project.finish(coordinator)


def run_on(where, project, hosts, manifest):
    if where == "two hosts":
        return run_on_two_hosts(project, hosts, manifest)
    project.write({"coord.yaml": manifest})
    command = [*hosts[0].enter, COORD, "run", "coord.yaml", "--simulate", "2x4"]
    return project.finish(project.start(*command))


def test_four_ddp_jobs_run_at_once_with_per_rank_and_with_torchrun(project, hosts):
    use(project, "pytorch")
    project.write({"ddp.py": DDP})
    run = run_on_two_hosts(
        project,
        hosts,
        """
        defaults: {nodes: 2, matrix: {n: [1, 2]}}
        suites:
          ranks: {launcher: per_rank, run: [python, ddp.py]}
          torchrun:
            launcher: per_node
            run: >
              torchrun --nnodes $NNODES --node-rank $NODE_RANK --nproc-per-node 1
              --master-addr $MASTER_ADDR --master-port $MASTER_PORT ddp.py
        """,
    )
    assert (run.exit_code, run.counts) == (0, {"passed": 4})
    ports = set()
    for attempt in run.attempts:
        assert attempt.output.count("gradient 1.5") == 2
        ports.add(attempt.output.partition("gradient 1.5 port ")[2].split()[0])
    assert len(ports) == 4


def test_the_rank_that_raised_is_named_and_not_those_that_lost_it(project, hosts):
    use(project, "pytorch")
    project.write(
        {
            "raise.py": """
                import time
                import torch.distributed as dist
                dist.init_process_group("gloo")
                dist.barrier()
                if dist.get_rank() == 1:
                    # Its connections close well before it exits.
                    dist.destroy_process_group()
                    time.sleep(1)
                    raise ValueError("a bad batch")
                dist.barrier()
                """
        }
    )
    manifest = "suites: {s: {launcher: per_rank, nodes: 2, run: [python, raise.py]}}"
    run = run_on_two_hosts(project, hosts, manifest)
    assert (run.exit_code, run["s"].reason) == (1, "rank 1: exited with code 1")
    assert [rank["exit_code"] for rank in run["s"].attempt.ranks] == [1, 1]


@pytest.mark.parametrize("where", ["two hosts", "one host"])
def test_open_mpi_5(project, hosts, where):
    project.write({"sum.c": SUM})
    project.call("mpicc", "sum.c", "-o", "old")
    use(project, "openmpi5")
    forbid_ssh(project)
    project.env["OMPI_CC"] = os.environ.get("CC", "cc")
    project.call("mpicc", "sum.c", "-o", "sum")
    manifest = """
        defaults: {launcher: mpi, nodes: 2, gpus: 2, timeout: 1m}
        suites:
          sum: {run: [./sum], launcher_args: [--bind-to, none]}
          crash: {run: [./sum, crash]}
          old: {run: [./old], expect: {output: "Open MPI 4: sum 6"}}
        """
    run = run_on(where, project, hosts, manifest)
    assert run.outcomes == {"sum": "passed", "crash": "crashed", "old": "passed"}
    assert run["sum"].attempt.output.count("Open MPI 5: sum 6, 2 here") == 4
    assert run["crash"].reason.startswith("rank 3: was killed by SIGKILL")


@pytest.mark.parametrize("where", ["two hosts", "one host"])
def test_mpich(project, hosts, where):
    project.write({"sum.c": SUM})
    project.call("mpicc", "sum.c", "-o", "other")
    use(project, "mpich")
    forbid_ssh(project)
    compile_with_mpich(project)
    manifest = """
        defaults: {launcher: mpi, nodes: 2, gpus: 2, timeout: 1m}
        suites:
          sum: {run: [./sum], launcher_args: [--bind-to, none, --mca, pml, ob1]}
          crash: {run: [./sum, crash]}
          variables: {run: test $A$B = 12, launcher_args: [-genv, A, 1, -x, B=2]}
          other: {run: [./other]}
        """
    run = run_on(where, project, hosts, manifest)
    assert run.outcomes.pop("other") in ("failed", "crashed")
    assert run.outcomes == {"sum": "passed", "crash": "crashed", "variables": "passed"}
    assert run["sum"].attempt.output.count("MPICH: sum 6, 2 here") == 4
    assert run["crash"].reason.startswith("rank 3: was killed by SIGKILL")
    assert "sum 0" not in run["other"].attempt.output
    assert "built with Open MPI" in run.console


@pytest.mark.parametrize("version", ["4", "5"])
def test_a_program_of_mpich_does_not_pass_as_single_ranks_under_open_mpi(project, hosts, version):
    project.write({"sum.c": SUM})
    compile_with_mpich(project)
    if version == "5":
        use(project, "openmpi5")
    run = run_on("one host", project, hosts, "suites: {s: {launcher: mpi, gpus: 2, run: [./sum]}}")
    assert run.exit_code == 1 and "sum 0" not in run["s"].attempt.output
    assert "built with MPICH" in run.console


@pytest.mark.parametrize("where", ["two hosts", "one host"])
def test_the_usual_arguments_of_mpirun_work(project, hosts, where):
    manifest = """
        defaults: {launcher: mpi, nodes: 2, run: [python3, -m, mpi4py.bench, helloworld]}
        suites:
          btl: {launcher_args: [--mca, btl, 'tcp,self', --mca, btl_tcp_if_exclude, 'docker0,lo']}
          oob: {launcher_args: [--mca, oob_tcp_if_exclude, docker0]}
          list: {launcher_args: [--mca, mca_base_env_list, WORD=here], run: test "$WORD" = here}
          ssh: {launcher_args: [--oversubscribe, --allow-run-as-root, -mca, plm_rsh_args, -p 22]}
        """
    assert run_on(where, project, hosts, manifest).counts == {"passed": 4}
