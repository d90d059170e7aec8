#pragma once

#include "common/base/text.h"

namespace coord {

// Replaces `forms` with *** in a file that comes in pieces, by holding back an end that one of them
// may start with.
class MaskedStream {
 public:
  std::string feed(const Strings& forms, std::string_view bytes, bool is_last);

 private:
  std::string held_;
  std::size_t hidden_ = 0;  // So much of `held_` belongs to a mask that is written already.
};

}  // namespace coord
