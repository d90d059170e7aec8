#include "coordinator/console/progress_text.h"

#include <algorithm>

#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::size_t kPaneColumns = 60;  // The least, where rows stand side by side.
constexpr std::size_t kPaneGap = 2;
constexpr std::size_t kLabelColumns = 24;
constexpr std::size_t kGaugeColumns = 16;
constexpr std::size_t kBarColumns = 60;

// Errs on the wide side: East Asian characters and emoji take two columns, and most others one.
std::size_t columns_of(std::string_view text) {
  std::size_t columns = 0;
  for (const unsigned char byte : text) columns += byte >= 0xE3 ? 2 : (byte & 0xC0) != 0x80 ? 1 : 0;
  return columns;
}

bool is_inside_character(std::string_view text, std::size_t at) {
  return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0) == 0x80;
}

// An id differs from its neighbours at its end; a sentence says the most at its start.
enum class Keep { Start, End };

std::string fit(std::string_view raw, std::size_t columns, Keep keep) {
  std::string text = one_line(shorten(raw, 4 * columns + 500));
  if (columns_of(text) <= columns) return text;
  const std::string mark(std::min<std::size_t>(columns, 2), '.');
  std::string_view rest = text;
  for (std::size_t width = columns_of(rest) + mark.size(); width > columns;) {
    std::size_t bytes = 1;
    while (is_inside_character(rest, keep == Keep::End ? bytes : rest.size() - bytes)) ++bytes;
    const std::size_t left = rest.size() - bytes;
    width -= columns_of(keep == Keep::End ? rest.substr(0, bytes) : rest.substr(left));
    rest = keep == Keep::End ? rest.substr(bytes) : rest.substr(0, left);
  }
  return keep == Keep::End ? mark + std::string(rest) : std::string(rest) + mark;
}

// A line that takes pieces until it is full.
class Strip {
 public:
  Strip(std::size_t columns, const Style& style) : room_(columns), style_(style) {}

  void add(std::string_view text, std::optional<Style::Tone> tone = {}, Keep keep = Keep::Start) {
    const std::string piece = fit(text, room_, keep);
    room_ -= columns_of(piece);
    text_ += tone && !piece.empty() ? style_.paint(*tone, piece) : piece;
  }
  void pad_until(std::size_t room) { add(std::string(room_ - std::min(room, room_), ' ')); }
  [[nodiscard]] std::size_t room() const { return room_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::size_t room_;
  const Style& style_;
  std::string text_;
};

// A GPU, the CPU slots of a node, or a whole node.
struct Tile {
  std::string label;
  std::string gauge;
  const Underway* longest = nullptr;
  std::size_t runners = 0;
  std::string trouble;

  void take(const Underway& runner) {
    if (runners++ == 0) longest = &runner;
  }
};

std::string trouble_of(const Node& node) {
  return node.lost          ? "lost: " + *node.lost
         : node.quarantined ? "quarantined: " + *node.quarantined
                            : "";
}

bool is_shown(const Node& node) { return !node.replaced && !node.from_earlier; }

// By name, with gpu2 before gpu10.
std::vector<NodeIndex> shown_nodes(const State& state) {
  std::vector<NodeIndex> order;
  for (const auto& [name, index] : state.node_names) {
    if (is_shown(state.nodes[index])) order.push_back(index);
  }
  std::stable_sort(order.begin(), order.end(), [&](NodeIndex a, NodeIndex b) {
    return state.nodes[a].info.name.size() < state.nodes[b].info.name.size();
  });
  return order;
}

// None if there would be more than `limit`.
std::optional<std::vector<Tile>> tiles_by_gpu(const State& state, const Outlook& outlook,
                                              std::size_t limit) {
  std::vector<Tile> tiles;
  std::vector<std::size_t> firsts(state.nodes.size());
  for (const NodeIndex index : shown_nodes(state)) {
    const Node& node = state.nodes[index];
    firsts[index] = tiles.size();
    for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
      const GpuStatus& status = node.gpu_status(gpu);
      std::string trouble = trouble_of(node);
      if (trouble.empty() && status.state != GpuState::Ok)
        trouble = fmt::format("{}: {}", name_of(status.state), status.reason);
      tiles.push_back({.label = gpu_name(node, gpu), .trouble = std::move(trouble)});
    }
    tiles.push_back({.label = node.info.name + ":cpu", .trouble = trouble_of(node)});
    if (tiles.size() > limit) return std::nullopt;
  }
  for (const Underway& runner : outlook.runners) {
    for (const Seat& seat : runner.attempt->seats) {
      const Node& node = state.nodes[seat.node];
      if (!is_shown(node)) continue;
      for (const int gpu : seat.gpus) tiles[firsts[seat.node] + gpu].take(runner);
      if (seat.gpus.empty()) tiles[firsts[seat.node] + node.taken.size()].take(runner);
    }
  }
  return tiles;
}

