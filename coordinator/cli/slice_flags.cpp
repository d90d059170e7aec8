// The flags that choose one slice of a run.
#include "coordinator/cli/flags.h"
#include "coordinator/slices/durations.h"

namespace coord {

void add_slice_flags(CLI::App& app, std::optional<Slice>& slice) {
  static constexpr int kMostSlices = 1000;
  const auto given = [&slice]() -> Slice& { return slice ? *slice : slice.emplace(); };
  auto* flag = add_value(
      app, "--slice", "K/N", "Only the K-th of N slices; `coord merge` joins them",
      [given](const std::string& text) -> Result<> {
        const auto parts = split(text, '/');
        const int number = parse_number<int>(parts.front()).value_or(0);
        const int count = parse_number<int>(parts.back()).value_or(0);
        if (parts.size() != 2 || number < 1 || number > count || count > kMostSlices) {
          return fail("{} is not K/N, such as 1/4: K counts from 1 to N, and N is at most {}",
                      quote(text), kMostSlices);
        }
        given().number = number;
        given().count = count;
        return {};
      });
  add_value(app, "--durations", "FILE",
            "Balance the slices by the durations in this file, which `coord history` writes",
            [given](const std::string& file) {
              return read_file(file, kMaxDurationsBytes)
                  .and_then([&](const std::string& text) { return parse_durations(text, file); })
                  .map([&](auto durations) { given().durations = std::move(durations); });
            })
      ->needs(flag);
}

}  // namespace coord
