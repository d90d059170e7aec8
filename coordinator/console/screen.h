// Where the console's text goes. On a terminal, a view that is redrawn stands below it.
#pragma once

#include "common/base/text.h"

namespace coord {

struct ScreenSize {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

ScreenSize screen_size(int fd);

// A terminal that can be drawn on, and that is no CI's log.
bool has_live_screen(int fd);

// Between writes the cursor rests on an empty line above the view. So no line is ever counted, and
// erasing still works after a resize has wrapped the view. No mode of the terminal stays changed.
class Screen {
 public:
  // A live one erases its view before Ctrl-Z stops the process.
  Screen(int fd, bool is_live);

  // Both may block. `text` is whole lines.
  void write(std::string_view text);
  void write(std::string_view text, Strings view);

 private:
  int fd_;
  Strings view_;
};

}  // namespace coord
