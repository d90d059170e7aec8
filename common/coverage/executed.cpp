#include "common/coverage/executed.h"

#include <algorithm>
#include <iterator>

namespace coord {

void Trace::add_line(int line) {
  constexpr int kLastPlausibleLine = 1 << 24;
  if (line < 0 || line > kLastPlausibleLine) return;
  line_bits.resize(std::max<std::size_t>(line_bits.size(), line / 8 + 1));
  line_bits[line / 8] = static_cast<char>(line_bits[line / 8] | (1 << (line % 8)));
}

void Trace::merge(const Trace& more) {
  line_bits.resize(std::max(line_bits.size(), more.line_bits.size()));
  std::transform(more.line_bits.begin(), more.line_bits.end(), line_bits.begin(), line_bits.begin(),
                 [](char a, char b) { return static_cast<char>(a | b); });
  if (std::includes(arcs.begin(), arcs.end(), more.arcs.begin(), more.arcs.end())) return;
  std::vector<Arc> all;
  std::set_union(arcs.begin(), arcs.end(), more.arcs.begin(), more.arcs.end(),
                 std::back_inserter(all));
  arcs = std::move(all);
}

std::vector<int> Trace::lines() const {
  std::vector<int> all;
  for (std::size_t bit = 0; bit < 8 * line_bits.size(); ++bit) {
    if ((line_bits[bit / 8] >> (bit % 8) & 1) != 0) all.push_back(static_cast<int>(bit));
  }
  return all;
}

Trace Trace::as_lines() const {
  Trace trace{line_bits};
  for (const auto& [from, to] : arcs) {
    if (from > 0) trace.add_line(from);
    if (to > 0) trace.add_line(to);
  }
  return trace;
}

void ExecutedFile::merge(const ExecutedFile& more) {
  if (tracer < more.tracer) tracer = more.tracer;
  for (const auto& [context, trace] : more.contexts) contexts[context].merge(trace);
}

void Executed::merge(const Executed& more) {
  has_lines_only |= more.has_lines_only;
  for (const auto& [path, file] : more.files) files[path].merge(file);
}

bool Executed::has_arcs() const {
  for (const auto& [path, file] : files) {
    for (const auto& [context, trace] : file.contexts) {
      if (!trace.arcs.empty()) return true;
    }
  }
  return false;
}

}  // namespace coord
