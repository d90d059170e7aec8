#include "common/model/inventory_file.h"

#include <algorithm>
#include <set>

#include "common/base/hash.h"
#include "common/base/json.h"

namespace coord {
namespace {

constexpr int kMaxInventoryNodes = 256;
constexpr int kMaxInventoryGpus = 1024;  // On a node.
constexpr int kMaxInventoryNumber = 1 << 30;

// A value, and the way to it.
struct InventoryValue {
  const Json* json = nullptr;
  std::string path;

  [[nodiscard]] InventoryValue operator[](const char* key) const {
    const bool has = json != nullptr && json->contains(key);
    return {has ? &json->at(key) : nullptr, path + (path.empty() ? "" : ".") + key};
  }
  explicit operator bool() const { return json != nullptr; }
};

// Goes on with defaults after an error, and keeps the first.
class InventoryReader {
 public:
  Result<std::vector<NodeInfo>> read(const Json& json) {
    const InventoryValue top{&json};
    // What coord wrote has more keys, and a later version may add some.
    strict_ = !(top["version"] && (top["outcome"] || top["gpus"]));
    std::vector<InventoryValue> entries{top};
    if (!top["gpus"] || top["nodes"]) {
      check_object(top, {"nodes", "version"});
      entries = list(top["nodes"]);
    }
    if (entries.empty() || entries.size() > kMaxInventoryNodes) {
      refuse(top["nodes"], fmt::format("needs 1 to {} nodes", kMaxInventoryNodes),
             R"(write {"nodes": [{"gpus": [{"model": "H100", "count": 8}]}]})");
    }
    std::vector<NodeInfo> nodes;
    for (const InventoryValue& entry : entries) {
      if (!error_) nodes.push_back(read_node(entry, nodes.size()));
    }
    if (error_) return fail(*error_);
    return nodes;
  }

 private:
  void refuse(const InventoryValue& at, std::string_view what, std::string_view hint) {
    if (!error_)
      error_ = {fmt::format("{} {}; {}", at.path.empty() ? "the file" : at.path, what, hint)};
  }

  void refuse_value(const InventoryValue& at, std::string_view wanted) {
    refuse(at, "is " + shorten(one_line(json_text(*at.json)), 60), fmt::format("write {}", wanted));
  }

  void check_object(const InventoryValue& at, const Strings& keys) {
    if (!at.json->is_object()) return refuse_value(at, "an object with " + join(keys, ", "));
    for (const auto& item : at.json->items()) {
      if (strict_ && !contains(keys, item.key()))
        refuse(at, "has the unknown key " + quote(item.key()), "use " + join(keys, ", "));
    }
  }

  std::vector<InventoryValue> list(const InventoryValue& at) {
    std::vector<InventoryValue> elements;
    if (at && !at.json->is_array()) refuse_value(at, "a list, in [ ]");
    if (!at || !at.json->is_array()) return elements;
    for (const Json& element : *at.json)
      elements.push_back({&element, fmt::format("{}[{}]", at.path, elements.size())});
    return elements;
  }

  std::string text(const InventoryValue& at, std::string preset = "") {
    if (!at) return preset;
    std::string value = at.json->is_string() ? at.json->get<std::string>() : "";
    if (!value.empty() && value.find('\0') == std::string::npos) return value;
    refuse_value(at, "some text, in double quotes");
    return preset;
  }

  // These go into lists with commas, and into the names of files.
  std::string identifier(const InventoryValue& at, std::string preset) {
    std::string value = text(at, std::move(preset));
    if (at && (value.find_first_of(", ") != std::string::npos || one_line(value) != value))
      refuse_value(at, "it without commas, blanks and control characters");
    return value;
  }

  int number(const InventoryValue& at, int least, int most, int preset) {
    if (!at) return preset;
    if (at.json->is_number_unsigned() && at.json->get<double>() >= least &&
        at.json->get<double>() <= most) {
      return at.json->get<int>();
    }
    refuse_value(at, fmt::format("a whole number from {} to {}", least, most));
    return preset;
  }

