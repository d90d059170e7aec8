// Names as they must be written in a manifest.
#pragma once

#include "common/base/text.h"

namespace coord {

// False for text that a manifest can't hold: it has a placeholder, control characters or bad UTF-8.
bool fits_manifest(std::string_view text);

std::string yaml_word(std::string_view text);
std::string yaml_list(const Strings& texts);

// A glob that matches only `path`.
std::string literal_glob(std::string_view path);

}  // namespace coord
