// Lists and indentation on top of JsonWriter, for JSON that people read too.
#pragma once

#include "common/base/json_writer.h"
#include "common/base/text.h"

namespace coord {

// A list of texts, each as JsonWriter::text writes it.
void write_texts(JsonWriter& out, const Strings& texts);

// What JsonWriter wrote, with a line for each member and element, and a newline at the end.
std::string indent_json(std::string_view json, std::size_t step);

}  // namespace coord
