#include "coordinator/nodes/slurm_output.h"

#include <algorithm>
#include <cstdint>

#include "coordinator/nodes/host_list.h"

namespace coord {
namespace {

// "gpu:a100:2(IDX:0,3),gpu:1(IDX:4),nic:1" gives 3.
int count_gres_gpus(std::string_view list) {
  int count = 0;
  for (const std::string_view entry : split(list, ',')) {
    if (!entry.starts_with("gpu:")) continue;
    const auto fields = split(entry.substr(0, entry.find('(')), ':');
    count = std::min(count + parse_number<std::uint16_t>(fields.back()).value_or(0), 1 << 16);
  }
  return count;
}

}  // namespace

std::optional<Duration> parse_slurm_time(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto days =
      parse_number<std::uint16_t>(dash == std::string_view::npos ? "0" : text.substr(0, dash));
  const auto fields = split(text.substr(dash + 1), ':');
  if (!days || fields.size() < 2 || fields.size() > 3) return std::nullopt;
  std::int64_t seconds = 0;
  for (const std::string_view field : fields) {
    const auto number = parse_number<std::uint16_t>(field);
    if (!number) return std::nullopt;
    seconds = seconds * 60 + *number;
  }
  return std::chrono::days(*days) + std::chrono::seconds(seconds);
}

std::map<std::string, int> parse_granted_gpus(std::string_view text) {
  constexpr std::string_view kNodes = "Nodes=";
  constexpr std::string_view kGres = "GRES=";
  std::map<std::string, int> granted;
  // "Nodes=gpu[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:4(IDX:0-3)"
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(trim(line), ' ');
    if (!words.front().starts_with(kNodes) || !words.back().starts_with(kGres)) continue;
    const int count = count_gres_gpus(words.back().substr(kGres.size()));
    for (const std::string& node :
         parse_host_list(words.front().substr(kNodes.size())).value_or(Strings{})) {
      if (count > 0) granted.emplace(node, count);
    }
  }
  return granted;
}

}  // namespace coord
