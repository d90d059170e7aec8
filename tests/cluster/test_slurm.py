"""--slurm against a real Slurm. The GPUs are those of the fake driver."""

import collections
import os
import signal

import pytest

from support.harness import COORD, wait_until
from support.remote import WAITING, check_main_job, copy_main_job
from support.slurm import SlurmCluster

TRIVIAL = "suites: {s: {run: 'true', gpus: 0, each: node}}"

OWN_LAUNCHERS = r"""
    defaults:
      timeout: 40s
      env: {OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1"}
    suites:
      singleton: {run: [python3, -c, 'from mpi4py import MPI']}
      # The machine's two CPUs may be threads of one core.
      own-mpirun: {run: mpirun --use-hwthread-cpus -n 2 true, cpus: 2}
      stays:
        each: gpu
        run: |
          own="$(hostname):$CUDA_VISIBLE_DEVICES"
          mpirun --oversubscribe -n 2 sh -c "test \$(hostname):\$CUDA_VISIBLE_DEVICES = $own"
      ranks:
        launcher: per_rank
        nodes: 2
        gpus: 2
        run: test "${SLURM_NTASKS:-$WORLD_SIZE}" = "$WORLD_SIZE"
    """


@pytest.fixture
def slurm(project, hosts):
    cluster = SlurmCluster(project, hosts)
    yield cluster
    cluster.ask("scancel", "--user=root")
    wait_until(lambda: not cluster.jobs(), "Slurm has no job")


def granted(run):
    return {node["name"]: [gpu["id"] for gpu in node["gpus"]] for node in run.results["nodes"]}


def test_the_main_job_asks_for_an_allocation_and_gives_it_back(project, slurm):
    copy_main_job(project)
    project.env["COORD_NODES"] = '--slurm --slurm-args "-N2 -c2" --simulate-gpus 4'
    run = project.finish(slurm.start(COORD, "run", "manifests/full.yaml"))
    check_main_job(run, {"node1", "node2"})
    wait_until(lambda: not slurm.jobs(), "the job has ended")
    assert slurm.ask("squeue", "--noheader", "--states=all", "--format=%T") == ["COMPLETED"]


def test_the_main_job_runs_in_a_batch_job(project, slurm):
    copy_main_job(project)
    project.env["COORD_NODES"] = "--slurm --simulate-gpus 2"
    job = ["-N2", "--ntasks-per-node=2", "--gres=gpu:2", f"--output={project.root.parent}/job.log"]
    command = f"{COORD} run manifests/full.yaml; echo $? > ../exit-code"
    batch = slurm.start("sbatch", *job, "--wrap", command)
    wait_until((project.root.parent / "exit-code").exists, "the job has run")
    run = project.finish(batch)
    print((project.root.parent / "job.log").read_text())
    assert project.lines("../exit-code") == ["0"]
    check_main_job(run, {"node1", "node2"})


def test_a_tests_own_launcher_stays_on_its_node_and_its_gpus(project, slurm):
    project.write({"coord.yaml": OWN_LAUNCHERS})
    command = f"{COORD} run --slurm --simulate-gpus 2; echo $? > ../exit-code"
    batch = slurm.start("sbatch", "-N2", "-c4", "--gres=gpu:2", "--wrap", command)
    wait_until((project.root.parent / "exit-code").exists, "the job has run")
    run = project.finish(batch)
    assert (len(run.shards), set(run.outcomes.values())) == (7, {"passed"}), run.outcomes


def test_a_test_keeps_the_sites_variables_and_can_start_a_step_in_the_job(project, slurm):
    project.env["SLURM_SITE_SCRATCH"] = "it's here"
    manifest = """
        pass_env: [SLURM_NODEID]
        suites:
          s:
            each: node
            gpus: 0
            run: |
              echo "$SLURM_SITE_SCRATCH $SLURM_NODEID ${SLURM_PROCID-none} ${SLURM_JOB_ID-none}"
              srun --jobid="$COORD_JOB_ID" --overlap -N1 -n1 -w "$COORD_NODE" hostname
              srun -N1 -n1 sh -c '[ "$SLURM_JOB_ID" != "$COORD_JOB_ID" ]'
        """
    run = project.finish(slurm.start_run(manifest, "--slurm-args=-N2"))
    assert run.exit_code == 0
    for node in ("node1", "node2"):
        assert run[f"s[node={node}]"].attempt.output.startswith(f"it's here 0 none none\n{node}\n")


def test_each_agent_gets_what_the_job_has_on_its_node(project, slurm):
    project.env["CUDA_VISIBLE_DEVICES"] = "0,1,2,3"
    slurm.ask("salloc", "--no-shell", "--nodelist=node1", "--gres=gpu:1")
    for request, expected in {
        "-N2 --gres=gpu:2": {"node1": ["1", "2"], "node2": ["0", "1"]},
        "-N2 --gpus=7": {"node1": ["1", "2", "3"], "node2": ["0", "1", "2", "3"]},
        "-wnode1 --ntasks=2 --gpus-per-task=1": {"node1": ["1", "2"]},
    }.items():
        assert granted(project.finish(slurm.start_run(TRIVIAL, inside=request))) == expected


