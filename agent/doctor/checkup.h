// One finding of `coord doctor`.
#pragma once

#include <string>
#include <vector>

namespace coord {

struct Checkup {
  enum class Level {
    Ok,
    Warning,  // Something optional is absent, or some tests may suffer.
    Problem,
  };

  Level level = Level::Ok;
  std::string text;
  std::string fix;

  static Checkup ok(std::string text) { return {Level::Ok, std::move(text)}; }
  static Checkup warning(std::string text, std::string fix) {
    return {Level::Warning, std::move(text), std::move(fix)};
  }
  static Checkup problem(std::string text, std::string fix) {
    return {Level::Problem, std::move(text), std::move(fix)};
  }
};

using Checkups = std::vector<Checkup>;

}  // namespace coord
