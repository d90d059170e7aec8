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

// The slots of the smallest GPU in a resource spec, or 0 if it has none.
Result<int> smallest_gpu_slots(std::string_view text) try {
  const auto spec = parse_json(text);
  COORD_TRY(spec);
  int smallest = 0;
  for (const Json& machine : spec->at("local")) {
    for (const char* type : {"gpus", "gpu"}) {
      if (!machine.contains(type)) continue;
      for (const Json& gpu : machine.at(type)) {
        const int slots = gpu.contains("slots") ? json_as<int>(gpu.at("slots")) : 1;
        if (slots > 0 && (smallest == 0 || slots < smallest)) smallest = slots;
      }
    }
  }
  return smallest;
} catch (const std::exception& error) {
  return fail("{}", error.what());
}

Result<int> slots_of_a_gpu(const fs::path& build_folder, const Strings& args, int largest_request) {
  if (const std::string name = ctest_resource_spec(build_folder, args); !name.empty()) {
    const fs::path file = build_folder / name;
    const auto slots = read_file(file, kMaxResourceSpecBytes).and_then(smallest_gpu_slots);
    if (!slots) {
      return fail(
          "CTest's resource spec file {} can't be used: {}; mend it, or name another with "
          "--resource-spec-file in \"args\"",
          one_line(file.native()), slots.error().message);
    }
    if (*slots > 0) return *slots;
  }
  return largest_request >= kLeastPercentRequest ? 100 : std::max(largest_request, 1);
}

}  // namespace

std::string ctest_resource_spec(const fs::path& build_folder, const Strings& args) {
  const std::string flag = "--resource-spec-file";
  std::string name;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (args[i] == flag && i + 1 < args.size()) name = args[i + 1];
    if (args[i].starts_with(flag + "=")) name = args[i].substr(flag.size() + 1);
  }
  if (!name.empty()) return name;
  constexpr std::string_view kSetting = "\nset(CTEST_RESOURCE_SPEC_FILE \"";
  const std::string testfile =
      read_file(build_folder / "CTestTestfile.cmake", kMaxTestfileBytes).value_or("");
  const std::size_t at = testfile.find(kSetting);
  if (at == std::string::npos) return {};
  const std::size_t start = at + kSetting.size();
  return testfile.substr(start, testfile.find("\")", start) - start);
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
