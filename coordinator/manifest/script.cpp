#include "coordinator/manifest/script.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

namespace coord::manifest {
namespace {

constexpr std::string_view kWordEnds = " \t\n;&|()<>`";
constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::size_t kLongestSubscript = 256;

bool is_one_of(char c, std::string_view characters) {
  return characters.find(c) != std::string::npos;
}

class ScriptLexer {
 public:
  explicit ScriptLexer(std::string_view script) : rest_(script) {}

  std::vector<Spot> scan() {
    while (!rest_.empty()) step();
    return std::move(spots_);
  }

 private:
  enum class Syntax { Commands, Words, DoubleQuotes };

  // A construct that is still open.
  struct Frame {
    Syntax syntax = Syntax::Commands;
    std::string_view closer;
    std::optional<Spot> refused;  // Inherited by all that is nested in it.
    bool in_double_quotes = false;
    int parentheses = 0;
    int cases = 0;
    bool word_start = true;
    bool command_start = true;
  };

  struct HereDocument {
    std::string delimiter;
    bool strips_tabs = false;
  };

  Frame& frame() { return frames_.back(); }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  [[nodiscard]] bool at_word(std::string_view word) const {
    return rest_.starts_with(word) &&
           (rest_.size() == word.size() || is_one_of(rest_[word.size()], kWordEnds));
  }

  // Passes over text in which nothing nests.
  void pass(std::size_t length, Spot spot) {
    const std::string_view text = rest_.substr(0, length);
    if (spot != Spot::Comment) spot = frame().refused.value_or(spot);
    spots_.insert(spots_.end(), std::count(text.begin(), text.end(), kHole), spot);
    rest_.remove_prefix(text.size());
  }

  void open(Syntax syntax, std::string_view closer, std::optional<Spot> refused = {}) {
    const bool quoted =
        syntax == Syntax::DoubleQuotes || (syntax == Syntax::Words && frame().in_double_quotes);
    frames_.push_back({syntax, closer, frame().refused ? frame().refused : refused, quoted});
  }

  bool close() {
    const Frame& top = frame();
    if (top.closer.empty() || (top.closer == "]]" && !top.word_start)) return false;
    if (top.closer == ")" && (top.parentheses > 0 || top.cases > 0)) return false;
    if (!take(top.closer)) return false;
    frames_.pop_back();
    return true;
  }

  void step() {
    if (take("\\\n") || close()) return;
    if (frame().syntax == Syntax::Commands && frame().word_start && start_word()) return;
    if (frame().syntax != Syntax::DoubleQuotes && take_separator()) return;
    frame().word_start = frame().command_start = false;
    if (take("\\")) {
      pass(1, Spot::AfterBackslash);
    } else if (!take_quote() && !take_expansion() && !take_subscript()) {
      pass(1, frame().syntax == Syntax::DoubleQuotes ? Spot::DoubleQuotes : Spot::Bare);
    }
  }

  // What is special only at the start of a word.
  bool start_word() {
    if (rest_.starts_with('#')) {
      pass(rest_.find_first_of(frame().closer == "`" ? "\n`" : "\n"), Spot::Comment);
      return true;
    }
    if (take("((")) {
      open_arithmetic();
      return true;
    }
    if (!frame().command_start) return false;
    if (at_word("[[")) {
      take("[[");
      open(Syntax::Words, "]]", Spot::Conditional);
      return true;
    }
    // The `)` after a pattern of `case` closes nothing.
    if (at_word("case")) ++frame().cases;
    if (at_word("esac") && frame().cases > 0) --frame().cases;
    constexpr auto kLeadIns = std::to_array<std::string_view>(
        {"if", "then", "elif", "else", "while", "until", "do", "time", "!", "{"});
    return std::any_of(kLeadIns.begin(), kLeadIns.end(),
                       [&](std::string_view word) { return at_word(word) && take(word); });
  }

  bool take_separator() {
    const char c = rest_.front();
    if (c == '`' || !is_one_of(c, kWordEnds)) return false;
    const bool commands = frame().syntax == Syntax::Commands;
    frame().word_start = true;
    if (commands && take("<<<")) return true;
    if (commands && take("<<")) {
      read_delimiter();
      return true;
    }
    rest_.remove_prefix(1);
    if (is_one_of(c, "\n;&|()")) frame().command_start = true;
    if (c == '(') ++frame().parentheses;
    if (c == ')' && frame().parentheses > 0) --frame().parentheses;
    if (c == '\n' && commands) pass_here_documents();
    return true;
  }

