// Turns the values of a manifest into texts, numbers, globs and commands, and reports bad ones.
#pragma once

#include "common/model/shard.h"
#include "coordinator/manifest/placeholders.h"

namespace coord::manifest {

// The elements of a list. Any other value stands for a list of one.
std::vector<const Value*> elements_of(const Value& value);

// Keys that start with "x-" only hold YAML anchors.
inline bool is_extension(const Value& key) { return key.text.starts_with("x-"); }

std::optional<bool> parse_flag(std::string_view text);

// Reads the value of one key, with its placeholders filled in. An empty result means that a mistake
// was reported, or that the value needs an item which the scope doesn't have yet.
class Reader {
 public:
  Reader(Context& context, const Scope& scope, std::string_view key)
      : context_(context), scope_(scope), key_(key) {}

  std::optional<std::string> text(const Value& value);
  // Text that isn't empty.
  std::optional<std::string> word(const Value& value);
  std::optional<std::string> glob(const Value& value);
  std::optional<std::string> pattern(const Value& value);
  std::optional<NodeText> node_text(const Value& value);
  // As node_text, with a stand-in for a missing item: to drop an argument would shift the others.
  std::optional<NodeText> argument(const Value& value);
  std::vector<NodeText> arguments(const Value& value);
  std::optional<Command> command(const Value& value);
  std::optional<int> integer(const Value& value, int least, int most);
  std::optional<bool> flag(const Value& value);
  std::optional<Duration> duration(const Value& value);
  // The index of the value among `names`.
  std::optional<std::size_t> choice(const Value& value, const Names& names);

  using ReadText = std::optional<std::string> (Reader::*)(const Value&);
  Strings list(const Value& value, ReadText read);

  // The members of a map. Reports those that `names` lacks, and leaves out extensions.
  std::vector<Member> members(const Value& value, const Names& names);

  // The value on one line, for `list --explain`.
  std::string show(const Value& value);

  bool expect(const Value& value, Value::Type type);
  std::nullopt_t refuse(const Value& value, std::string what, std::string hint = {});
  // Says that the key can't be `filled`, which is what `value` came to.
  std::nullopt_t refuse_text(const Value& value, std::string_view filled, std::string hint);

  // Those of the last `choice`, for the schema.
  [[nodiscard]] const Names& choices_offered() const { return choices_offered_; }
  [[nodiscard]] Reader for_key(std::string_view key) const { return {context_, scope_, key}; }
  [[nodiscard]] std::string_view key() const { return key_; }
  // Whether something that was read needs an item.
  [[nodiscard]] bool met_pending() const { return met_pending_; }

 private:
  std::vector<Piece> pieces_of(const Value& value) const;
  Meaning resolve(const Piece& piece, const Value& value);
  // `special` are the characters that get a backslash in found text.
  std::optional<std::string> fill(const Value& value, std::string_view special);
  std::optional<NodeText> fill_for_node(const Value& value, bool is_program, bool stand_in);
  [[nodiscard]] NodeText for_node(const Meaning& meaning, bool is_program) const;
  std::optional<Command> script(const Value& value);

  Context& context_;
  Scope scope_;
  std::string_view key_;
  bool met_pending_ = false;
  Names choices_offered_;
};

}  // namespace coord::manifest
