#include "coordinator/manifest/placeholders.h"

#include <algorithm>

#include "coordinator/manifest/odd_spaces.h"

namespace coord::manifest {
namespace {

constexpr std::string_view kOpen = "${{";
constexpr std::string_view kClose = "}}";
// Keeps the search for a place short in a huge text that is full of mistakes.
constexpr std::size_t kMaxSearchBytes = 16'384;

class Lookup {
 public:
  Lookup(const Piece& piece, const Value& value, const Scope& scope, Context& context)
      : piece_(piece), value_(value), scope_(scope), context_(context) {}

  Meaning find() {
    if (!piece_.text.ends_with(kClose)) {
      return refuse("is never closed", "end it with }}, or write $${{ for the text ${{");
    }
    const std::string_view name =
        trim(piece_.text.substr(kOpen.size(), piece_.text.size() - kOpen.size() - kClose.size()));
    if (scope_.level == Level::Manifest) {
      return refuse("can't be used here", "this key takes no placeholders");
    }
    if (name == "root") return {Meaning::Type::Root};
    if (name == "out") return {Meaning::Type::Out};
    if (name == "file" || name == "name") return item(name == "file");
    const std::size_t dot = name.find('.');
    const std::string_view family = name.substr(0, dot);
    if (dot != std::string::npos && family == "vars") return variable(name.substr(dot + 1));
    if (dot != std::string::npos && family == "matrix") return matrix_value(name.substr(dot + 1));
    if (dot != std::string::npos && family == "match") return capture(name.substr(dot + 1));
    if (const auto space = name_odd_space_in(name)) {
      return refuse("holds " + *space, "replace it with a plain space");
    }
    return refuse("is unknown", family == "env"
                                    ? "in a script, write $NAME for a variable of the environment"
                                    : suggest(family, {"file", "name", "out", "root", "matrix.KEY",
                                                       "vars.NAME", "match.N"}));
  }

 private:
  Meaning refuse(std::string_view why, std::string hint) {
    context_.errors.add(place_of(piece_, value_),
                        fmt::format("placeholder {} {}", shorten(piece_.text, 80), why),
                        std::move(hint));
    return {};
  }

  Meaning too_early() {
    return refuse("can't be used here",
                  scope_.level == Level::Suite
                      ? "this key takes only ${{ vars.NAME }}"
                      : "this key is read before the suite's items are found");
  }

  Meaning item(bool as_file) {
    if (scope_.level < Level::Shard) return too_early();
    if (scope_.kind && !(as_file ? kWithFiles : kWithItems).has(*scope_.kind)) {
      return refuse(fmt::format("has no value in {}", quote(scope_.id)),
                    *scope_.kind == Kind::Run
                        ? "add \"files\" or \"list\" to run the command once for each item"
                        : "its items are not files: use ${{ name }}");
    }
    if (scope_.item == nullptr) return {Meaning::Type::Pending};
    return {as_file ? Meaning::Type::File : Meaning::Type::Found, *scope_.item};
  }

  Meaning variable(std::string_view name) {
    if (const auto found = context_.vars.find(name); found != context_.vars.end()) {
      return {Meaning::Type::Written, found->second};
    }
    std::string hint;
    if (context_.errors.would_show(place_of(piece_, value_))) {
      Names names;
      for (const auto& declared : context_.vars) names.emplace_back(declared.first);
      hint = suggest(name, names);
    }
    return refuse("is not declared", hint.empty() ? "give it a default under \"vars\"" : hint);
  }

  Meaning matrix_value(std::string_view path) {
    if (scope_.level < Level::Entry) return too_early();
    if (scope_.matrix == nullptr) return {Meaning::Type::Pending};
    const std::string_view key = path.substr(0, path.find('.'));
    const Names& keys = scope_.matrix->keys;
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) {
      return refuse(fmt::format("names no matrix key of {}", quote(scope_.id)),
                    keys.empty() ? "give the suite a \"matrix\"" : suggest(key, keys));
    }
    if (scope_.entry == nullptr) return {Meaning::Type::Pending};
    for (const Member& member : scope_.entry->values) {
      if (member.key->text != key) continue;
      if (key == path) return {Meaning::Type::Written, name_of_value(*member.value)};
      return field(*member.value, path.substr(key.size() + 1));
    }
    return {Meaning::Type::Written};  // `include` gave the key to other entries only.
  }

