#include "coordinator/report/tracebacks.h"

#include <re2/re2.h>

namespace coord {
namespace {

// How an error stands to the one before it.
enum class Tie { None, Effect, WhileHandling, Member, Sibling, Root };

class ChainReader {
 public:
  std::vector<ErrorChain> read(const std::vector<std::string_view>& lines) && {
    for (; number_ < lines.size(); ++number_) read_line(lines[number_]);
    return std::move(chains_);
  }

 private:
  void read_line(std::string_view line) {
    static const RE2 kMargin(R"((?:\[rank\d+\]: ?)?(E(?: |$))?(?: *\|)? *)");
    static const RE2 kError(R"([A-Za-z_][\w.<>]*(?:\(\w+\))?(?::(?: .*)?)?)");
    static const RE2 kMember(R"([+-]+ (\d+) -+)");
    re2::StringPiece rest(line.data(), line.size());
    re2::StringPiece mark;
    RE2::Consume(&rest, kMargin, &mark);
    const std::size_t depth = line.size() - rest.size();
    const std::string text(trim(line.substr(depth)));
    // pytest marks the lines of an error's message. A cut may have taken the first of them.
    const bool opens_message = !mark.empty() && !in_message_;
    in_message_ = !mark.empty() || contains(line, " [...");
    holds_more_ &= in_message_;
    if (text.empty()) return;
    const bool goes_on = std::exchange(lacks_words_, false);
    // pytest shows the code of each call, whose docstring may quote a traceback.
    const bool is_source =
        shows_source_ && line.starts_with("    ") && !trim(line).starts_with('|');
    shows_source_ |= mark.empty() && (text.starts_with("def ") || text.starts_with("async def "));
    int member = 0;
    if (opens_message) {
      add(text);
      holds_more_ = is_innermost_;
    } else if (text.starts_with("The above exception was the direct cause")) {
      tie_ = Tie::Effect;
    } else if (text.starts_with("During handling of the above exception")) {
      tie_ = Tie::WhileHandling;
    } else if (text.starts_with("Root Cause (first observed failure)")) {
      tie_ = Tie::Root;
    } else if (text.starts_with('+') && RE2::FullMatch(text, kMember, &member)) {
      tie_ = member == 1 ? Tie::Member : Tie::Sibling;
      frame_depth_ = std::string::npos;
    } else if (text.starts_with("traceback : Signal")) {
      add(text.substr(text.find("Signal")));
    } else if (text.starts_with("File \"") && !is_source) {
      frame_depth_ = depth;
    } else if (depth < frame_depth_ && RE2::FullMatch(text, kError)) {
      add(text);
    } else if (goes_on && std::isalpha(static_cast<unsigned char>(text.front())) != 0) {
      chains_.back().innermost += " " + text;  // numpy.testing begins on a new line.
    }
  }

  void add(const std::string& error) {
    static const RE2 kWrapper(R"(:$|Traceback \(most|: Caught \w+ in |RayTaskError)");
    const Tie tie = std::exchange(tie_, Tie::None);
    const bool is_wrapped = std::exchange(holds_more_, false) || is_wrapper_;
    if (chains_.empty() || (tie == Tie::None && !is_wrapped && !is_in_same_message())) {
      chains_.push_back({.errors = 0, .first_line = number_});
      is_innermost_ = true;
    } else {
      is_innermost_ = goes_deeper(tie, is_wrapped, error);
    }
    ErrorChain& chain = chains_.back();
    ++chain.errors;
    chain.last_line = number_;
    if (is_innermost_) chain.innermost = error;
    is_wrapper_ = RE2::PartialMatch(error, kWrapper);
    lacks_words_ = is_innermost_ && error.ends_with(':') && error.find(' ') == std::string::npos;
    frame_depth_ = 0;
  }

  // An error that pytest prints has no frames above it.
  [[nodiscard]] bool is_in_same_message() const { return in_message_ && frame_depth_ > 0; }

  [[nodiscard]] bool goes_deeper(Tie tie, bool is_wrapped, const std::string& error) const {
    // Programs catch these in order to try something else.
    static const RE2 kExpected(
        R"(^(?:KeyError|IndexError|AttributeError|StopIteration|ImportError|ModuleNotFoundError)\b)");
    const std::string& so_far = chains_.back().innermost;
    switch (tie) {
      case Tie::Root: return true;
      case Tie::Effect: return so_far.find(' ') == std::string::npos;
      case Tie::WhileHandling:
        return RE2::PartialMatch(so_far, kExpected) || error.starts_with("assert ") ||
               error.starts_with("AssertionError");
      case Tie::Member: return is_innermost_;
      case Tie::Sibling:
      case Tie::None: break;
    }
    return (is_wrapped && is_innermost_) || (is_echo(so_far) && !is_echo(error));
  }

  std::vector<ErrorChain> chains_;
  std::size_t number_ = 0;
  std::size_t frame_depth_ = 0;  // An error is named to the left of its frames.
  Tie tie_ = Tie::None;
  bool in_message_ = false;
  bool shows_source_ = false;
  // Of the latest error.
  bool is_innermost_ = false;
  bool is_wrapper_ = false;
  bool holds_more_ = false;
  bool lacks_words_ = false;
};

}  // namespace

std::vector<ErrorChain> error_chains(const std::vector<std::string_view>& lines) {
  return ChainReader().read(lines);
}

bool is_echo(std::string_view error) {
  static const RE2 kEcho(
      "Connection (?:closed|reset) by peer|CalledProcessError|ProcessExitedException");
  return RE2::PartialMatch({error.data(), error.size()}, kEcho);
}

}  // namespace coord
