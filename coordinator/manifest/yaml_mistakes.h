// Finds and names the mistakes that yaml-cpp accepts, or reports in words that hide their cause.
#pragma once

#include "coordinator/manifest/diagnostics.h"

namespace coord::manifest {

// What must not reach the parser: malformed UTF-8, control characters, endless brackets.
std::optional<Diagnostic> unreadable_text(const Source& source);

// A scalar that the parser took for something other than what was meant.
std::optional<Diagnostic> misread_scalar(Position start, std::string_view text, bool block_key);

// Refuses what follows the first document, unless it is only markers and comments.
std::optional<Diagnostic> text_after_document(Position start);

Diagnostic explain_syntax_error(Position at, std::string_view message);
Diagnostic nested_too_deep(Position at);

// The place of a value itself, past its anchor and its tag.
Position skip_properties(Position at);
// The parser places an empty value at the next token. This goes back to its dash, if it has one.
Position place_of_empty(Position next_token);

}  // namespace coord::manifest