  Meaning field(const Value& map, std::string_view name) {
    if (const Value* found = map.find(name)) return {Meaning::Type::Written, found->text};
    return refuse(fmt::format("has no value in {}", quote(scope_.id)),
                  fmt::format("give the matrix value {} at {} a field {}",
                              quote(name_of_value(map)), file_and_line(map.at), quote(name)));
  }

  Meaning marker_argument(std::string_view name) {
    if (scope_.arguments == nullptr) return {Meaning::Type::Pending};
    const auto found = scope_.arguments->find(std::string(name));
    if (found != scope_.arguments->end() && found->second.find('\0') == std::string::npos)
      return {Meaning::Type::Found, found->second};
    return refuse(fmt::format("has no value for {}", quote(scope_.id)),
                  fmt::format("give that case's marker the argument {}", quote(name)));
  }

  Meaning capture(std::string_view digits) {
    if (scope_.level < Level::Shard) return too_early();
    const auto group = parse_number<int>(digits);
    if (scope_.has_marker && !(group && scope_.groups)) return marker_argument(digits);
    if (!scope_.groups) {
      return refuse("has no value here",
                    "use it in an override whose \"match\" has \"contents\" or \"case_marker\"");
    }
    if (!group || *group < 1 || *group > *scope_.groups) {
      return refuse(fmt::format("names no group: the pattern has {}",
                                count_of(static_cast<std::size_t>(*scope_.groups), "group")),
                    "groups are the (...) of \"contents\", and count from 1");
    }
    if (scope_.captures == nullptr) return {Meaning::Type::Pending};
    const std::string& text = (*scope_.captures)[*group - 1];
    if (text.find('\0') != std::string::npos) {
      return refuse(fmt::format("captured a NUL byte for {}", quote(scope_.id)),
                    "make the group narrower");
    }
    return {Meaning::Type::Found, text};
  }

  const Piece& piece_;
  const Value& value_;
  const Scope& scope_;
  Context& context_;
};

}  // namespace

std::vector<Piece> split_placeholders(std::string_view text) {
  std::vector<Piece> pieces;
  for (std::size_t open = 0; (open = text.find(kOpen)) != std::string::npos;) {
    const bool escaped = open > 0 && text[open - 1] == '$';
    if (open > 0) pieces.push_back({text.substr(0, escaped ? open - 1 : open)});
    text.remove_prefix(open);
    const std::size_t close = text.find(escaped ? "{{" : kClose);
    pieces.push_back(
        {text.substr(0, close == std::string::npos ? std::string::npos : close + 2), !escaped});
    text.remove_prefix(pieces.back().text.size());
  }
  if (!text.empty()) pieces.push_back({text});
  return pieces;
}

Position place_of(const Piece& piece, const Value& value) {
  // The source has the same text, with indentation and escapes between: match up the openings.
  const std::string_view before(value.text.data(), piece.text.data() - value.text.data());
  if (before.size() > kMaxSearchBytes) return value.at;
  const std::string_view written = value.at.source->text().substr(value.at.offset, kMaxSearchBytes);
  std::size_t found = written.find(kOpen);
  for (std::size_t i = before.find(kOpen); i != std::string::npos && found != std::string::npos;) {
    i = before.find(kOpen, i + 1);
    found = written.find(kOpen, found + 1);
  }
  return found == std::string::npos ? value.at : Position{value.at.source, value.at.offset + found};
}

Meaning meaning_of(const Piece& placeholder, const Value& value, const Scope& scope,
                   Context& context) {
  return Lookup(placeholder, value, scope, context).find();
}

}  // namespace coord::manifest
