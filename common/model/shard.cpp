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

// pytest names a file outside its root, or one with such characters, in another way.
bool fits_company(const ShardSpec& spec) {
  const bool has_plain_name = !spec.item.starts_with('/') && !spec.item.starts_with("..") &&
                              spec.item.ends_with(".py") && !contains(spec.item, "[") &&
                              !contains(spec.item, "::");
  return spec.framework == Framework::Pytest && has_plain_name && spec.workers.empty() &&
         spec.expect.required.empty() && spec.metrics.empty();
}

std::string_view unit_of(Framework framework, std::string_view case_id) {
  if (framework == Framework::Gtest) return case_id.substr(0, case_id.find('.'));
  // "file::Class::test[a::b]". The file's name may hold brackets too.
  const std::size_t file_end = case_id.find("::");
  if (file_end == std::string_view::npos) return case_id;
  const std::size_t class_end = case_id.find("::", file_end + 2);
  return class_end < case_id.find('[', file_end) ? case_id.substr(0, class_end) : case_id;
}

std::string family_of(Framework framework, std::string_view case_id) {
  // "Prefix/Suite.Name/3", or "file::test[3]".
  const std::size_t start = framework == Framework::Gtest ? case_id.find('/', case_id.find('.'))
                                                          : case_id.find('[', case_id.find("::"));
  return start == std::string_view::npos ? "" : std::string(case_id.substr(0, start + 1)) + "*";
}

bool Requirements::met_by(const NodeInfo& node) const {
  return !(real_gpu && node.inventory.simulated) &&
         std::all_of(labels.begin(), labels.end(),
                     [&](const std::string& label) { return contains(node.labels, label); });
}

bool Requirements::met_by(const Gpu& gpu) const {
  return gpu.memory_mib >= memory_mib && gpu.capability >= capability &&
         (vendor.empty() || gpu.vendor == vendor) &&
         (model.empty() || id_matches(lower_case(model), lower_case(gpu.model)));
}

}  // namespace coord
