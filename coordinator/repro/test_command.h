// What a shard's framework runs, without the means by which an agent follows it.
#pragma once

#include "common/base/result.h"
#include "coordinator/repro/repro.h"

namespace coord {

struct TestCommand {
  std::string preamble;  // Lines of shell that set its own folder and variables.
  std::string words;
  bool takes_arguments = true;
  Strings notes;
};

Result<TestCommand> test_command(const Repro& repro);

}  // namespace coord
