#include "agent/process/keeper_channel.h"

#include "common/base/json.h"

namespace coord::keeping {

void Channel::send(const Note& note) { (void)write_all(fd(), to_json_text(note) + "\n"); }

std::optional<std::vector<Note>> Channel::receive() {
  const std::string_view bytes = read_some(fd(), buffer_).value_or("");
  if (bytes.empty()) return std::nullopt;
  std::vector<Note> notes;
  lines_.feed(bytes, [&](std::string_view line) {
    if (auto note = from_json_text<Note>(line)) notes.push_back(std::move(*note));
  });
  return notes;
}

}  // namespace coord::keeping
