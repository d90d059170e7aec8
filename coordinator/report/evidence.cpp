#include "coordinator/report/evidence.h"

#include <algorithm>

#include "common/base/lines.h"
#include "common/base/pattern.h"
#include "common/os/find.h"

namespace coord {
namespace {

constexpr std::size_t kOutputLines = 50;
constexpr std::size_t kOutputLinesAfterRanks = 15;
constexpr std::size_t kStartLines = 60;
constexpr std::size_t kShownLines = 100;
constexpr std::size_t kShownBytes = 64 << 10;
constexpr std::size_t kShownFiles = 20;
constexpr std::size_t kMatchedLines = 100;

void add_tail(std::vector<Excerpt>& excerpts, const fs::path& folder, const fs::path& file,
              std::size_t lines) {
  std::string text = read_tail(folder / file, lines, kShownBytes).value_or("");
  if (!trim(text).empty()) excerpts.push_back({"end of " + file.native(), std::move(text)});
}

// For text whose first lines tell the most.
void add_start(std::vector<Excerpt>& excerpts, std::string title, std::string_view text) {
  Strings lines;
  for (const std::string_view line : split(trim(text), '\n')) {
    if (lines.size() < kStartLines) lines.emplace_back(line);
  }
  if (!text.empty()) excerpts.push_back({std::move(title), join(lines, "\n")});
}

void add_matches(std::vector<Excerpt>& excerpts, const fs::path& folder, const Strings& files,
                 const std::string& source) {
  const auto pattern = Pattern::compile(source);
  if (!pattern) return;
  Strings matches;
  std::size_t count = 0;
  for (const std::string& file : files) {
    std::size_t number = 0;
    LineSplitter lines(kShownBytes);
    const auto on_line = [&](std::string_view line) {
      ++number;
      if (!pattern->found_in(line) || ++count > kMatchedLines) return;
      matches.push_back(fmt::format("{}:{}: {}", one_line(file), number, line));
    };
    (void)read_chunks(folder / file, [&](std::string_view chunk) { lines.feed(chunk, on_line); });
    lines.finish(on_line);
  }
  if (count > kMatchedLines) matches.push_back(fmt::format("and {} more", count - kMatchedLines));
  if (count > 0) excerpts.push_back({"lines that match " + quote(source), join(matches, "\n")});
}

}  // namespace

Duration time_taken(const Shard& shard) {
  Duration total{};
  for (const Attempt& attempt : shard.attempts)
    total += std::max(attempt.end - attempt.start, Duration{});
  return total;
}

Strings places_of(const State& state, const Attempt& attempt) {
  Strings places;
  for (const Seat& seat : attempt.seats) {
    const NodeInfo& node = state.nodes[seat.node].info;
    Strings gpus;
    for (const int gpu : seat.gpus) gpus.push_back(node.inventory.gpus[gpu].id);
    places.push_back(gpus.empty() ? node.name : node.name + ":" + join(gpus, ","));
  }
  return places;
}

std::string place_of(const State& state, const Attempt& attempt) {
  Strings places = places_of(state, attempt);
  if (const std::size_t count = places.size(); count > 4) {
    places.resize(3);
    places.push_back(fmt::format("+{}", count - 3));
  }
  return one_line(join(places, " "));
}

Excerpt first_failure(const AttemptFiles& files) {
  if (!files.first_failed) return {};
  const std::string name = rank_log_name(*files.first_failed);
  const std::string text = read_tail(files.folder / name, kOutputLines, kShownBytes).value_or("");
  return {fmt::format("end of {}, which failed first", name),
          trim(text).empty() ? "(it printed nothing)" : text};
}

std::vector<Excerpt> gather_excerpts(const AttemptFiles& files, const Diagnosis& diagnosis,
                                     const LogRules& rules) {
  const fs::path& folder = files.folder;
  const std::size_t seats = files.seats;
  std::vector<Excerpt> excerpts;
  if (files.first_failed) excerpts.push_back(first_failure(files));
  add_start(excerpts, "the ranks' stacks, innermost call first", diagnosis.stacks);
  add_tail(excerpts, folder, kOutputLog, excerpts.empty() ? kOutputLines : kOutputLinesAfterRanks);
  const std::vector<PathGlob> shown = compile_globs(rules.show);
  Strings searched{std::string(kOutputLog)};
  for (std::size_t seat = 0; seat < seats; ++seat) {
    const fs::path out = artifact_folder_name(static_cast<int>(seat), seats);
    for (const std::string& file : files_under(folder / out)) {
      searched.push_back(out / file);
      const auto covers = [&](const PathGlob& glob) { return glob.covers(file); };
      if (excerpts.size() <= kShownFiles && std::any_of(shown.begin(), shown.end(), covers)) {
        add_tail(excerpts, folder, out / file, kShownLines);
      }
    }
  }
  if (!rules.grep.empty()) add_matches(excerpts, folder, searched, rules.grep);
  if (diagnosis.stacks.empty()) {
    add_start(excerpts, "start of " + hang_report_name(0),
              read_file(folder / hang_report_name(0), 32 << 20).value_or(""));
  }
  return excerpts;
}

}  // namespace coord
