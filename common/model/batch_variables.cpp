#include "common/model/batch_variables.h"

#include "common/base/glob.h"

namespace coord {
namespace {

std::string job_id_in(const std::map<std::string, std::string>& env) {
  for (const char* name : {"SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID"}) {
    if (const auto id = env.find(name); id != env.end() && !id->second.empty()) return id->second;
  }
  // Others than Grid Engine use this name too.
  return env.contains("SGE_ROOT") && env.contains("JOB_ID") ? env.at("JOB_ID") : "";
}

}  // namespace

const Strings& batch_variable_globs() {
  static const Strings globs{
      // Slurm: the job and its nodes,
      "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_JOB_NODELIST*", "SLURM_NODELIST*", "SLURM_NODE_ALIASES",
      "SLURM_JOB_NUM_NODES*", "SLURM_NNODES*", "SLURM_HOSTFILE", "SLURM_HET_*", "SLURM_PACK_*",
      // the step and its tasks,
      "SLURM_STEP_*", "SLURM_STEPID", "SLURM_NTASKS*", "SLURM_NPROCS*", "SLURM_TASKS_PER_NODE*",
      "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS", "SLURM_TASK_PID",
      "SLURM_SRUN_COMM_*", "SLURM_LAUNCH_NODE_IPADDR", "SLURM_MPI_TYPE", "SLURM_PMI*",
      // and what they hold.
      "SLURM_JOB_CPUS_PER_NODE*", "SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_*", "SLURM_CPU_BIND*",
      "SLURM_THREADS_PER_CORE", "SLURM_DISTRIBUTION", "SLURM_MEM_PER_*", "SLURM_MEM_BIND*",
      "SLURM_JOB_GPUS", "SLURM_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_*", "SLURM_GPU_BIND",
      "SLURM_TRES_*",
      // By these, a process joins the step of an srun that has started it.
      "PMI_FD", "PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_RANK", "PMI_SIZE", "PMIX_RANK",
      "PMIX_NAMESPACE", "PMIX_SERVER_*", "PMIX_DSTORE_*", "PMIX_GDS_MODULE", "PMIX_SECURITY_MODE",
      // Newer Slurms set these, so that MPICH and Intel MPI start their ranks with srun.
      "HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP",
      "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
      // PBS and Torque.
      "PBS_JOBID", "PBS_ENVIRONMENT", "PBS_NODEFILE", "PBS_GPUFILE", "PBS_NODENUM", "PBS_VNODENUM",
      "PBS_TASKNUM", "PBS_NP", "PBS_NUM_NODES", "PBS_NUM_PPN",
      // LSF.
      "LSB_JOBID", "LSB_HOSTS", "LSB_MCPU_HOSTS", "LSB_*_HOSTFILE", "LSB_DJOB_RANKFILE",
      "LSB_DJOB_NUMPROC", "LSB_MAX_NUM_PROCESSORS", "JSM_NAMESPACE_*",
      // Grid Engine.
      "PE_HOSTFILE", "NHOSTS", "NSLOTS"};
  return globs;
}

bool is_batch_variable(std::string_view name) {
  return any_id_glob_matches(batch_variable_globs(), name);
}

void drop_batch_variables(std::map<std::string, std::string>& env) {
  std::erase_if(env, [](const auto& variable) { return is_batch_variable(variable.first); });
}

std::map<std::string, std::string> kept_of_batch_job(const std::map<std::string, std::string>& env,
                                                     const Strings& pass_env) {
  std::map<std::string, std::string> kept;
  for (const auto& [name, value] : env) {
    if (is_batch_variable(name) && any_id_glob_matches(pass_env, name)) kept[name] = value;
  }
  if (std::string id = job_id_in(env); !id.empty()) kept["COORD_JOB_ID"] = std::move(id);
  return kept;
}

}  // namespace coord
