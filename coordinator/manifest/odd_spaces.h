// Characters that look like a space, or like nothing, and that YAML takes for text. They come with
// text that is copied from web pages. Within a value they are the user's business.
#pragma once

#include "coordinator/manifest/diagnostics.h"

namespace coord::manifest {

// Of the first one in `text`, as in "a no-break space (U+00A0)".
std::optional<std::string> name_odd_space_in(std::string_view text);

// One that has become part of an unquoted scalar: at its start, after a dash or a key's colon that
// starts it, or at the end of a key.
std::optional<Diagnostic> odd_space_in_scalar(Position start, std::string_view text, bool is_key);

// One that may have made the parser stop at `at`.
std::optional<Diagnostic> odd_space_before_error(Position at);

}  // namespace coord::manifest
