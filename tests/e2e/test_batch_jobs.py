"""An agent's batch job is hidden from its tests. tests/cluster/test_slurm.py has a real one."""

import pytest

from support.harness import COORD

# For each system: its job's id, what launchers act on, and what a test may need.
SYSTEMS = {
    "slurm": (
        {"SLURM_JOB_ID": "42", "SLURM_JOBID": "42"},
        ["SLURM_NODELIST", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_STEP_ID", "PMIX_RANK", "PMI_FD"],
        ["SLURM_CONF", "SLURM_TMPDIR", "SLURM_CLUSTER_NAME", "PMIX_MCA_gds"],
    ),
    "pbs": ({"PBS_JOBID": "42"}, ["PBS_NODEFILE", "PBS_ENVIRONMENT"], ["PBS_O_WORKDIR"]),
    "lsf": ({"LSB_JOBID": "42"}, ["LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE"], ["LSF_ENVDIR"]),
    "sge": ({"JOB_ID": "42"}, ["PE_HOSTFILE", "NSLOTS"], ["SGE_ROOT"]),
}
MANIFEST = """
    setup: env > setup.env
    teardown: env > teardown.env
    suites:
      s: {run: env > shard.env}
      warm: {pytest: test_env.py, preload: [json]}
    """


def dumped(project, name):
    return dict(line.partition("=")[::2] for line in project.lines(f"{name}.env"))


@pytest.mark.parametrize("system", SYSTEMS)
def test_only_what_launchers_act_on_is_removed(project, system):
    job, hidden, kept = SYSTEMS[system]
    project.env |= job | dict.fromkeys(hidden + kept, "1")
    project.write({"test_env.py": "import os\ndef test(): os.system('env > warm.env')"})

    def check(name):
        env = dumped(project, name)
        assert {*job, *hidden, *kept} & set(env) - {"JOB_ID"} == set(kept), name
        assert env["COORD_JOB_ID"] == "42"

    assert project.run(MANIFEST).exit_code == 0
    for name in ("setup", "teardown", "shard", "warm"):
        check(name)
    project.call(COORD, "repro", "s")
    for name in ("setup", "teardown", "shard"):
        check(name)


def test_pass_env_brings_a_variable_back(project):
    project.env |= {"SLURM_JOB_ID": "42", "SLURM_NTASKS": "2", "SLURM_PROCID": "0"}
    project.run("{pass_env: [SLURM_JOB*, SLURM_NTASKS], suites: {s: {run: env > shard.env}}}")
    in_the_run = dumped(project, "shard")
    project.call(COORD, "repro", "s")
    for env in (in_the_run, dumped(project, "shard")):
        assert (env["SLURM_JOB_ID"], env["SLURM_NTASKS"], "SLURM_PROCID" in env) == (
            "42",
            "2",
            False,
        )