def test_a_job_without_gpus_uses_none_and_srun_carries_a_tunnel(project, slurm):
    bulk = os.urandom(2 << 20)
    (project.root / "bulk").write_bytes(bulk)
    manifest = """suites: {s: {run: 'cp -v bulk "$COORD_OUT"', gpus: 0, logs: {keep: always}}}"""
    flags = ["--slurm-args=-wnode2", "--tunnel", "--workspace=ship"]
    run = project.finish(slurm.start_run(manifest, *flags))
    assert granted(run) == {"node2": []}
    assert "granted no GPU" in run.console
    assert (run["s"].attempt.out / "bulk").read_bytes() == bulk


def test_a_job_is_given_back_however_coord_ends(project, slurm, tmp_path):
    (tmp_path / "signs").mkdir()
    manifest = WAITING.format(signs=tmp_path / "signs")
    whole = "--slurm-args=-N2 --gres=gpu:4"
    running = slurm.start_run(manifest, whole, "--node-timeout=1h")
    running.wait_until((tmp_path / "signs/node2").exists, "a test runs")
    for how in (signal.SIGKILL, signal.SIGINT):
        queued = slurm.start_run(manifest, whole)
        queued.wait_until(lambda queued=queued: "is queued" in queued.stdout, "it is queued")
        queued.send(how)
        queued.wait()
        wait_until(lambda: slurm.jobs() == ["RUNNING"], "the queued job is withdrawn")
    running.send(signal.SIGKILL)
    running.wait()
    wait_until(lambda: not slurm.jobs(), "the running job is given back")

    run = project.finish(slurm.start_run(TRIVIAL, "--slurm-args=--partition=nowhere"))
    assert run.exit_code == 3
    assert "invalid partition" in run.console.lower()


def test_reports_are_written_before_the_time_limit(project, slurm, tmp_path):
    project.write({"coord.yaml": WAITING.format(signs=tmp_path)})
    # --time counts in minutes.
    script = f"""
        scontrol update JobId=$SLURM_JOB_ID EndTime=now+15
        {COORD} run coord.yaml --slurm; code=$?
        SLURM_TIME_FORMAT=%s squeue --noheader --jobs=$SLURM_JOB_ID --format=%e; exit $code
        """
    run = project.finish(slurm.start("salloc", "--time=5", "sh", "-c", script))
    assert (run.exit_code, run.outcome) == (3, "incomplete")
    assert all("about to reach its time limit" in shard.reason for shard in run.shards.values())
    assert (run.folder / "results.json").stat().st_mtime < int(run.console.splitlines()[-1])


PREEMPTED = """
    defaults: {before: 'echo "$COORD_SHARD" >> ran', gpus: 0}
    suites:
      early: {run: "true", matrix: {i: [1, 2, 3]}}
      late:
        needs: early
        each: node
        run: '[ -e requeued ] || { touch began-$COORD_NODE; sleep 600; }'
      unit: {needs: early, pytest: test_it.py}
"""
SLOW_CASE = """
    import os, time
    def test_it():
        if not os.path.exists("requeued"):
            open("began-pytest", "w").close()
            time.sleep(600)
"""


def test_a_preempted_job_says_so_and_goes_on_when_it_is_requeued(project, slurm):
    project.write({"coord.yaml": PREEMPTED, "test_it.py": SLOW_CASE})
    log = project.root.parent / "job.log"
    command = f"exec {COORD} run --slurm --srun-args=--job-name=mine --out out --resume"
    command += " --node-timeout 5s"
    flags = ["-N2", "--exclusive", f"--output={log}", "--open-mode=append", "--wrap", command]
    (job,) = slurm.ask("sbatch", "--parsable", "--requeue", f"--chdir={project.root}", *flags)
    wait_until(lambda: len(list(project.root.glob("began-*"))) == 3, "three tests wait")
    steps = slurm.ask("scontrol", "show", "steps", job)
    assert steps.count("Name=mine") == 2
    # Slurm refuses to start a job again in the second in which it ended it.
    slurm.ask("srun", "--partition=urgent", "-N2", "--exclusive", "sleep", "2")
    project.write({"requeued": ""})
    assert f"Slurm job {job} was preempted" in log.read_text()
    assert "Hardware" not in log.read_text()

    # Slurm would keep a requeued job waiting for two minutes.
    slurm.ask("scontrol", "update", f"JobId={job}", "StartTime=now")
    states = ["squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T"]
    wait_until(lambda: slurm.ask(*states) in (["COMPLETED"], ["FAILED"]), "the job has ended")
    print(log.read_text())
    assert slurm.ask(*states) == ["COMPLETED"]
    ran = collections.Counter(name.partition("[")[0] for name in project.lines("ran"))
    assert ran == {"early": 3, "late": 4, "unit/test_it.py": 2}
