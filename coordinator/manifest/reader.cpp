#include "coordinator/manifest/reader.h"

#include <algorithm>

#include "common/base/pattern.h"
#include "coordinator/manifest/script.h"

namespace coord::manifest {
namespace {

using Type = Meaning::Type;

std::string_view describe(Value::Type type) {
  switch (type) {
    case Value::Type::Empty: return "nothing";
    case Value::Type::Text: return "a single value";
    case Value::Type::List: return "a list";
    case Value::Type::Map: break;
  }
  return "a map of keys";
}

}  // namespace

std::vector<const Value*> elements_of(const Value& value) {
  return value.is(Value::Type::List) ? value.elements : std::vector{&value};
}

std::optional<bool> parse_flag(std::string_view text) {
  std::string word(trim(text).substr(0, 6));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

std::nullopt_t Reader::refuse(const Value& value, std::string what, std::string hint) {
  if (!scope_.id.empty() && !scope_.takes_verbatim && contains(value.text, "${{")) {
    what += ", for " + quote(scope_.id);
  }
  context_.errors.add(value.at, std::move(what), std::move(hint));
  return std::nullopt;
}

std::nullopt_t Reader::refuse_text(const Value& value, std::string_view filled, std::string hint) {
  return refuse(value, fmt::format("{} can't be {}", quote(key_), quote(filled)), std::move(hint));
}

bool Reader::expect(const Value& value, Value::Type type) {
  if (value.is(type)) return true;
  if (value.is(Value::Type::Empty)) {
    refuse(value, fmt::format("{} has an empty value", quote(key_)),
           type == Value::Type::Text
               ? "give it one, or remove it; write \"\" for empty text and \"null\" for that word"
               : "indent its keys under it, or remove it");
    return false;
  }
  refuse(value,
         fmt::format("{} takes {} here, not {}", quote(key_), describe(type), describe(value.type)),
         type == Value::Type::Text
             ? "put quotes around text that holds \": \" or starts with [ or {"
             : "write \"key: value\", with a space after the colon and no dash before the key");
  return false;
}

std::vector<Member> Reader::members(const Value& value, const Names& names) {
  std::vector<Member> known;
  if (!expect(value, Value::Type::Map)) return known;
  for (const Member& member : value.members) {
    const std::string& name = member.key->text;
    if (std::find(names.begin(), names.end(), name) != names.end()) {
      known.push_back(member);
    } else if (!is_extension(*member.key)) {
      std::string hint = context_.errors.would_show(member.key->at) ? suggest(name, names) : "";
      context_.errors.add(
          member.key->at,
          fmt::format("unknown key {}{}", quote(name), key_.empty() ? "" : " in " + quote(key_)),
          hint.empty() ? "docs/reference/manifest.md lists the keys" : std::move(hint));
    }
  }
  return known;
}

std::vector<Piece> Reader::pieces_of(const Value& value) const {
  return scope_.takes_verbatim ? std::vector<Piece>{{value.text}} : split_placeholders(value.text);
}

Meaning Reader::resolve(const Piece& piece, const Value& value) {
  const Meaning meaning = piece.is_placeholder ? meaning_of(piece, value, scope_, context_)
                                               : Meaning{Type::Written, piece.text};
  if (meaning.type == Type::Pending) met_pending_ = true;
  return context_.spend(meaning.text.size(), value.at) ? meaning : Meaning{};
}

std::optional<std::string> Reader::fill(const Value& value, std::string_view special) {
  if (!expect(value, Value::Type::Text) || !context_.spend(0, value.at)) return std::nullopt;
  std::string filled;
  bool whole = true;
  for (const Piece& piece : pieces_of(value)) {
    const Meaning meaning = resolve(piece, value);
    switch (meaning.type) {
      case Type::Written: filled += meaning.text; break;
      case Type::Found:
      case Type::File:
        for (const char c : meaning.text) {
          if (special.find(c) != std::string_view::npos) filled += '\\';
          filled += c;
        }
        break;
      case Type::Root:
      case Type::Out:
        context_.errors.add(
            place_of(piece, value),
            fmt::format("placeholder {} can't be used in {}", shorten(piece.text, 80), quote(key_)),
            "only commands, \"args\", \"cwd\" and \"env\" take it; write a relative path here");
        [[fallthrough]];
      case Type::Pending:
      case Type::Mistake: whole = false;
    }
  }
  return whole ? std::optional(std::move(filled)) : std::nullopt;
}

NodeText Reader::for_node(const Meaning& meaning, bool is_program) const {
  if (meaning.type == Type::Root) return NodeText::root();
  if (meaning.type == Type::Out) return NodeText::out();
  NodeText text;
  if (meaning.type == Type::File && !meaning.text.starts_with('/')) {
    const bool reads_as_option = meaning.text.starts_with('-') || meaning.text.starts_with('+');
    // Without a slash, a program would be looked up in PATH.
    const bool reads_as_command = is_program && !contains(meaning.text, "/");
    if (scope_.leaves_root) {
      text = NodeText::root();
      text += NodeText::literal("/");
    } else if (reads_as_option || reads_as_command) {
      text = NodeText::literal("./");
    }
  }
  text += NodeText::literal(meaning.text);
  return text;
}

std::optional<NodeText> Reader::fill_for_node(const Value& value, bool is_program, bool stand_in) {
  if (!expect(value, Value::Type::Text) || !context_.spend(0, value.at)) return std::nullopt;
  NodeText filled;
  bool whole = true;
  for (const Piece& piece : pieces_of(value)) {
    Meaning meaning = resolve(piece, value);
    if (meaning.type == Type::Pending && stand_in) meaning = {Type::Written, "discovery"};
    whole = whole && meaning.type != Type::Pending && meaning.type != Type::Mistake;
    filled += for_node(meaning, is_program && filled.empty());
  }
  return whole ? std::optional(std::move(filled)) : std::nullopt;
}

std::optional<std::string> Reader::text(const Value& value) { return fill(value, {}); }

std::optional<std::string> Reader::word(const Value& value) {
  auto filled = text(value);
  if (!filled || !filled->empty()) return filled;
  return refuse(value, fmt::format("{} can't be empty text", quote(key_)), "give it a value");
}

std::optional<std::string> Reader::glob(const Value& value) {
  auto source = fill(value, "\\*?[]{},");
  if (!source || context_.good_globs.contains(*source)) return source;
  if (source->empty()) return word(value);
  if (const auto compiled = PathGlob::compile(*source); !compiled) {
    return refuse(value, compiled.error().message, "split it into a list of globs");
  }
  context_.good_globs.insert(*source);
  return source;
}

std::optional<std::string> Reader::pattern(const Value& value) {
  auto source = fill(value, "\\^$.|?*+()[]{}");
  if (!source || context_.good_patterns.contains(*source)) return source;
  if (source->empty()) return word(value);
  if (const auto compiled = Pattern::compile(*source); !compiled) {
    return refuse(value, compiled.error().message,
                  "put a backslash before ( [ * + ? that are meant as text; RE2 has no "
                  "look-around and no back-references");
  }
  context_.good_patterns.insert(*source);
  return source;
}

std::optional<NodeText> Reader::node_text(const Value& value) {
  return fill_for_node(value, /*is_program=*/false, /*stand_in=*/false);
}

std::optional<NodeText> Reader::argument(const Value& value) {
  return fill_for_node(value, /*is_program=*/false, /*stand_in=*/true);
}

std::vector<NodeText> Reader::arguments(const Value& value) {
  std::vector<NodeText> all;
  for (const Value* element : elements_of(value))
    all.push_back(argument(*element).value_or(NodeText()));
  return all;
}

std::optional<Command> Reader::command(const Value& value) {
  if (!value.is(Value::Type::List)) return script(value);
  Command command;
  for (const Value* element : value.elements) {
    const bool is_program = command.argv.empty();
    auto filled = fill_for_node(*element, is_program, /*stand_in=*/true);
    if (filled && filled->empty() && is_program) {
      refuse(*element, "the program's name is empty", "the first element names the program");
    }
    command.argv.push_back(std::move(filled).value_or(NodeText()));
  }
  return command;
}

std::optional<Command> Reader::script(const Value& value) {
  if (!expect(value, Value::Type::Text)) return std::nullopt;
  Command command;
  if (trim(value.text).empty()) return command;
  const std::vector<Piece> pieces = pieces_of(value);
  std::string outline;
  for (const Piece& piece : pieces) {
    outline += piece.is_placeholder ? std::string_view(&kHole, 1) : piece.text;
  }
  if (!context_.spend(value.text.size(), value.at)) return std::nullopt;
  const std::vector<Spot> spots = find_spots(outline);
  auto next_spot = spots.begin();
  std::string code;
  for (const Piece& piece : pieces) {
    if (!piece.is_placeholder) {
      code += piece.text;
      continue;
    }
    const Spot spot = *next_spot++;
    if (spot == Spot::Comment && piece.text.ends_with("}}") && !contains(piece.text, "\n")) {
      code += piece.text;
      continue;
    }
    const Meaning meaning = resolve(piece, value);
    if (const std::string_view where = refusal(spot); !where.empty()) {
      const std::string written = shorten(piece.text, 80);
      context_.errors.add(
          place_of(piece, value),
          fmt::format("placeholder {} can't stand {}: the shell would not take its value as it is",
                      written, where),
          fmt::format("set a variable with env: {{NAME: \"{}\"}}, and write $NAME here", written));
    }
    const std::string variable = fmt::format("COORD_VALUE_{}", command.values.size() + 1);
    command.values[variable] = for_node(meaning, code.empty() || code == "\"" || code == "'");
    code += reference(variable, spot);
  }
  for (const char* part : {"bash", "-eo", "pipefail", "-c"}) {
    command.argv.push_back(NodeText::literal(part));
  }
  // bash would take a script that starts like this for an option.
  if (code.starts_with('-') || code.starts_with('+')) code.insert(0, " ");
  command.argv.push_back(NodeText::literal(code));
  return command;
}

std::optional<int> Reader::integer(const Value& value, int least, int most) {
  const auto filled = text(value);
  if (!filled) return std::nullopt;
  const auto number = parse_number<int>(trim(*filled));
  if (number && *number >= least && *number <= most) return number;
  return refuse_text(value, *filled,
                     fmt::format("it takes a whole number from {} to {}", least, most));
}

std::optional<bool> Reader::flag(const Value& value) {
  const auto filled = text(value);
  if (!filled) return std::nullopt;
  if (const auto parsed = parse_flag(*filled)) return parsed;
  return refuse_text(value, *filled, "it takes true or false");
}

std::optional<Duration> Reader::duration(const Value& value) {
  const auto filled = text(value);
  if (!filled) return std::nullopt;
  if (const auto parsed = parse_duration(*filled)) return *parsed;
  return refuse_text(value, *filled,
                     "it takes a duration of up to ten years, like 90, 0.5s, 10m or 1h30m");
}

std::optional<std::size_t> Reader::choice(const Value& value, const Names& names) {
  choices_offered_ = names;
  const auto filled = text(value);
  if (!filled) return std::nullopt;
  const auto found = std::find(names.begin(), names.end(), *filled);
  if (found != names.end()) return found - names.begin();
  return refuse_text(value, *filled, suggest(*filled, names));
}

Strings Reader::list(const Value& value, ReadText read) {
  Strings texts;
  for (const Value* element : elements_of(value)) {
    if (auto filled = (this->*read)(*element)) texts.push_back(std::move(*filled));
  }
  return texts;
}

std::string Reader::show(const Value& value) {
  Strings parts;
  for (const Value* element : value.elements) parts.push_back(show(*element));
  for (const auto& [key, inner] : value.members) {
    if (!is_extension(*key)) parts.push_back(key->text + ": " + show(*inner));
  }
  if (value.is(Value::Type::List)) return "[" + join(parts, ", ") + "]";
  if (value.is(Value::Type::Map)) return "{" + join(parts, ", ") + "}";
  // A placeholder in a script's comment may be anything, and is no mistake.
  Diagnostics errors = std::exchange(context_.errors, {});
  for (const Piece& piece : pieces_of(value)) {
    const Meaning meaning =
        piece.is_placeholder ? meaning_of(piece, value, scope_, context_) : Meaning{};
    const bool known =
        meaning.type == Type::Written || meaning.type == Type::Found || meaning.type == Type::File;
    parts.emplace_back(known ? meaning.text : piece.text);
  }
  context_.errors = std::move(errors);
  return one_line(shorten(trim(join(parts, "")), 500));
}

}  // namespace coord::manifest
