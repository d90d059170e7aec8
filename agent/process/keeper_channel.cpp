#include "agent/process/keeper_channel.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "common/base/json_fields.h"

namespace coord::keeping {
namespace {

// Linux passes at most 253 at once.
constexpr std::size_t kFdsAtOnce = 250;

class FdMessage {
 public:
  FdMessage(char* bytes, std::size_t size, std::size_t fds) : bytes_{bytes, size} {
    header.msg_iov = &bytes_;
    header.msg_iovlen = 1;
    header.msg_control = control_.data();
    header.msg_controllen = CMSG_SPACE(fds * sizeof(int));
  }

  msghdr header{};

 private:
  iovec bytes_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kFdsAtOnce * sizeof(int))> control_{};
};

}  // namespace

sockaddr_un address_of(const fs::path& socket) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket.native().copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

void Run::replace(Launch& last) && {
  for (const std::string& name : unset) last.env.erase(name);
  for (auto& [name, value] : launch.env) last.env.insert_or_assign(name, std::move(value));
  launch.env = std::move(last.env);
  last = std::move(launch);
}

Run Channel::only_changes(const Run& order) {
  const Launch& whole = order.launch;
  Run brief{order.tag,
            {whole.argv, {}, whole.cwd, whole.output, whole.capture},
            order.deadline,
            order.clears};
  Environment& changed = brief.launch.env;
  std::set_difference(whole.env.begin(), whole.env.end(), last_env_.begin(), last_env_.end(),
                      std::inserter(changed, changed.end()));
  for (const auto& [name, value] : changed) last_env_[name] = value;
  if (last_env_.size() == whole.env.size()) return brief;
  for (const auto& [name, value] : std::exchange(last_env_, whole.env)) {
    if (!whole.env.contains(name)) brief.unset.push_back(name);
  }
  return brief;
}

void Channel::send(const Note& note, const std::vector<int>& fds) {
  const auto* order = std::get_if<Run>(&note);
  std::string line =
      order != nullptr ? to_json_text(Note(only_changes(*order))) : to_json_text(note);
  // Each batch of descriptors needs a byte to travel with, and JSON ignores blanks.
  line.append(fds.size() / kFdsAtOnce, ' ') += '\n';
  std::span<char> rest = line;
  for (std::size_t at = 0; at < fds.size(); at += kFdsAtOnce) {
    const std::size_t count = std::min(kFdsAtOnce, fds.size() - at);
    FdMessage message(rest.data(), at + count < fds.size() ? 1 : rest.size(), count);
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    *rights = {CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fds[at], count * sizeof(int));
    rest = rest.subspan(std::max<ssize_t>(sendmsg(fd(), &message.header, MSG_NOSIGNAL), 0));
  }
  (void)write_all(fd(), {rest.data(), rest.size()});
}

std::optional<std::vector<Note>> Channel::receive() {
  buffer_.resize(64 << 10);
  FdMessage message(buffer_.data(), buffer_.size(), kFdsAtOnce);
  const ssize_t size = recvmsg(fd(), &message.header, MSG_CMSG_CLOEXEC);
  if (size <= 0) return std::nullopt;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::vector<int> fds((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(fds.data(), CMSG_DATA(rights), fds.size() * sizeof(int));
    for (const int one : fds) received_.emplace_back(one);
  }
  const std::string_view bytes(buffer_.data(), size);
  std::vector<Note> notes;
  lines_.feed(bytes, [&](std::string_view line) {
    if (auto note = from_json_text<Note>(line)) notes.push_back(std::move(*note));
  });
  return notes;
}

}  // namespace coord::keeping
