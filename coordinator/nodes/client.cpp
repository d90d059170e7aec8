#include "coordinator/nodes/client.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/wire/tunnel.h"

namespace coord {
namespace {

constexpr std::size_t kLastLines = 4;

Strings read_ready_lines(Fd& fd, LineSplitter& splitter) {
  Strings lines;
  if (!fd) return lines;
  const auto keep = [&](std::string_view line) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  };
  std::string bytes;
  if (append_ready(fd, bytes)) {
    splitter.feed(bytes, keep);
  } else {
    fd.close();
    splitter.finish(keep);
  }
  return lines;
}

}  // namespace

Result<Client> Client::start(const Strings& argv, const Environment& env) {
  auto in = make_pipe();
  COORD_TRY(in);
  auto out = make_pipe();
  COORD_TRY(out);
  auto err = make_pipe();
  COORD_TRY(err);
  const auto pid = spawn({.argv = argv,
                          .env = env,
                          .fds = {{STDIN_FILENO, in->read_end.get()},
                                  {STDOUT_FILENO, out->write_end.get()},
                                  {STDERR_FILENO, err->write_end.get()}},
                          .new_session = true});
  COORD_TRY(pid);
  Client client;
  client.program_ = argv.front();
  client.pid_ = *pid;
  client.input = std::move(in->write_end);
  client.output = std::move(out->read_end);
  client.errors_ = std::move(err->read_end);
  for (const Fd* fd : {&client.input, &client.output, &client.errors_}) set_nonblocking(*fd);
  return client;
}

void Client::watch(Poller& poller) const {
  if (output) poller.watch(output.get());
  if (errors_) poller.watch(errors_.get());
}

Strings Client::read_output() { return read_ready_lines(output, output_lines_); }

Strings Client::read_errors() {
  Strings lines = read_ready_lines(errors_, error_lines_);
  last_lines_.insert(last_lines_.end(), lines.begin(), lines.end());
  while (last_lines_.size() > kLastLines) last_lines_.pop_front();
  return lines;
}

std::string Client::last_words() const {
  if (!last_lines_.empty()) return join({last_lines_.begin(), last_lines_.end()}, "; ");
  return fmt::format("{} {}", program_, status_ ? status_->describe() : "said nothing");
}

bool Client::has_ended() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_)
    status_ = ExitStatus::from_wait_status(status);
  return status_.has_value();
}

void Client::signal(int number) {
  if (!has_ended()) kill(-pid_, number);
}

}  // namespace coord
