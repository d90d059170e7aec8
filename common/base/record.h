// Reads the fixed-size records of binary formats.
#pragma once

#include <cstring>
#include <optional>
#include <string_view>

namespace coord {

// A struct or number of a binary format, in this machine's byte order. None if `bytes` ends first.
template <class Record>
std::optional<Record> record_at(std::string_view bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Record)) return std::nullopt;
  Record record{};
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

}  // namespace coord