  Capability capability(const InventoryValue& at, Capability preset) {
    if (!at) return preset;
    const std::string written = at.json->is_string() ? text(at) : json_text(*at.json);
    const auto parts = split(written, '.');
    const auto major = parse_number<std::uint8_t>(parts.empty() ? "" : parts[0]);
    const auto minor = parse_number<std::uint8_t>(parts.size() > 1 ? parts[1] : "0");
    if (major && minor && parts.size() <= 2) return {*major, *minor};
    refuse_value(at, R"(a compute capability such as "9.0")");
    return preset;
  }

  // The copies of an entry are further instances of one parent.
  std::optional<MigInstance> mig(const InventoryValue& at, const std::string& parent, int copy) {
    if (!at || at.json->is_null() || *at.json == false) return std::nullopt;
    if (*at.json != true) check_object(at, {"gpu_instance", "compute_instance", "parent_uuid"});
    return MigInstance{identifier(at["parent_uuid"], parent),
                       number(at["gpu_instance"], 0, kMaxInventoryNumber, 0) + copy,
                       number(at["compute_instance"], 0, kMaxInventoryNumber, 0)};
  }

  std::string fault(const InventoryValue& entry) {
    const std::string state = text(entry["state"], "ok");
    if (state == "quarantined") return text(entry["reason"], "the inventory says so");
    if (state != "ok" && state != "busy") refuse_value(entry["state"], "ok, busy or quarantined");
    return "";
  }

  std::vector<GpuLink> links(const InventoryValue& at) {
    constexpr auto kNames = enum_names(GpuLink{});
    std::vector<GpuLink> read;
    for (const InventoryValue& link : list(at)) {
      const auto* found = std::find(kNames.begin(), kNames.end(), text(link));
      if (found == kNames.end()) {
        refuse_value(link, "one of " + join(Strings(kNames.begin(), kNames.end()), ", "));
        return {};
      }
      read.push_back(static_cast<GpuLink>(found - kNames.begin()));
    }
    return read;
  }

  // A GPU that is pasted twice becomes two.
  std::string unique_uuid(std::string uuid, const std::string& kind, const NodeInfo& node) {
    for (std::string salt = node.name; uuid.empty() || !uuids_.insert(uuid).second; salt += '\n')
      uuid = kind + pretend_gpu(salt, static_cast<int>(node.inventory.gpus.size())).uuid.substr(3);
    return uuid;
  }

  void add_gpus(const InventoryValue& entry, NodeInfo& node) {
    check_object(entry, {"model", "memory_mib", "capability", "count", "mig", "id", "uuid", "links",
                         "state", "reason", "vendor", "warning"});
    std::vector<Gpu>& gpus = node.inventory.gpus;
    const int count = number(entry["count"], 1, kMaxInventoryGpus, 1);
    const int first = static_cast<int>(gpus.size());
    if (first + count > kMaxInventoryGpus)
      refuse(entry, "adds too many GPUs",
             fmt::format("give a node at most {} GPUs", kMaxInventoryGpus));
    Gpu preset = pretend_gpu(node.name, first);
    preset.vendor = text(entry["vendor"], preset.vendor);
    if (preset.vendor == "amd") {
      preset.model = "Simulated AMD GPU";
      preset.capability = {};
    } else if (preset.vendor != kDefaultVendor) {
      refuse_value(entry["vendor"], "\"nvidia\" or \"amd\"");
    }
    if (!gpus.empty() && gpus.front().vendor != preset.vendor)
      refuse(entry, "has another vendor than its node's first GPU", "give it a node of its own");
    for (int copy = 0; copy < count && !error_; ++copy) {
      Gpu gpu{
          .model = text(entry["model"], preset.model),
          .memory_mib = number(entry["memory_mib"], 0, kMaxInventoryNumber,
                               static_cast<int>(preset.memory_mib)),
          // coord leaves out a capability that it doesn't know.
          .capability = capability(entry["capability"], strict_ ? preset.capability : Capability{}),
          .mig = mig(entry["mig"], preset.uuid, copy),
          .links = links(entry["links"]),
          .fault = fault(entry),
          .vendor = preset.vendor};
      const std::string uuid = identifier(entry["uuid"], "");
      gpu.uuid = unique_uuid(uuid, gpu.mig ? "MIG" : "GPU", node);
      gpu.id = identifier(entry["id"], gpu.mig ? gpu.uuid : std::to_string(gpus.size()));
      if (gpu.id == uuid) gpu.id = gpu.uuid;
      if (std::any_of(gpus.begin(), gpus.end(), [&](const Gpu& one) { return one.id == gpu.id; }))
        refuse(entry, "repeats the id " + quote(gpu.id), "leave the ids out, or make them differ");
      gpus.push_back(std::move(gpu));
    }
  }

