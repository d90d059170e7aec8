#include "agent/frameworks/ctest_shares.h"

#include <algorithm>

#include "agent/frameworks/ctest_listing.h"
#include "common/base/json.h"
#include "common/model/shard.h"

namespace coord {
namespace {

constexpr std::size_t kMaxTestfileBytes = 256 << 20;
constexpr std::size_t kMaxResourceSpecBytes = 16 << 20;
// A project that asks for this many slots counts in percent, as those of RAPIDS do.
constexpr int kLeastPercentRequest = 10;

// For each type, the slots of each id.
using ResourceSpec = std::map<std::string, std::map<std::string, int>>;

Result<ResourceSpec> parse_resource_spec(std::string_view text) try {
  const auto json = parse_json(text);
  COORD_TRY(json);
  ResourceSpec spec;
  for (const Json& machine : json->at("local")) {
    for (const auto& type : machine.items()) {
      for (const Json& one : type.value())
        spec[type.key()][one.at("id")] = one.contains("slots") ? json_as<int>(one.at("slots")) : 1;
    }
  }
  return spec;
} catch (const std::exception& error) {
  return fail("{}", error.what());
}

Result<ResourceSpec> read_resource_spec(const fs::path& file) {
  auto spec = read_file(file, kMaxResourceSpecBytes).and_then(parse_resource_spec);
  if (spec) return spec;
  return fail(
      "CTest's resource spec file {} can't be used: {}; mend it, or name another with "
      "--resource-spec-file in \"args\"",
      one_line(file.native()), spec.error().message);
}

Result<int> slots_of_a_gpu(const fs::path& build_folder, const Strings& args, int largest_request) {
  if (const std::string name = ctest_resource_spec(build_folder, args); !name.empty()) {
    auto spec = read_resource_spec(build_folder / name);
    COORD_TRY(spec);
    int smallest = 0;
    for (const char* type : {"gpus", "gpu"}) {
      for (const auto& [id, slots] : (*spec)[type]) {
        if (slots > 0 && (smallest == 0 || slots < smallest)) smallest = slots;
      }
    }
    if (smallest > 0) return smallest;
  }
  return largest_request >= kLeastPercentRequest ? 100 : std::max(largest_request, 1);
}

// The largest request first, each from the id that has the most left.
void allot_resources(CtestTest& test, ResourceSpec free) {
  std::multimap<int, CtestResource*, std::greater<>> requests;
  for (CtestResource& resource : test.resources) requests.emplace(resource.slots, &resource);
  for (const auto& [slots, resource] : requests) {
    std::map<std::string, int>& ids = free[resource->type];
    const auto most = std::max_element(
        ids.begin(), ids.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
    if (most == ids.end() || most->second < slots) {
      test.lacking = resource->type;
      return;
    }
    most->second -= slots;
    resource->id = most->first;
  }
}

}  // namespace

std::string ctest_resource_spec(const fs::path& build_folder, const Strings& args) {
  std::string name = ctest_flag_value(args, "--resource-spec-file");
  if (!name.empty()) return name;
  constexpr std::string_view kSetting = "\nset(CTEST_RESOURCE_SPEC_FILE \"";
  const std::string testfile =
      read_file(build_folder / "CTestTestfile.cmake", kMaxTestfileBytes).value_or("");
  const std::size_t at = testfile.find(kSetting);
  if (at == std::string::npos) return {};
  const std::size_t start = at + kSetting.size();
  return testfile.substr(start, testfile.find("\")", start) - start);
}

Result<> set_ctest_resources(std::vector<FoundItem>& items, const fs::path& build_folder,
                             const Strings& args) {
  const std::string name = ctest_resource_spec(build_folder, args);
  if (name.empty()) return {};
  const auto spec = read_resource_spec(build_folder / name);
  for (FoundItem& item : items) {
    if (item.locks.empty()) continue;
    auto test = CtestTest::from_detail(item.detail);
    COORD_TRY(test);
    if (test->resources.empty()) continue;
    COORD_TRY(spec);
    allot_resources(*test, *spec);
    item.detail = test->to_detail();
  }
  return {};
}

Result<> set_ctest_shares(std::vector<FoundItem>& items, const fs::path& build_folder,
                          const Strings& args) {
  std::vector<std::pair<FoundItem*, std::int64_t>> on_one_gpu;
  int largest_request = 0;
  for (FoundItem& item : items) {
    if (!item.gpus) continue;
    const auto test = CtestTest::from_detail(item.detail);
    COORD_TRY(test);
    for (const std::vector<int>& group : test->gpu_groups) {
      for (const int slots : group) {
        largest_request = std::max(largest_request, slots);
        if (item.gpus == 1) on_one_gpu.emplace_back(&item, slots);
      }
    }
  }
  if (on_one_gpu.empty()) return {};
  const auto capacity = slots_of_a_gpu(build_folder, args, largest_request);
  COORD_TRY(capacity);
  for (const auto& [item, slots] : on_one_gpu) {
    if (slots >= *capacity) continue;
    item->share = static_cast<int>(std::max<std::int64_t>(slots * kWholeGpu / *capacity, 1));
  }
  return {};
}

}  // namespace coord
