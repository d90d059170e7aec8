#include "common/model/node_text.h"

namespace coord {

NodeText NodeText::literal(std::string_view text) {
  NodeText result;
  for (const char c : text) result.encoded_.append(c == '$' ? 2 : 1, c);
  return result;
}

NodeText NodeText::from_encoded(std::string encoded) {
  NodeText result;
  result.encoded_ = std::move(encoded);
  return result;
}

NodeText& NodeText::operator+=(const NodeText& more) {
  encoded_ += more.encoded_;
  return *this;
}

std::string NodeText::resolve(const NodeFolders& folders) const {
  std::string text;
  std::string_view rest = encoded_;
  const auto take = [&](std::string_view code, std::string_view meaning) {
    if (!rest.starts_with(code)) return false;
    text += meaning;
    rest.remove_prefix(code.size());
    return true;
  };
  while (!rest.empty()) {
    if (take("$$", "$") || take("${root}", folders.root) || take("${out}", folders.out)) continue;
    text += rest.front();
    rest.remove_prefix(1);
  }
  return text;
}

}  // namespace coord
