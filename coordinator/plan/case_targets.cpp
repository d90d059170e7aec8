#include "coordinator/plan/case_targets.h"

#include <algorithm>

#include "common/os/files.h"

namespace coord::manifest {
namespace {

// As for pytest, a name also stands for its parameters, and a class for its cases.
Strings globs_of(const std::string& id) { return {id, id + "[*", id + "::*"}; }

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

Strings CaseTargets::globs_for(const FoundItem& item) {
  Strings all;
  for (Target& target : targets_) {
    if (!target.file.matches(item.name)) continue;
    const Strings globs = globs_of(item.name + target.name);
    const auto is_named = [&](const FoundCase& one) { return any_id_glob_matches(globs, one.id); };
    if (!item.case_count || std::ranges::any_of(item.cases, is_named)) target.is_idle = false;
    all.insert(all.end(), globs.begin(), globs.end());
  }
  const auto covers = [&](const PathGlob& glob) { return glob.covers(item.name); };
  return std::ranges::any_of(whole_, covers) ? Strings{} : all;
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
