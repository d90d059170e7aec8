#pragma once

#include <string>
#include <vector>

namespace coord {

// One finding of `coord doctor`.
struct Diagnosis {
  enum class Level {
    Ok,
    Warning,  // Something optional is absent, or some tests may suffer.
    Problem,
  };

  Level level = Level::Ok;
  std::string text;
  std::string fix;

  static Diagnosis ok(std::string text) { return {Level::Ok, std::move(text)}; }
  static Diagnosis warning(std::string text, std::string fix) {
    return {Level::Warning, std::move(text), std::move(fix)};
  }
  static Diagnosis problem(std::string text, std::string fix) {
    return {Level::Problem, std::move(text), std::move(fix)};
  }
};

using Diagnoses = std::vector<Diagnosis>;

}  // namespace coord
