#include "coordinator/page/data_writer.h"
#include "coordinator/page/frame.h"

#include <algorithm>

namespace coord::page {

void DataWriter::text(std::string_view text, std::size_t max_bytes) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (text.size() <= max_bytes && std::all_of(text.begin(), text.end(), is_plain)) {
    writer_.text(text);
  } else {
    writer_.text(printable(shorten(text, max_bytes)));
  }
}

std::string DataWriter::set_in(std::string_view frame) const {
  const std::size_t mark = frame.find(kDataMark);
  std::string html(frame.substr(0, mark));
  // Without a `<`, nothing can end the element. JSON has them only inside strings.
  std::string_view rest = json_;
  for (std::size_t at = 0; (at = rest.find('<')) != std::string_view::npos;) {
    html.append(rest.substr(0, at)).append("\\u003c");
    rest.remove_prefix(at + 1);
  }
  html.append(rest).append(frame.substr(mark + kDataMark.size()));
  return html;
}

}  // namespace coord::page
