#include "common/os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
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

// posix_spawnp would search our PATH, not the child's.
Result<std::string> find_program(const std::string& name, const Environment& env,
                                 const fs::path& cwd) {
  if (contains(name, "/")) return name;
  const auto path = env.find("PATH");
  for (const auto folder :
       split(path != env.end() ? std::string_view(path->second) : "/usr/bin:/bin", ':')) {
    const fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    if (is_file(cwd / candidate) && access((cwd / candidate).c_str(), X_OK) == 0) return candidate;
  }
  return fail("can't run {}: it is not on PATH", quote(name));
}

}  // namespace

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
  if (request.argv.empty()) return fail("the command is empty");
  if (!request.cwd.empty() && !is_folder(request.cwd)) {
    return fail("the folder {} doesn't exist", quote(request.cwd));
  }
  const Environment env = request.env ? *request.env : current_environment();
  const auto program = find_program(request.argv[0], env, request.cwd);
  COORD_TRY(program);
  Strings variables;
  for (const auto& [name, value] : env) variables.push_back(fmt::format("{}={}", name, value));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Copies above every target, so that one redirection can't overwrite the source of the next.
  std::vector<Fd> copies;
  for (const auto& [target, source] : request.fds) {
    copies.emplace_back(fcntl(source, F_DUPFD_CLOEXEC, request.fds.rbegin()->first + 1));
    posix_spawn_file_actions_adddup2(&actions, copies.back().get(), target);
  }
  if (!request.fds.contains(STDIN_FILENO)) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  if (!request.cwd.empty()) posix_spawn_file_actions_addchdir_np(&actions, request.cwd.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  const int session = request.new_session ? POSIX_SPAWN_SETSID : 0;
  posix_spawnattr_setflags(
      &attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | session));

  pid_t child = 0;
  const int error = posix_spawn(&child, program->c_str(), &actions, &attributes,
                                c_strings(request.argv).data(), c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  return fail("can't run {}: {}", quote(request.argv[0]), std::generic_category().message(error));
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

void open_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Duration monotonic_now() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace coord
