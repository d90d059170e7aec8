#include "common/base/elf.h"

#include <elf.h>

#include <cstring>

namespace coord {
namespace {

template <class Record>
std::optional<Record> record_at(std::string_view file, std::size_t offset) {
  if (offset > file.size() || file.size() - offset < sizeof(Record)) return std::nullopt;
  Record record{};
  std::memcpy(&record, file.data() + offset, sizeof record);
  return record;
}

std::vector<Elf64_Phdr> segments_of(std::string_view file) {
  std::vector<Elf64_Phdr> segments;
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  if (!header || !file.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64)
    return segments;
  for (std::size_t i = 0; i < header->e_phnum; ++i) {
    if (const auto segment = record_at<Elf64_Phdr>(file, header->e_phoff + i * sizeof(Elf64_Phdr)))
      segments.push_back(*segment);
  }
  return segments;
}

std::vector<Elf64_Dyn> dynamic_entries(std::string_view file,
                                       const std::vector<Elf64_Phdr>& segments) {
  constexpr std::size_t kMaxEntries = 4096;
  std::vector<Elf64_Dyn> entries;
  for (const Elf64_Phdr& segment : segments) {
    for (std::size_t at = segment.p_offset;
         segment.p_type == PT_DYNAMIC && entries.size() < kMaxEntries; at += sizeof(Elf64_Dyn)) {
      const auto entry = record_at<Elf64_Dyn>(file, at);
      if (!entry || entry->d_tag == DT_NULL) return entries;
      entries.push_back(*entry);
    }
  }
  return entries;
}

}  // namespace

Linkage read_linkage(std::string_view file) {
  constexpr std::size_t kMaxTextBytes = 64 << 10;
  const std::vector<Elf64_Phdr> segments = segments_of(file);
  const std::vector<Elf64_Dyn> entries = dynamic_entries(file, segments);
  std::size_t strings = file.size();
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag != DT_STRTAB) continue;
    for (const Elf64_Phdr& segment : segments) {
      const std::size_t inside = entry.d_un.d_ptr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && inside < segment.p_filesz)
        strings = segment.p_offset + inside;
    }
  }
  Linkage linkage;
  for (const Elf64_Dyn& entry : entries) {
    const std::size_t at = strings + entry.d_un.d_val;
    if (at >= file.size()) continue;
    std::string_view text = file.substr(at, kMaxTextBytes);
    text = text.substr(0, text.find('\0'));
    if (entry.d_tag == DT_NEEDED) linkage.needed.emplace_back(text);
    if (entry.d_tag != DT_RUNPATH && entry.d_tag != DT_RPATH) continue;
    linkage.run_path = text;
    linkage.run_path_offset = at;
  }
  return linkage;
}

}  // namespace coord
