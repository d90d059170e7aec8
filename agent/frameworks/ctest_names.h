// CTest wants a test's name to be unique only in its folder, while a shard's id is unique in the
// run.
#pragma once

#include "common/model/findings.h"

namespace coord {

// Where a test is from. Either may be empty. Its backtrace is no help: ctest gives all tests of one
// name that of the last.
struct CtestOrigin {
  std::string working_folder;
  std::string program_folder;
};

// Puts their folders before the names that several tests have, also where another test waits for
// one of them. `origins` has one for each item.
void rename_namesakes(std::vector<FoundItem>& items, const std::vector<CtestOrigin>& origins);

}  // namespace coord
