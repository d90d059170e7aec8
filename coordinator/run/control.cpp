#include "coordinator/run/control.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/os/host.h"
#include "coordinator/store/layout.h"

namespace coord {
namespace {

constexpr std::string_view kLiveHeading = "coord-live 1";
constexpr char kGoodAnswer = '+';
constexpr char kBadAnswer = '-';

struct LiveRun {
  std::string host;
  fs::path socket;
};

std::optional<LiveRun> read_live_file(const fs::path& run_folder) {
  const std::string text = read_file(run_folder / kLiveFile, 4096).value_or("");
  const auto lines = split(text, '\n');
  if (lines.size() < 3 || lines[0] != kLiveHeading) return std::nullopt;
  return LiveRun{std::string(lines[1]), lines[2]};
}

template <class Call>
bool call_with_address(Call call, const Fd& socket, const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

ControlSocket::ControlSocket(fs::path run_folder) : run_folder_(std::move(run_folder)) {
  // What a coordinator that was killed has left.
  if (const auto dead = read_live_file(run_folder_);
      dead && dead->socket.filename() == "control" && !ask_live_run(run_folder_, "status")) {
    std::error_code error;
    if (fs::is_socket(dead->socket, error) && fs::remove(dead->socket, error))
      rmdir(dead->socket.parent_path().c_str());
  }
  auto folder = TempFolder::create_short();
  if (!folder) return;
  folder_ = std::move(*folder);
  const fs::path path = folder_.path() / "control";
  Fd made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (call_with_address(bind, made, path) && listen(made.get(), SOMAXCONN) == 0 &&
      replace_file(run_folder_ / kLiveFile, announcement())) {
    listener_ = std::move(made);
  }
}

std::string ControlSocket::announcement() const {
  return fmt::format("{}\n{}\n{}\n", kLiveHeading, host_name(),
                     (folder_.path() / "control").native());
}

ControlSocket::~ControlSocket() { unlink((run_folder_ / kLiveFile).c_str()); }

void ControlSocket::watch(Poller& poller, const Answer& answer) {
  clients_.remove_if([](const Client& client) { return !client.socket; });
  for (Client& client : clients_) {
    poller.watch(
        client.socket.get(), [&client, answer] { serve(client, answer); },
        client.unsent ? POLLOUT : POLLIN);
  }
  if (!listener_) return;
  poller.watch(listener_.get(), [this] {
    clients_.push_back(
        {Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK))});
  });
}

void ControlSocket::serve(Client& client, const Answer& answer) {
  if (!client.unsent) {
    std::string buffer;
    const Result<std::string> said =
        answer(std::string(read_some(client.socket.get(), buffer).value_or("")));
    client.unsent = said ? kGoodAnswer + *said : kBadAnswer + said.error().message;
    return;  // It is sent after the loop has handed what the request did to the journal.
  }
  const ssize_t sent =
      send(client.socket.get(), client.unsent->data(), client.unsent->size(), MSG_NOSIGNAL);
  if (sent > 0) client.unsent->erase(0, sent);
  if (client.unsent->empty() || (sent < 0 && errno != EAGAIN)) client.socket.close();
}

std::optional<Result<std::string>> ask_live_run(const fs::path& run_folder,
                                                const std::string& request) {
  const auto live = read_live_file(run_folder);
  const Fd link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 30};
  setsockopt(link.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  if (!live || !call_with_address(connect, link, live->socket) ||
      send(link.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return std::nullopt;
  }
  std::string text;
  std::string buffer;
  for (std::string_view piece; !(piece = read_some(link.get(), buffer).value_or("")).empty();)
    text += piece;
  if (text.empty()) return std::nullopt;
  if (text.front() == kBadAnswer) return fail(Error{text.substr(1)});
  return text.substr(1);
}

std::string other_host_of(const fs::path& run_folder) {
  const auto live = read_live_file(run_folder);
  return live && live->host != host_name() ? live->host : "";
}

}  // namespace coord
