#include "common/os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/os/files.h"

namespace coord {
namespace {

std::vector<char*> c_strings(const Strings& strings) {
  std::vector<char*> pointers;
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Each string in `block` ends with a NUL.
std::vector<char*> c_strings_in(std::string& block) {
  std::vector<char*> pointers;
  for (std::size_t at = 0; at < block.size(); at = block.find('\0', at) + 1)
    pointers.push_back(&block[at]);
  pointers.push_back(nullptr);
  return pointers;
}

const rlimit& first_file_limit() {
  static const rlimit first = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
  }();
  return first;
}

// The signals whose actions aren't the defaults. Our programs block signals, and set no action
// themselves.
const std::vector<int>& inherited_signals() {
  static const std::vector<int> numbers = [] {
    std::vector<int> found;
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action {};
      if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL)
        found.push_back(number);
    }
    return found;
  }();
  return numbers;
}

// What a child does before its exec. posix_spawn can't call prctl there.
struct ChildPlan {
  const SpawnRequest& request;
  const char* program;
  std::vector<char*> argv;
  std::vector<char*> env;
  std::map<int, int> fds;
  rlimit file_limit = first_file_limit();
  const std::vector<int>& changed_signals = inherited_signals();
  int error = 0;
};

// The child shares our memory until its exec, so this makes system calls only.
int become_child(void* argument) {
  ChildPlan& plan = *static_cast<ChildPlan*>(argument);
  const SpawnRequest& request = plan.request;
  for (const int number : plan.changed_signals) signal(number, SIG_DFL);
  // Fails where there is no Yama, and so no need.
  if (request.debuggable) prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
  bool ready = (!request.new_session || setsid() >= 0) &&
               (!request.new_group || setpgid(0, 0) == 0) &&
               (request.cwd.empty() || chdir(request.cwd.c_str()) == 0);
  for (const auto& [target, source] : plan.fds) ready = ready && dup2(source, target) >= 0;
  if (ready) {
    setrlimit(RLIMIT_NOFILE, &plan.file_limit);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    execve(plan.program, plan.argv.data(), plan.env.data());
  }
  plan.error = errno;
  _exit(127);
}

// As vfork does, but on a stack of the child's own. Sets `plan.error` if it fails.
pid_t start_child(ChildPlan& plan) {
  alignas(16) std::array<char, 64 << 10> stack;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child =
      clone(become_child, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &plan);
  if (child < 0) plan.error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child > 0 && plan.error != 0) wait_for(child);
  return child;
}

}  // namespace

Result<std::string> find_program(const std::string& name, const Environment& env,
                                 const std::string& cwd) {
  if (contains(name, "/")) return name;
  const auto path = env.find("PATH");
  for (const auto folder :
       split(path != env.end() ? std::string_view(path->second) : "/usr/bin:/bin", ':')) {
    const fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    if (is_file(cwd / candidate) && access((cwd / candidate).c_str(), X_OK) == 0) return candidate;
  }
  return fail("can't run {}: it is not on PATH", quote(name));
}

Environment current_environment() {
  Environment env;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      env.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return env;
}

Result<pid_t> spawn(const SpawnRequest& request) {
  return request.env ? spawn(request, *request.env) : spawn(request, current_environment());
}

Result<pid_t> spawn(const SpawnRequest& request, const Environment& env) {
  if (request.argv.empty()) return fail("the command is empty");
  if (!request.cwd.empty() && !is_folder(request.cwd)) {
    return fail("the folder {} doesn't exist", quote(request.cwd));
  }
  const auto program = find_program(request.argv[0], env, request.cwd);
  COORD_TRY(program);
  std::string variables;
  for (const auto& [name, value] : env) {
    // A NUL would start another variable.
    for (const std::string_view part : {std::string_view(name), {"="}, {value}})
      variables += part.substr(0, part.find('\0'));
    variables += '\0';
  }

  const auto nothing = open_file("/dev/null", O_RDONLY);
  COORD_TRY(nothing);
  ChildPlan plan{request, program->c_str(), c_strings(request.argv), c_strings_in(variables),
                 request.fds};
  plan.fds.emplace(STDIN_FILENO, nothing->get());
  // Every source must be above every target, so that no redirection overwrites that of the next.
  const int highest = plan.fds.rbegin()->first;
  std::vector<Fd> copies;
  for (auto& [target, source] : plan.fds) {
    if (source <= highest)
      source = copies.emplace_back(fcntl(source, F_DUPFD_CLOEXEC, highest + 1)).get();
    if (source < 0) return fail("can't run {}: {}", quote(request.argv[0]), system_error_text());
  }
  const pid_t child = start_child(plan);
  if (plan.error == 0) return child;
  return system_failure("can't run " + quote(request.argv[0]), plan.error);
}

int wait_for(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

Result<Captured> capture(SpawnRequest request, Duration limit) {
  auto out = make_pipe();
  COORD_TRY(out);
  auto err = make_pipe();
  COORD_TRY(err);
  request.fds[STDOUT_FILENO] = out->write_end.get();
  request.fds[STDERR_FILENO] = err->write_end.get();
  const auto child = spawn(request);
  COORD_TRY(child);
  out->write_end.close();
  err->write_end.close();

  Captured captured;
  std::array<pollfd, 2> ends{{{out->read_end.get(), POLLIN, 0}, {err->read_end.get(), POLLIN, 0}}};
  const Duration deadline = monotonic_now() + limit;
  std::string buffer;
  const auto any_open = [&] { return ends[0].fd >= 0 || ends[1].fd >= 0; };
  while (any_open() || waitpid(*child, &captured.wait_status, WNOHANG) == 0) {
    if (monotonic_now() > deadline) {
      kill(*child, SIGKILL);
      captured.timed_out = true;
      break;
    }
    poll(ends.data(), ends.size(), any_open() ? 100 : 1);
    for (pollfd& end : ends) {
      if (end.fd < 0 || end.revents == 0) continue;
      const std::string_view chunk = read_some(end.fd, buffer).value_or("");
      (&end == ends.data() ? captured.out : captured.err) += chunk;
      if (chunk.empty()) end.fd = -1;
    }
  }
  return captured;
}

std::string status_field(const std::string& proc_folder, std::string_view name) {
  const std::string status = read_file(proc_folder + "/status", 1 << 20).value_or("");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(name) && line.substr(name.size()).starts_with(':'))
      return std::string(trim(line.substr(name.size() + 1)));
  }
  return "";
}

void open_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

void raise_file_limit() {
  const rlimit most{first_file_limit().rlim_max, first_file_limit().rlim_max};
  setrlimit(RLIMIT_NOFILE, &most);
}

Duration monotonic_now() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace coord
