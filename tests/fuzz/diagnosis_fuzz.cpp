// Reads a node's file of ranks' stacks, and a log that may hold NCCL's warnings, errors and
// commands.
#include <cstdint>

#include "common/base/check.h"
#include "coordinator/console/ci_log.h"
#include "coordinator/report/error_text.h"
#include "coordinator/report/mentions.h"
#include "coordinator/report/nccl_warnings.h"
#include "coordinator/report/rank_groups.h"
#include "coordinator/report/style.h"

namespace coord {
namespace {

void read(std::string_view text) {
  if (const auto stacks = read_rank_stacks(text)) {
    const std::string summary = group_ranks({*stacks}, {{1, 0}}).summary;
    COORD_CHECK(summary.find_first_of("\n\r\x1b") == std::string::npos, "a summary is unsafe");
  }
  NcclWarnings warnings("rank");
  for (const std::string_view line : split(text, '\n')) warnings.read(0, line);
  COORD_CHECK(warnings.set_up_faults().empty() || !warnings.text().empty(),
              "a fault has no warning");
  (void)fingerprint(error_line(text), {std::string(text.substr(0, 3))});
  COORD_CHECK(!contains(error_of({.message = "m", .details = std::string(text)}), "\n"),
              "an error has several lines");
  for (const Mention& mention : mentions_in(text))
    COORD_CHECK(!mention.file.empty(), "a mention has no file");
  COORD_CHECK(!contains(disarm(text), "##["), "a command is left");
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
