#include "agent/workspace/upload.h"

#include <fcntl.h>

#include <algorithm>

#include "common/os/disk_space.h"

namespace coord {

std::vector<std::uint64_t> Upload::hold(std::vector<Artifact> artifacts) {
  held_ = std::move(artifacts);
  std::vector<std::uint64_t> sizes;
  for (const Artifact& artifact : held_) sizes.push_back(artifact.size.value_or(0));
  return sizes;
}

void Upload::admit(const ArtifactRoom& room) {
  for (std::size_t i = 0; i < held_.size(); ++i) {
    if (i < room.files) {
      waiting_.push_back(std::move(held_[i]));
    } else {
      leave_out(held_[i], room.reason);
    }
  }
  held_.clear();
}

void Upload::cut(const std::string& reason) {
  admit({.reason = reason});
  const auto first = std::find_if(waiting_.begin(), waiting_.end(),
                                  [](const Artifact& one) { return one.size.has_value(); });
  for (auto artifact = first; artifact != waiting_.end(); ++artifact)
    leave_out(*artifact, reason, file_ && artifact == waiting_.begin());
  waiting_.erase(first, waiting_.end());
  if (waiting_.empty()) file_.close();
}

void Upload::leave_out(const Artifact& artifact, const std::string& reason, bool is_begun) {
  left_out_[reason].push_front(fmt::format("{}{} ({})", is_begun ? "the end of " : "",
                                           one_line(artifact.name),
                                           format_size(artifact.size.value_or(0))));
}

Strings Upload::name_left_out(const Ship& ship) const {
  constexpr std::ptrdiff_t kMostNamed = 10;
  constexpr const char* kList = "left-out.txt";
  Strings warnings;
  for (const auto& [reason, names] : left_out_) {
    const auto named = std::min(kMostNamed, std::ssize(names));
    std::string& text = warnings.emplace_back(fmt::format(
        "{}, so it left out {}", reason, join({names.begin(), names.begin() + named}, ", ")));
    if (named == std::ssize(names)) continue;
    text += fmt::format(" and {} more, which its {} lists", std::ssize(names) - named, kList);
    for (const std::string& name : names) ship(kList, name + "\n");
  }
  return warnings;
}

void Upload::send_piece(const Ship& ship) {
  const Artifact& artifact = waiting_.front();
  if (!file_) {
    std::error_code error;
    left_ = fs::file_size(artifact.file, error);
    auto opened = open_file(artifact.file, O_RDONLY | O_NONBLOCK);
    if (error || !opened) return waiting_.pop_front();
    file_ = std::move(*opened);
    left_ = std::min<std::uintmax_t>(left_, artifact.size.value_or(left_));
  }
  const std::string_view bytes = read_some(file_.get(), buffer_).value_or("").substr(0, left_);
  ship(artifact.name, bytes);
  left_ -= bytes.size();
  if (bytes.empty() || left_ == 0) {
    file_.close();
    waiting_.pop_front();
  }
}

}  // namespace coord
