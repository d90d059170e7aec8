#include "coordinator/plan/case_targets.h"

#include <algorithm>

#include "common/os/files.h"

namespace coord::manifest {
namespace {

// As for pytest, a name also stands for its parameters, and a class for its cases.
bool names_case(std::string_view name, std::string_view rest_of_id) {
  if (!rest_of_id.starts_with(name)) return false;
  rest_of_id.remove_prefix(name.size());
  return rest_of_id.empty() || rest_of_id.starts_with('[') || rest_of_id.starts_with("::");
}

}  // namespace

CaseTargets::CaseTargets(const std::vector<Placed>& written, const fs::path& root) {
  for (const Placed& target : written) {
    const std::size_t end = start_of_case(target.text);
    const fs::path path = (root / target.text.substr(0, end)).lexically_normal();
    const std::string file = relative_if_under(path, root);
    auto glob = PathGlob::compile(file.empty() || file == "." ? "**" : file);
    if (!glob) continue;
    if (end == target.text.size()) {
      whole_.push_back(std::move(*glob));
    } else {
      targets_.push_back({target, std::move(*glob), target.text.substr(end)});
    }
  }
}

void CaseTargets::add_to(CaseQuery& query) const {
  for (const Target& target : targets_) query.globs.push_back("*" + target.name + "*");
}

bool CaseTargets::narrow(FoundItem& item) {
  std::vector<FoundCase> named;
  bool is_target = false;
  std::vector<bool> is_named(item.cases.size());
  for (Target& target : targets_) {
    if (!target.file.matches(item.name)) continue;
    is_target = true;
    target.is_idle &= item.case_count.has_value();
    for (std::size_t i = 0; i < item.cases.size(); ++i) {
      const std::string_view id = item.cases[i].id;
      if (!id.starts_with(item.name) || !names_case(target.name, id.substr(item.name.size())))
        continue;
      is_named[i] = true;
      target.is_idle = false;
    }
  }
  const auto covers = [&](const PathGlob& glob) { return glob.covers(item.name); };
  if (!is_target || !item.case_count || std::ranges::any_of(whole_, covers)) return false;
  for (std::size_t i = 0; i < item.cases.size(); ++i) {
    if (is_named[i]) named.push_back(std::move(item.cases[i]));
  }
  item.cases = std::move(named);
  return true;
}

std::vector<Diagnostic> CaseTargets::gaps() const {
  std::vector<Diagnostic> gaps;
  for (const Target& target : targets_) {
    if (!target.is_idle) continue;
    gaps.push_back({target.written.at, fmt::format("{} names no case", quote(target.written.text)),
                    "`pytest --collect-only -q FILE` shows the ids of a file's cases"});
  }
  return gaps;
}

}  // namespace coord::manifest
