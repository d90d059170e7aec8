// What the Xids of NVIDIA's driver mean: a fault of the GPU, or of the program that ran on it.
#pragma once

#include <vector>

#include "common/base/fields.h"
#include "common/base/result.h"

namespace coord {

// One `--xid CODE=hardware|test`.
struct XidRule {
  unsigned code = 0;
  bool is_hardware = false;

  static Result<XidRule> parse(std::string_view text);
  COORD_FIELDS(code, is_hardware)
};
using XidRules = std::vector<XidRule>;

// Whether it quarantines the GPU and excuses a failure there. Of the rules, the last one wins.
bool is_hardware_xid(unsigned code, const XidRules& rules);

// The driver has kept an uncorrected ECC error to the program that met it.
inline constexpr unsigned kContainedEccXid = 94;

// "Xid 79: fallen off the bus".
std::string describe_xid(unsigned code);

}  // namespace coord
