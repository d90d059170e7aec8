#pragma once

#include <string>

namespace coord {

// Which rule gave a key of a shard its value.
struct Setting {
  std::string key;
  std::string value;
  std::string source;  // Such as "override at full.yaml:12".
};

}  // namespace coord
