#include "coordinator/workspace/shipper.h"

#include "common/base/hash.h"
#include "common/os/contents.h"
#include "common/os/find.h"
#include "coordinator/workspace/packing_list.h"

namespace coord {

Result<> Shipper::take_stock() {
  auto tree = packing_list(rules_, run_folder_);
  COORD_TRY(tree);
  for (const PathGlob& glob : compile_globs(rules_.nodes.ship)) {
    if (find_paths(rules_.root, glob).empty())
      warnings_.push_back(fmt::format("{} in `ship` matches nothing", quote(glob.source())));
  }
  for (std::string& page : pages_of(*tree)) {
    index_.push_back({.hash = short_hash(page, 32), .size = page.size()});
    pages_[index_.back().hash] = std::move(page);
  }
  for (const TreeEntry& entry : *tree) {
    if (S_ISREG(entry.mode)) files_.emplace(entry.content, entry);
  }
  return {};
}

Result<> Shipper::read(const Range& range, std::string& out) const {
  const auto page = pages_.find(range.hash);
  const auto file = files_.find(range.hash);
  const std::uint64_t size = page != pages_.end()   ? page->second.size()
                             : file != files_.end() ? file->second.size
                                                    : 0;
  if (range.offset >= size || range.size > size - range.offset ||
      range.size > kMaxParcelBytes - out.size()) {
    return fail("the node asked for what is not in the workspace");
  }
  if (page == pages_.end())
    return read_range(fs::path(rules_.root) / file->second.path, range.offset, range.size, out);
  out.append(page->second, range.offset, range.size);
  return {};
}

Result<std::string> Shipper::answer(std::string_view request) {
  if (!stocked_) stocked_ = take_stock();
  COORD_TRY(*stocked_);
  const auto ranges = read_ranges(request);
  COORD_TRY(ranges);
  std::string bytes = ranges->empty() ? ranges_as_text(index_) : "";
  for (const Range& range : *ranges) COORD_TRY(read(range, bytes));
  return compress_parcel(bytes);
}

}  // namespace coord