// "[###..!##]": in use, free, or out of use.
std::string gauge_of(const Node& node) {
  if (node.taken.empty()) return {};
  if (node.taken.size() > kGaugeColumns)
    return fmt::format("[{}/{}]", node.taken.size() - node.free_gpus, node.taken.size());
  std::string cells;
  for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
    const bool is_ok = node.is_usable() && node.gpu_status(gpu).state == GpuState::Ok;
    cells += node.taken[gpu] > 0 ? '#' : is_ok ? '.' : '!';
  }
  return "[" + cells + "]";
}

std::vector<Tile> tiles_by_node(const State& state, const Outlook& outlook) {
  std::vector<Tile> tiles;
  tiles.reserve(state.nodes.size());
  for (const Node& node : state.nodes)
    tiles.push_back(
        {.label = node.info.name, .gauge = gauge_of(node), .trouble = trouble_of(node)});
  for (const Underway& runner : outlook.runners) {
    for (const Seat& seat : runner.attempt->seats) tiles[seat.node].take(runner);
  }
  std::vector<Tile> shown;
  for (const NodeIndex index : shown_nodes(state)) shown.push_back(std::move(tiles[index]));
  return shown;
}

// Keeps the nodes whose work has run the longest, and sums up the others.
std::string keep_the_slowest(std::vector<Tile>& tiles, std::size_t count) {
  const auto since = [](const Tile& tile) {
    return tile.longest != nullptr ? tile.longest->attempt->start : kLongestDuration;
  };
  std::stable_sort(tiles.begin(), tiles.end(),
                   [&](const Tile& a, const Tile& b) { return since(a) < since(b); });
  std::size_t working = 0;
  std::size_t troubled = 0;
  for (std::size_t i = count; i < tiles.size(); ++i) {
    working += tiles[i].runners > 0 ? 1 : 0;
    troubled += tiles[i].runners == 0 && !tiles[i].trouble.empty() ? 1 : 0;
  }
  const std::size_t more = tiles.size() - count;
  tiles.resize(count);
  return fmt::format("and {}: {} at work, {} idle{}", count_of(more, "more node"), working,
                     more - working - troubled,
                     troubled > 0 ? fmt::format(", {} out of use", troubled) : "");
}

std::string clock_time(Duration time) {
  return format_duration(std::chrono::floor<std::chrono::seconds>(std::max(time, Duration{})));
}

struct TileLayout {
  std::size_t label = 0;
  std::size_t gauge = 0;
};

void draw_tile(Strip& strip, const Tile& tile, TileLayout layout, Duration now) {
  const std::size_t room = strip.room();
  strip.add(fit(tile.label, layout.label, Keep::End));
  strip.pad_until(room - std::min(room, layout.label + (layout.gauge > 0 ? 1 : 0)));
  strip.add(fmt::format("{:<{}}", tile.gauge, layout.gauge));
  if (tile.longest == nullptr) {
    strip.add(std::string(9, ' '));
    return tile.trouble.empty() ? strip.add("idle", Style::Tone::Faint)
                                : strip.add(tile.trouble, Style::Tone::Warning);
  }
  const auto& [shard, attempt] = *tile.longest;
  const Duration time = now - attempt->start;
  const bool is_near_timeout = time > shard->spec.timeout * 3 / 4;
  strip.add(fmt::format(" {:>6}  ", clock_time(time)),
            is_near_timeout ? std::optional(Style::Tone::Warning) : std::nullopt);
  std::string note;
  if (shard->spec.role != Role::Test) note += fmt::format(" ({})", name_of(shard->spec.role));
  if (attempt->turn.round > 0) note += fmt::format(" (try {})", attempt->turn.round + 1);
  if (tile.runners > 1) note += fmt::format(" +{}", tile.runners - 1);
  if (note.size() * 2 > strip.room()) note.clear();
  strip.add(fit(shard->spec.id, strip.room() - note.size(), Keep::End));
  strip.add(note, Style::Tone::Faint);
}

