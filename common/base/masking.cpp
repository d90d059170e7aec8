#include "common/base/masking.h"

#include <algorithm>

namespace coord {
namespace {

constexpr std::string_view kMask = "***";

// Where the end of `text` could be the start of `form`.
std::size_t start_of_partial(std::string_view text, std::string_view form) {
  std::size_t at = text.size() - std::min(text.size(), form.size() - 1);
  while (at < text.size() && !form.starts_with(text.substr(at))) ++at;
  return at;
}

}  // namespace

std::string MaskedStream::feed(const Strings& forms, std::string_view bytes, bool is_last) {
  const std::string text = std::move(held_.append(bytes));
  std::size_t cut = text.size();
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  for (const std::string& form : forms) {
    if (!is_last) cut = std::min(cut, start_of_partial(text, form));
    for (std::size_t at = 0; (at = text.find(form, at)) != std::string::npos; ++at)
      spans.emplace_back(at, at + form.size());
  }
  std::sort(spans.begin(), spans.end());
  std::string out;
  std::size_t done = hidden_;
  for (const auto& [begin, end] : spans) {
    if (begin >= cut) break;
    if (begin >= done) out.append(text, done, begin - done) += kMask;
    done = std::max(done, end);
  }
  if (done < cut) out.append(text, done, cut - done);
  held_ = text.substr(cut);
  hidden_ = done > cut ? done - cut : 0;
  return out;
}

}  // namespace coord
