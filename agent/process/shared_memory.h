// The segments that an attempt may have left in /dev/shm. They are only named, never removed:
// nothing records who made one, and other programs of the same user may want theirs to last.
#pragma once

#include <sys/types.h>

#include <map>

#include "common/base/text.h"

namespace coord {

class SharedMemory {
 public:
  // Notes what is there now.
  SharedMemory() : before_(list()) {}

  // Describes this user's segments that have appeared since, and that no process has open or
  // mapped. May block.
  [[nodiscard]] Strings leftovers() const;

 private:
  using Segments = std::map<ino_t, std::string>;

  static Segments list();

  Segments before_;
};

}  // namespace coord
