#include "common/base/elf.h"

#include <elf.h>

#include <algorithm>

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

// Zero if it has none.
std::uint64_t dynamic_value(const std::vector<Elf64_Dyn>& entries, std::int64_t tag) {
  const auto entry = std::find_if(entries.begin(), entries.end(),
                                  [&](const Elf64_Dyn& one) { return one.d_tag == tag; });
  return entry == entries.end() ? 0 : entry->d_un.d_val;
}

std::optional<std::uint64_t> offset_of_address(const std::vector<Elf64_Phdr>& segments,
                                               std::uint64_t address) {
  for (const Elf64_Phdr& segment : segments) {
    const std::uint64_t inside = address - segment.p_vaddr;
    if (address != 0 && segment.p_type == PT_LOAD && inside < segment.p_filesz)
      return segment.p_offset + inside;
  }
  return std::nullopt;
}

template <class Record>
std::string bytes_of_records(const std::vector<Record>& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)};
}

// Gives a file a longer copy of its dynamic strings, in which the old ones keep their places.
class Relinker {
 public:
  explicit Relinker(std::string_view file)
      : file_(file), segments_(segments_of(file)), entries_(dynamic_entries(file, segments_)) {}

  Result<std::map<std::uint64_t, std::string>> relink(const Linkage& wanted) {
    const std::uint64_t old_address = dynamic_value(entries_, DT_STRTAB);
    const auto offset = offset_of_address(segments_, old_address);
    if (!offset || *offset >= file_.size()) return fail("it has no dynamic strings");
    strings_ = file_.substr(*offset, dynamic_value(entries_, DT_STRSZ));
    std::size_t needed = 0;
    for (Elf64_Dyn& entry : entries_) {
      if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH) rename(entry, wanted.run_path);
      if (entry.d_tag == DT_NEEDED && needed < wanted.needed.size())
        rename(entry, wanted.needed[needed++]);
    }
    const auto added = add_segment();
    COORD_TRY(added);
    for (Elf64_Dyn& entry : entries_) {
      if (entry.d_tag == DT_STRTAB) entry.d_un.d_ptr = added->p_vaddr;
      if (entry.d_tag == DT_STRSZ) entry.d_un.d_val = added->p_filesz;
    }
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_DYNAMIC) writes_[segment.p_offset] = bytes_of_records(entries_);
    }
    rename_in_versions();
    move_section(old_address, *added);
    return writes_;
  }

 private:
  [[nodiscard]] std::string text_at(std::uint64_t offset) const {
    return offset < strings_.size() ? strings_.c_str() + offset : "";
  }

  void rename(Elf64_Dyn& entry, const std::string& text) {
    const std::string old = text_at(entry.d_un.d_val);
    if (old == text) return;
    entry.d_un.d_val = renamed_[old] = strings_.size();
    strings_.append(text).push_back('\0');
  }

  // The table of segments can't grow, but a program runs without its notes.
  Result<Elf64_Phdr> add_segment() {
    const auto last_of = [&](std::uint32_t type) {
      return std::find_if(segments_.rbegin(), segments_.rend(),
                          [&](const Elf64_Phdr& one) { return one.p_type == type; });
    };
    const auto note = last_of(PT_NOTE);
    if (note == segments_.rend()) return fail("it has no room for a longer path");
    segments_.erase(std::prev(note.base()));
    // Those that are loaded must stay in the order of their addresses.
    const auto last = last_of(PT_LOAD);
    const std::uint64_t align = std::max<std::uint64_t>(last->p_align, 4096);
    const std::uint64_t address =
        ((last->p_vaddr + last->p_memsz) / align + 1) * align + file_.size() % align;
    const Elf64_Phdr added{PT_LOAD,         PF_R, file_.size(), address, address, strings_.size(),
                           strings_.size(), align};
    segments_.insert(last.base(), added);
    writes_[elf_header_of(file_)->e_phoff] = bytes_of_records(segments_);
    writes_[added.p_offset] = strings_;
    return added;
  }

  // The loader finds the library of a symbol's version by the same name.
  void rename_in_versions() {
    auto at = offset_of_address(segments_, dynamic_value(entries_, DT_VERNEED));
    while (auto need = at ? record_at<Elf64_Verneed>(file_, *at) : std::nullopt) {
      if (const auto name = renamed_.find(text_at(need->vn_file)); name != renamed_.end()) {
        need->vn_file = static_cast<Elf64_Word>(name->second);
        writes_[*at] = bytes_of_records<Elf64_Verneed>({*need});
      }
      if (need->vn_next == 0) return;
      *at += need->vn_next;
    }
  }

  // For debuggers and linkers, which go by sections.
  void move_section(std::uint64_t old_address, const Elf64_Phdr& to) {
    const Elf64_Ehdr header = *elf_header_of(file_);
    for (std::size_t i = 0; i < header.e_shnum; ++i) {
      const std::uint64_t at = header.e_shoff + i * sizeof(Elf64_Shdr);
      auto section = record_at<Elf64_Shdr>(file_, at);
      if (!section || section->sh_type != SHT_STRTAB || section->sh_addr != old_address) continue;
      section->sh_addr = to.p_vaddr;
      section->sh_offset = to.p_offset;
      section->sh_size = to.p_filesz;
      writes_[at] = bytes_of_records<Elf64_Shdr>({*section});
    }
  }

  std::string_view file_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> entries_;
  std::string strings_;
  std::map<std::string, std::uint64_t> renamed_;  // Where each old text's new one is.
  std::map<std::uint64_t, std::string> writes_;
};

}  // namespace

Linkage read_linkage(std::string_view file) {
  constexpr std::size_t kMaxTextBytes = 64 << 10;
  const std::vector<Elf64_Phdr> segments = segments_of(file);
  const std::vector<Elf64_Dyn> entries = dynamic_entries(file, segments);
  const std::size_t strings =
      offset_of_address(segments, dynamic_value(entries, DT_STRTAB)).value_or(file.size());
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

Result<std::map<std::uint64_t, std::string>> relink(std::string_view file, const Linkage& wanted) {
  const Linkage old = read_linkage(file);
  if (wanted.needed != old.needed || wanted.run_path.size() > old.run_path.size())
    return Relinker(file).relink(wanted);
  if (wanted.run_path == old.run_path) return {};
  return std::map<std::uint64_t, std::string>{{old.run_path_offset, wanted.run_path + '\0'}};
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
