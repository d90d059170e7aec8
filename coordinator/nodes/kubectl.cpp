#include "coordinator/nodes/kubectl.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/model/attempt.h"
#include "common/os/files.h"

namespace coord {

Result<Kubectl> Kubectl::open(const PodOptions& options, const std::string& run) {
  if (auto found = find_program("kubectl", current_environment()); !found)
    return fail("{}\n  hint: --kubernetes needs kubectl", found.error().message);
  Kubectl kubectl;
  kubectl.arguments_ = options.kubectl_args;
  kubectl.selector_ = fmt::format("--selector={}={}", kRunLabel, run);
  auto pod = kubectl.read_template(options.template_file).and_then([&](const std::string& merged) {
    return complete_pod(merged, options, run);
  });
  if (!pod) {
    return fail(
        "--pod-template {}: {}\n  hint: write it as a Pod that has only what you add, like "
        "spec: {{tolerations: [...]}}",
        quote(options.template_file), one_line(pod.error().message));
  }
  kubectl.pod_ = std::move(*pod);
  kubectl.pin_context();
  return kubectl;
}

// kubectl reads it, so that its YAML means what it does in the user's other files.
Result<std::string> Kubectl::read_template(const std::string& file) const {
  if (file.empty()) return pod_defaults();
  return call(
      {"patch", "--local", "--filename=-", "--type=merge", "--patch-file=" + file, "--output=json"},
      pod_defaults());
}

// The user may switch to another cluster while the run goes on. Of two flags, the later one counts.
void Kubectl::pin_context() {
  const std::string context =
      call({"config", "view", "--minify",
            R"(--output=jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace})"})
          .value_or("");
  const auto lines = split(context, '\n');
  Strings pinned;
  if (lines.size() == 2) {
    pinned = {fmt::format("--context={}", lines[0]),
              fmt::format("--namespace={}", lines[1].empty() ? "default" : lines[1])};
  }
  if (const std::string own = namespace_of_pod(pod_); !own.empty())
    pinned.push_back("--namespace=" + own);
  arguments_.insert(arguments_.begin(), pinned.begin(), pinned.end());
}

Strings Kubectl::command(const Strings& arguments) const {
  Strings argv{"kubectl"};
  argv.insert(argv.end(), arguments_.begin(), arguments_.end());
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

Result<std::string> Kubectl::call(const Strings& arguments, std::string_view input,
                                  std::map<int, int> fds) const {
  constexpr Duration kLimit = std::chrono::minutes(2);
  // A file without a name, since a template may hold a site's secrets.
  const Fd file(memfd_create("kubectl-input", MFD_CLOEXEC));
  COORD_TRY(write_all(file.get(), input));
  lseek(file.get(), 0, SEEK_SET);
  fds[STDIN_FILENO] = file.get();
  const auto ran = capture({.argv = command(arguments), .fds = std::move(fds)}, kLimit);
  COORD_TRY(ran);
  if (ran->succeeded()) return ran->out;
  if (ran->timed_out) return fail("kubectl did not answer in {}", format_duration(kLimit));
  if (trim(ran->err).empty())
    return fail("kubectl {}", ExitStatus::from_wait_status(ran->wait_status).describe());
  // Its earlier lines are tries that failed, or the same for other pods.
  return fail("{}", shorten(split(trim(ran->err), '\n').back(), 1000));
}

Result<> Kubectl::create_pods(const Strings& names, const Fd& held) const {
  COORD_TRY(call({"create", "--filename=-"}, named_pods(pod_, names), {{3, held.get()}}));
  return {};
}

Result<> Kubectl::delete_pods(const Strings& names) const {
  Strings arguments{"delete", "pods", "--wait=false", "--ignore-not-found"};
  arguments.insert(arguments.end(), names.begin(), names.end());
  COORD_TRY(call(arguments));
  return {};
}

Result<std::map<std::string, PodStatus>> Kubectl::list_pods() const {
  return call({"get", "pods", selector_, "--output=json"}).and_then(read_pod_list);
}

Strings Kubectl::exec_command(const std::string& pod, const Strings& argv) const {
  Strings arguments{"exec", "--stdin", fmt::format("--container={}", kAgentContainer), pod, "--"};
  arguments.insert(arguments.end(), argv.begin(), argv.end());
  return command(arguments);
}

Strings Kubectl::clean_up_command() const {
  // Nobody reads its output by then, and a broken pipe would end it after the first pod.
  Strings argv{"/bin/sh", "-c", R"sh(exec >/dev/null 2>&1; read -r _; exec "$@")sh", "sh"};
  for (std::string& word :
       command({"delete", "pods", selector_, "--wait=false", "--request-timeout=1m"}))
    argv.push_back(std::move(word));
  return argv;
}

// Without the user's own arguments, which may hold a token.
std::string Kubectl::clean_up_line() const { return "kubectl delete pods " + selector_; }

}  // namespace coord
