// The syntax of ${{ name }}, and what each name stands for.
#pragma once

#include "common/model/findings.h"
#include "coordinator/manifest/kind.h"
#include "coordinator/manifest/matrix.h"

namespace coord::manifest {

struct Piece {
  std::string_view text;  // As written. `$${{` gives the plain text `${{`.
  bool is_placeholder = false;
};

// A placeholder that is never closed takes the rest of the text.
std::vector<Piece> split_placeholders(std::string_view text);

// What placeholders can refer to. A null member is not known yet.
struct Scope {
  Level level = Level::Suite;
  std::optional<Kind> kind;
  const Matrix* matrix = nullptr;
  const MatrixEntry* entry = nullptr;
  const std::string* item = nullptr;
  std::optional<int> groups;  // Of `contents`, in an override that has it.
  const Strings* captures = nullptr;
  bool has_marker = false;  // In an override with `case_marker`.
  const MarkerArguments* arguments = nullptr;
  std::string_view id;          // Of the suite, entry or shard, for messages.
  bool leaves_root = false;     // `cwd` is set.
  bool takes_verbatim = false;  // The text came from a `list` line, and holds no placeholders.
};

struct Meaning {
  enum class Type {
    Written,  // Text from the manifest or the command line.
    Found,    // Text from a name or a file's contents.
    File,
    Root,
    Out,
    Pending,  // Valid, but known only later.
    Mistake,  // Already reported.
  };
  Type type = Type::Mistake;
  std::string_view text;
};

// The place of a piece of `value`, or of `value` itself if YAML's escapes hide it.
Position place_of(const Piece& piece, const Value& value);

Meaning meaning_of(const Piece& placeholder, const Value& value, const Scope& scope,
                   Context& context);

}  // namespace coord::manifest
