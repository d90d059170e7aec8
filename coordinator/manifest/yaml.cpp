#include "coordinator/manifest/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <sstream>

#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/odd_spaces.h"
#include "coordinator/manifest/yaml_mistakes.h"

namespace coord::manifest {
namespace {

// Thrown through the parser, which has no other way to be stopped.
struct Stop {
  Diagnostic why;
};

bool is_standard_tag(std::string_view tag) {
  constexpr std::string_view kPrefix = "tag:yaml.org,2002:";
  if (!tag.starts_with(kPrefix)) return false;
  tag.remove_prefix(kPrefix.size());
  return tag == "str" || tag == "int" || tag == "float" || tag == "bool" || tag == "seq" ||
         tag == "map";
}

Position position_of(const Source& source, const YAML::Mark& mark) {
  return {&source, std::min<std::size_t>(std::max(mark.pos, 0), source.text().size())};
}

// Builds the tree, and refuses on the way what yaml-cpp lets through.
class YamlEvents final : public YAML::EventHandler {
 public:
  YamlEvents(const Source& source, Values& values, std::size_t& bytes_left,
             Diagnostics& diagnostics)
      : source_(source),
        bytes_left_(bytes_left),
        diagnostics_(diagnostics),
        tree_(values, diagnostics) {}

  [[nodiscard]] const Value* root() const { return tree_.root(); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (root() == nullptr) return;
    const auto mistake = text_after_document(at(mark));
    if (mistake) throw Stop{*mistake};
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (root() != nullptr && tree_.depth() == 0) return;  // A closing `---`.
    const std::size_t before = spend(mark, kValueBytes);
    remember(anchor, tree_.add_empty(place_of_empty(at(mark))), before);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (anchor >= anchors_.size() || anchors_[anchor].value == nullptr) {
      throw Stop{{at(mark), "this alias stands inside the value that it names",
                  "a value can't hold itself"}};
    }
    spend(mark, anchors_[anchor].bytes);
    tree_.add_again(*anchors_[anchor].value);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const std::size_t before = spend(mark, kValueBytes + text.size());
    check_tag(mark, tag);
    const Position start = skip_properties(at(mark));
    if (auto mistake = odd_space_in_scalar(start, text, tree_.expects_key()))
      throw Stop{std::move(*mistake)};
    const bool block_key = tree_.expects_key() && !open_.back().flow;
    if (auto mistake = misread_scalar(start, text, block_key)) throw Stop{std::move(*mistake)};
    Value& value = tree_.add_text(start, text);
    value.merges = tag == "?" && text == "<<";
    remember(anchor, value, before);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Value::Type::List, mark, tag, anchor, style);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Value::Type::Map, mark, tag, anchor, style);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Anchor {
    const Value* value = nullptr;
    std::size_t bytes = 0;
  };
  struct Open {
    YAML::anchor_t anchor;
    std::size_t bytes_left_before;
    bool flow;
  };

  [[nodiscard]] Position at(const YAML::Mark& mark) const { return position_of(source_, mark); }

  // Returns what was left before.
  std::size_t spend(const YAML::Mark& mark, std::size_t bytes) {
    if (bytes > bytes_left_) {
      throw Stop{{at(mark),
                  fmt::format("with its aliases written out, the manifest is over {} MiB",
                              kMaxTreeBytes / kMiB),
                  "aliases of aliases multiply; put what suites share under \"defaults\""}};
    }
    bytes_left_ -= bytes;
    return bytes_left_ + bytes;
  }

  void remember(YAML::anchor_t anchor, Value& value, std::size_t bytes_left_before) {
    if (anchor == YAML::NullAnchor) return;
    value.anchored = true;
    if (anchor >= anchors_.size()) anchors_.resize(anchor + 1);
    anchors_[anchor] = {&value, bytes_left_before - bytes_left_};
  }

  void check_tag(const YAML::Mark& mark, const std::string& tag) {
    // "!" is also the tag of every quoted text. Written out, it would vanish from `run: ! cmd`.
    const std::size_t begin = at(mark).offset;
    const auto properties = [&] {
      return source_.text().substr(begin, skip_properties(at(mark)).offset - begin);
    };
    if (tag.empty() || tag == "?" || is_standard_tag(tag)) return;
    if (tag == "!" && !contains(properties(), "!")) return;
    diagnostics_.add(at(mark), fmt::format("unknown YAML tag {}", quote(tag)),
                     "put a value that starts with \"!\" in quotes");
  }

  void open(Value::Type type, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    if (tree_.depth() >= kMaxDepth) throw Stop{nested_too_deep(at(mark))};
    check_tag(mark, tag);
    open_.push_back({anchor, spend(mark, kValueBytes), style == YAML::EmitterStyle::Flow});
    tree_.open(type, at(mark));
  }

  void close() {
    remember(open_.back().anchor, tree_.close(), open_.back().bytes_left_before);
    open_.pop_back();
  }

  const Source& source_;
  std::size_t& bytes_left_;
  Diagnostics& diagnostics_;
  TreeBuilder tree_;
  std::vector<Anchor> anchors_;
  std::vector<Open> open_;
};

}  // namespace

const Value* parse_yaml(const Source& source, Values& values, std::size_t& bytes_left,
                        Diagnostics& diagnostics) {
  const auto refuse = [&](const Diagnostic& why) -> const Value* {
    diagnostics.add(why.at, why.what, why.hint);
    return nullptr;
  };
  if (const auto mistake = unreadable_text(source)) return refuse(*mistake);
  YamlEvents events(source, values, bytes_left, diagnostics);
  try {
    std::istringstream stream{std::string(source.text())};
    YAML::Parser parser(stream);
    // The second call only looks at what follows. A loop would never end on some texts.
    if (parser.HandleNextDocument(events)) parser.HandleNextDocument(events);
  } catch (const Stop& stop) {
    return refuse(stop.why);
  } catch (const YAML::Exception& error) {
    return refuse(explain_syntax_error(position_of(source, error.mark), error.msg));
  }
  if (events.root() == nullptr || events.root()->is(Value::Type::Empty)) {
    return refuse({{&source, 0},
                   "the manifest is empty",
                   "the smallest one reads: suites: {unit: {pytest: tests}}"});
  }
  return events.root();
}

}  // namespace coord::manifest