  void add_nvlink_group(const InventoryValue& at, std::vector<Gpu>& gpus) {
    std::set<std::size_t> group;
    for (const InventoryValue& member : list(at)) {
      if (gpus.empty()) return refuse(at, "links GPUs of a node without any", "add \"gpus\"");
      const std::size_t place = number(member, 0, static_cast<int>(gpus.size()) - 1, 0);
      if (gpus[place].mig) refuse(member, "is a MIG instance", "link only whole GPUs");
      group.insert(place);
    }
    if (group.size() < 2) return refuse_value(at, "two or more different GPUs, such as [0, 1]");
    for (const std::size_t one : group) {
      gpus[one].links.resize(gpus.size(), GpuLink::System);
      for (const std::size_t other : group)
        gpus[one].links[other] = one == other ? GpuLink::Board : GpuLink::NvLink;
    }
  }

  NodeInfo read_node(const InventoryValue& entry, std::size_t place) {
    check_object(entry, {"name", "labels", "cpus", "gpus", "nvlink", "driver", "note", "version"});
    NodeInfo node{.name = text(entry["name"], fmt::format("node{}", place + 1)),
                  .cpus = number(entry["cpus"], 0, kMaxInventoryNumber, 0),
                  .inventory = {.simulated = true, .driver = text(entry["driver"])}};
    // In results.json, a node that was lost and came back may stand twice.
    while (!strict_ && names_.contains(node.name)) node.name += "+";
    if (!names_.insert(node.name).second)
      refuse(entry, "repeats the name " + quote(node.name), "give each node its own");
    for (const InventoryValue& label : list(entry["labels"])) node.labels.push_back(text(label));
    for (const InventoryValue& gpu : list(entry["gpus"])) add_gpus(gpu, node);
    std::vector<Gpu>& gpus = node.inventory.gpus;
    for (const Gpu& gpu : gpus) {
      if (gpu.links.empty() || gpu.links.size() == gpus.size()) continue;
      refuse(entry["gpus"],
             fmt::format("has {}, but GPU {} has {}", count_of(gpus.size(), "GPU"), quote(gpu.id),
                         count_of(gpu.links.size(), "link")),
             "give it one for each GPU, or leave \"links\" out");
    }
    for (const InventoryValue& group : list(entry["nvlink"])) add_nvlink_group(group, gpus);
    return node;
  }

  bool strict_ = true;
  std::optional<Error> error_;
  std::set<std::string> names_;
  std::set<std::string> uuids_;
};

}  // namespace

Result<std::vector<NodeInfo>> read_inventory(std::string_view text, const std::string& file_name) {
  const Result<Json> json = parse_json(text);
  if (!json) {
    return fail("{}: {}; an inventory is JSON, as `coord gpus --json` prints it", file_name,
                json.error().message);
  }
  auto nodes = InventoryReader().read(*json);
  if (!nodes) return fail("{}: {}", file_name, nodes.error().message);
  return nodes;
}

Gpu pretend_gpu(const std::string& node_name, int index) {
  return {.id = std::to_string(index),
          .uuid = fmt::format("GPU-{}-0000-0000-0000-{:012}", short_hash(node_name, 8), index),
          .model = "Simulated GPU",
          .memory_mib = 81920,
          .capability = {9, 0}};
}

GpuInventory pretend_gpus(int count, const std::string& node_name) {
  GpuInventory inventory{.simulated = true};
  for (int index = 0; index < count; ++index)
    inventory.gpus.push_back(pretend_gpu(node_name, index));
  return inventory;
}

}  // namespace coord
