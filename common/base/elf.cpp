#include "common/base/elf.h"

#include <elf.h>

#include "common/base/record.h"

namespace coord {
namespace {

std::optional<Elf64_Ehdr> elf_header_of(std::string_view file) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  if (!header || !file.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64)
    return std::nullopt;
  return header;
}

std::vector<Elf64_Phdr> segments_of(std::string_view file) {
  std::vector<Elf64_Phdr> segments;
  const auto header = elf_header_of(file);
  if (!header) return segments;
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

std::map<std::string, ElfSection> read_sections(const ReadAt& read_at) {
  constexpr std::size_t kMaxNameBytes = 256;
  const auto header = elf_header_of(read_at(0, sizeof(Elf64_Ehdr)));
  if (!header || header->e_type == ET_REL) return {};
  const std::string table = read_at(header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
  const auto of_names = record_at<Elf64_Shdr>(table, header->e_shstrndx * sizeof(Elf64_Shdr));
  if (!of_names) return {};
  const std::string names = read_at(of_names->sh_offset, of_names->sh_size);
  std::map<std::string, ElfSection> sections;
  for (std::size_t at = 0; const auto one = record_at<Elf64_Shdr>(table, at); at += sizeof *one) {
    if (one->sh_name >= names.size()) continue;
    const std::string name = names.substr(one->sh_name, kMaxNameBytes);
    sections[name.substr(0, name.find('\0'))] = {one->sh_offset, one->sh_size};
  }
  return sections;
}

}  // namespace coord