// Down the first pane, then down the next.
Strings draw_tiles(const std::vector<Tile>& tiles, std::size_t rows, std::size_t columns,
                   Duration now, const Style& style) {
  if (tiles.empty()) return {};
  TileLayout layout;
  for (const Tile& tile : tiles) {
    layout.label =
        std::max(layout.label, std::min(columns_of(one_line(tile.label)), kLabelColumns));
    layout.gauge = std::max(layout.gauge, tile.gauge.size());
  }
  const std::size_t panes = (tiles.size() + rows - 1) / rows;
  const std::size_t pane_columns = (columns + kPaneGap) / panes - kPaneGap;
  Strings lines((tiles.size() + panes - 1) / panes);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    Strip strip(pane_columns, style);
    draw_tile(strip, tiles[i], layout, now);
    const bool has_neighbour = i + lines.size() < tiles.size();
    lines[i % lines.size()] +=
        strip.text() + std::string(has_neighbour ? strip.room() + kPaneGap : 0, ' ');
  }
  return lines;
}

std::string draw_bar(const Outlook& outlook, std::size_t columns, const Style& style) {
  Strip strip(columns, style);
  // The words get the same room all along, so that the bar keeps its length.
  constexpr std::size_t kWordColumns = 60;
  const std::size_t cells = std::min(columns - std::min(columns, kWordColumns), kBarColumns);
  if (cells >= 8) {
    const std::size_t full = cells * outlook.ended / std::max<std::size_t>(outlook.total, 1);
    strip.add("[");
    strip.add(std::string(full, '='), outlook.failed > 0 ? Style::Tone::Bad : Style::Tone::Good);
    strip.add(std::string(cells - full, ' ') + "] ");
  }
  strip.add(fmt::format("{}/{}", outlook.ended, outlook.total));
  if (outlook.failed > 0) {
    strip.add(", ");
    strip.add(fmt::format("{} failed", outlook.failed), Style::Tone::Bad);
  }
  const std::string running = fmt::format(", {} running", outlook.runners.size());
  std::string times = "  " + clock_time(outlook.now);
  if (outlook.left) times += fmt::format(", about {} left", rough_duration(*outlook.left));
  if (running.size() + times.size() <= strip.room()) strip.add(running);
  strip.add(times);
  return strip.text();
}

}  // namespace

Strings live_view(const State& state, const Outlook& outlook, ScreenSize size, const Style& style) {
  constexpr std::size_t kWaitLines = 2;
  const std::size_t columns = std::max<std::size_t>(size.columns, 2) - 1;
  const std::size_t height = std::max<std::size_t>(size.rows * 2 / 3, 2) - 1;
  Strings lines{draw_bar(outlook, columns, style)};
  const auto add_line = [&](const std::string& text, Style::Tone tone) {
    Strip strip(columns, style);
    strip.add(text, tone);
    if (lines.size() < height) lines.push_back(strip.text());
  };
  if (height > 2 + kWaitLines) {
    std::size_t rows = height - 1 - kWaitLines;
    const std::size_t panes = std::max<std::size_t>(columns / kPaneColumns, 1);
    auto tiles = tiles_by_gpu(state, outlook, rows * panes);
    if (!tiles) tiles = tiles_by_node(state, outlook);
    const std::string others =
        tiles->size() > rows * panes ? keep_the_slowest(*tiles, --rows * panes) : "";
    for (std::string& line : draw_tiles(*tiles, rows, columns, outlook.now, style))
      lines.push_back(std::move(line));
    if (!others.empty()) add_line(others, Style::Tone::Faint);
  }
  for (std::size_t i = 0; i < std::min(outlook.waits.size(), kWaitLines); ++i)
    add_line(outlook.waits[i], outlook.runners.empty() ? Style::Tone::Warning : Style::Tone::Faint);
  return lines;
}

}  // namespace coord