  bool take_quote() {
    if (take("\"")) {
      open(Syntax::DoubleQuotes, "\"");
      return true;
    }
    if (frame().in_double_quotes) return false;
    if (take("'")) {
      pass(rest_.find('\''), Spot::SingleQuotes);
      take("'");
      return true;
    }
    if (!take("$'")) return false;
    while (!rest_.empty() && !take("'")) {
      pass(1, take("\\") ? Spot::AfterBackslash : Spot::DollarQuotes);
    }
    return true;
  }

  void open_arithmetic() {
    open(Syntax::Words, ")", Spot::Arithmetic);
    frame().parentheses = 1;
  }

  bool take_expansion() {
    if (take("$$")) return true;
    if (take("$((")) {
      open_arithmetic();
    } else if (take("$(")) {
      open(Syntax::Commands, ")");
    } else if (take("`")) {
      open(Syntax::Commands, "`");
    } else if (take("$[")) {
      open(Syntax::Words, "]", Spot::Arithmetic);
    } else if (take("${")) {
      // Only the word of ${name:-word} and its kin is safe: offsets and subscripts are evaluated.
      rest_.remove_prefix(std::min(rest_.find_first_not_of(kNameCharacters), rest_.size()));
      take(":");
      const bool gives_default = !rest_.empty() && is_one_of(rest_.front(), "-=+");
      open(Syntax::Words, "}", gives_default ? std::nullopt : std::optional(Spot::Parameter));
    } else {
      return false;
    }
    return true;
  }

  // The brackets of `name[index]=value`, and those nested in a subscript. Others are plain text.
  bool take_subscript() {
    if (!rest_.starts_with('[')) return false;
    if (frame().closer != "]") {
      const std::size_t end = rest_.substr(0, kLongestSubscript).find_first_of("]\n");
      if (frame().syntax != Syntax::Commands || end == std::string::npos) return false;
      const std::string_view after = rest_.substr(end);
      if (!after.starts_with("]=") && !after.starts_with("]+=")) return false;
    }
    take("[");
    open(Syntax::Words, "]", Spot::Subscript);
    return true;
  }

  void read_delimiter() {
    HereDocument document{{}, take("-")};
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    std::optional<char> quote;
    while (!rest_.empty() && (quote || !is_one_of(rest_.front(), kWordEnds))) {
      const char c = rest_.front();
      if (quote ? c == *quote : is_one_of(c, "'\"")) {
        quote = quote ? std::nullopt : std::optional(c);
      } else if (quote || c != '\\') {
        document.delimiter += c;
      }
      pass(1, Spot::HereDocument);
    }
    here_documents_.push_back(std::move(document));
  }

  void pass_here_documents() {
    for (const HereDocument& document : here_documents_) {
      while (!rest_.empty()) {
        std::string_view line = rest_.substr(0, rest_.find('\n'));
        pass(line.size() + 1, Spot::HereDocument);
        while (document.strips_tabs && line.starts_with('\t')) line.remove_prefix(1);
        if (line == document.delimiter) break;
      }
    }
    here_documents_.clear();
  }

  std::string_view rest_;
  std::vector<Frame> frames_{1};
  std::vector<HereDocument> here_documents_;  // Their text starts on the next line.
  std::vector<Spot> spots_;
};

}  // namespace

std::vector<Spot> find_spots(std::string_view script) {
  return is_one_of(kHole, script) ? ScriptLexer(script).scan() : std::vector<Spot>();
}

std::string_view refusal(Spot spot) {
  switch (spot) {
    case Spot::Bare:
    case Spot::DoubleQuotes:
    case Spot::SingleQuotes:
    case Spot::DollarQuotes:
    case Spot::Comment: break;
    case Spot::Arithmetic: return "inside $((...)) or ((...))";
    case Spot::Conditional: return "inside [[...]]";
    case Spot::Parameter: return "inside ${...}";
    case Spot::Subscript: return "in the index of an array";
    case Spot::HereDocument: return "in a here-document";
    case Spot::AfterBackslash: return "after a backslash";
  }
  return {};
}

std::string reference(std::string_view variable, Spot spot) {
  if (spot == Spot::DoubleQuotes) return fmt::format("${{{}}}", variable);
  if (spot == Spot::SingleQuotes) return fmt::format("'\"${{{}}}\"'", variable);
  if (spot == Spot::DollarQuotes) return fmt::format("'\"${{{}}}\"$'", variable);
  return fmt::format("\"${{{}}}\"", variable);
}

}  // namespace coord::manifest
