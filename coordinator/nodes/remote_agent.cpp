#include "coordinator/nodes/remote_agent.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <csignal>

namespace coord {
namespace {

constexpr int kMostLinesShown = 20;

Fd dial_own_port(int port) {
  Fd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS) {
    connection.close();
  }
  return connection;
}

}  // namespace

RemoteAgent::RemoteAgent(Client client, std::string script, Terms terms)
    : client_(std::move(client)),
      terms_(std::move(terms)),
      sending_(std::make_shared<const std::string>(std::move(script))),
      unsent_(*sending_),
      progressed_(monotonic_now()) {}

void RemoteAgent::watch(Poller& poller) {
  client_.watch(poller);
  if (tunnel_) tunnel_->watch(poller);
  if (!unsent_.empty()) poller.watch(client_.input.get(), nullptr, POLLOUT);
}

Strings RemoteAgent::advance() {
  Strings remarks;
  // Before the start it is banners, or will be the reason of a failure.
  for (std::string& line : client_.read_errors()) {
    if (stage_ == Stage::Running && ++lines_shown_ <= kMostLinesShown)
      remarks.push_back(std::move(line));
  }
  for (const std::string& line : client_.read_output()) {
    if (const std::size_t mark = line.find(kStartUpMark); mark != std::string::npos)
      on_line(std::string_view(line).substr(mark + kStartUpMark.size()), remarks);
  }
  write_more();
  if (stage_ == Stage::Running) {
    if (tunnel_->was_used() && !terms_.expects_tunnel && !std::exchange(tunnel_told_, true))
      remarks.emplace_back("its agent connects through a tunnel");
    if (!tunnel_->fault().empty()) give_up(tunnel_->fault());
  } else if (stage_ != Stage::Lacking && stage_ != Stage::Dismissed &&
             monotonic_now() - progressed_ > terms_.patience) {
    give_up(fmt::format("no answer for {} ({})", format_duration(terms_.patience),
                        client_.last_words()));
  }
  return remarks;
}

void RemoteAgent::on_line(std::string_view line, Strings& remarks) {
  constexpr std::string_view kFailed = "failed ";
  if (stage_ >= Stage::Running) return;
  progressed_ = monotonic_now();
  if (line.starts_with(kFailed)) {
    failure_ = line.substr(kFailed.size());
  } else if (line == "here") {
    stage_ = Stage::Looking;
  } else if (line == "lacks") {
    stage_ = Stage::Lacking;
  } else if (line == kStartedWord) {
    const Keys& keys = terms_.keys;
    // The pipe is empty, so this fits.
    write_ready(client_.input,
                fmt::format("{} {} {}\n", keys.secret_key, keys.public_key, keys.peer_key));
    tunnel_.emplace(std::move(client_.output), std::move(client_.input),
                    [port = terms_.port] { return dial_own_port(port); });
    unsent_ = {};
    sending_.reset();
    stage_ = Stage::Running;
  } else {
    remarks.emplace_back(line);
  }
}

void RemoteAgent::send_archive(std::shared_ptr<const std::string> archive) {
  write_ready(client_.input, fmt::format("{}\n", archive->size()));
  sending_ = std::move(archive);
  unsent_ = *sending_;
  stage_ = Stage::Copying;
  progressed_ = monotonic_now();
}

void RemoteAgent::write_more() {
  const std::size_t count = write_ready(client_.input, unsent_).value_or(unsent_.size());
  unsent_.remove_prefix(count);
  if (count > 0) progressed_ = monotonic_now();
}

void RemoteAgent::hang_up() {
  // Nothing on the node reads its input yet.
  if (stage_ == Stage::Connecting) client_.signal(SIGTERM);
  stage_ = Stage::Dismissed;
  unsent_ = {};
  client_.input.close();
  if (tunnel_) tunnel_->hang_up();
}

void RemoteAgent::give_up(std::string reason) {
  if (failure_.empty()) failure_ = std::move(reason);
  hang_up();
  client_.signal(SIGTERM);
}

std::optional<std::string> RemoteAgent::ending() {
  if (!client_.has_ended()) return std::nullopt;
  advance();
  if (!failure_.empty()) return failure_;
  return (tunnel_ ? "its agent ended: " : "") + client_.last_words();
}

}  // namespace coord
