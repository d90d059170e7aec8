#include "common/model/shard.h"

#include <algorithm>

#include "common/base/glob.h"

namespace coord {
namespace {

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

bool Requirements::met_by(const NodeInfo& node) const {
  return !(real_gpu && node.inventory.simulated) &&
         std::all_of(labels.begin(), labels.end(),
                     [&](const std::string& label) { return contains(node.labels, label); });
}

bool Requirements::met_by(const Gpu& gpu) const {
  return gpu.memory_mib >= memory_mib && gpu.capability >= capability &&
         (model.empty() || id_matches(lower_case(model), lower_case(gpu.model)));
}

}  // namespace coord
