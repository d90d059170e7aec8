// What Python processes executed, as coverage.py has it. It says nothing of what they missed.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace coord {

// A jump between lines. A negative line enters or leaves a function.
using Arc = std::pair<int, int>;

struct Trace {
  std::string line_bits;  // Line n is bit n % 8 of byte n / 8. The last byte is never 0.
  std::vector<Arc> arcs;  // Sorted, with no repeats.

  void add_line(int line);
  void merge(const Trace& more);
  [[nodiscard]] std::vector<int> lines() const;
  // With the lines that its arcs pass, and no arcs.
  [[nodiscard]] Trace as_lines() const;

  bool operator==(const Trace&) const = default;
};

struct ExecutedFile {
  std::string tracer;  // The plugin that measured it, such as Cython's.
  std::map<std::string, Trace> contexts;

  void merge(const ExecutedFile& more);

  bool operator==(const ExecutedFile&) const = default;
};

struct Executed {
  std::map<std::string, ExecutedFile> files;
  bool has_lines_only = false;  // Some process measured no arcs, so the arcs can't be trusted.

  void merge(const Executed& more);
  [[nodiscard]] bool has_arcs() const;

  bool operator==(const Executed&) const = default;
};

}  // namespace coord
