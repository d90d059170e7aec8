// Reads the file of `--simulate FILE`.
#include <cstdint>
#include <set>

#include "common/base/check.h"
#include "common/base/json.h"
#include "common/model/gpu_json.h"
#include "common/model/inventory_file.h"

namespace coord {
namespace {

void read(std::string_view text) {
  std::set<std::string> uuids;
  for (const NodeInfo& node :
       read_inventory(text, "nodes.json").value_or(std::vector<NodeInfo>{})) {
    COORD_CHECK(node.inventory.simulated, "a file made real GPUs");
    for (const Gpu& gpu : node.inventory.gpus) {
      COORD_CHECK(uuids.insert(gpu.uuid).second, "two GPUs have one UUID");
      std::string json;
      JsonWriter out(json);
      write_gpu_json(out, gpu, {});
      COORD_CHECK(parse_json(json).has_value(), "a GPU is written wrongly");
    }
  }
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
