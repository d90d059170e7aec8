#include "coordinator/slices/durations.h"

#include "common/base/text.h"

namespace coord {

Result<std::map<std::string, Duration>> parse_durations(std::string_view text,
                                                        std::string_view name) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::map<std::string, Duration> durations;
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with(kDurationsTitle) &&
        parse_number<int>(split(line.substr(kDurationsTitle.size()), ':').front()) >
            kDurationsVersion) {
      return fail("{} is from a newer coord; this one reads version {}", quote(name),
                  kDurationsVersion);
    }
    if (trim(line).empty() || line.starts_with('#')) continue;
    const std::size_t tab = line.find('\t');
    const double seconds = parse_number<double>(line.substr(0, tab)).value_or(-1);
    const bool is_duration = seconds >= 0 && seconds <= to_seconds(kLongestDuration);
    if (tab == std::string_view::npos || tab + 1 == line.size() || !is_duration) {
      return fail(
          "{}:{}: {} is not seconds, a tab and a shard's id; `coord history --durations FILE` "
          "writes such a file",
          one_line(name), number, quote(line));
    }
    durations[std::string(line.substr(tab + 1))] =
        std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
  }
  return durations;
}

}  // namespace coord
