// Text from the manifest that names folders which only the node can fill in.
#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace coord {

// The folders that only the node knows.
struct NodeFolders {
  std::string root;
  std::string out;
};

// Text in which the root and the attempt's output folder are still to be filled in. They are
// encoded as ${root} and ${out}, and a dollar sign as $$, so a user's text is never expanded.
class NodeText {
 public:
  NodeText() = default;
  static NodeText literal(std::string_view text);
  static NodeText root() { return from_encoded("${root}"); }
  static NodeText out() { return from_encoded("${out}"); }
  static NodeText from_encoded(std::string encoded);

  NodeText& operator+=(const NodeText& more);

  [[nodiscard]] std::string resolve(const NodeFolders& folders) const;
  [[nodiscard]] const std::string& encoded() const { return encoded_; }
  [[nodiscard]] bool empty() const { return encoded_.empty(); }

  bool operator==(const NodeText&) const = default;

 private:
  std::string encoded_;
};

}  // namespace coord
