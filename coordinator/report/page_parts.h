// Each adds members to the top object of the page's data.
#pragma once

#include <unordered_map>

#include "coordinator/page/data_writer.h"
#include "coordinator/report/page.h"

namespace coord::page {

// Where each shard that the page has is in its list.
using Places = std::unordered_map<const Shard*, std::size_t>;

inline std::optional<std::size_t> place_of(const Places& places, const Shard* shard) {
  const auto found = places.find(shard);
  return found == places.end() ? std::nullopt : std::optional(found->second);
}

Places add_shards(DataWriter& data, const State& state, const fs::path& run_folder,
                  const PageOptions& options);
void add_metrics(DataWriter& data, const State& state, const Places& places);

}  // namespace coord::page
