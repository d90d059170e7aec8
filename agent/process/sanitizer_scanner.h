// Finds the first report of a sanitizer in one stream of a test's output.
#pragma once

#include "agent/process/line_finder.h"

namespace coord {

class SanitizerScanner {
 public:
  void feed(std::string_view bytes);
  // The line that opens the report, or empty.
  std::string finish();
  // LeakSanitizer speaks at the exit, and then exits with the code that a failed case has too.
  [[nodiscard]] bool saw_leak() const { return saw_leak_; }

 private:
  void read_line(std::string_view line);

  LineFinder finder_{{"Sanitizer", " runtime error: ", "========= "}};
  std::string report_;
  bool saw_leak_ = false;
};

}  // namespace coord
