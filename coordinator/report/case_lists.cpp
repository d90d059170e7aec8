#include "coordinator/report/case_lists.h"

#include <algorithm>

#include "coordinator/report/error_text.h"
#include "coordinator/report/failed_cases.h"
#include "coordinator/report/track_record.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kListed = 20;
constexpr std::size_t kCasesListed = 40;  // The listed shards share these.

std::string case_lines(const Shard& shard, bool is_flaky, std::size_t room) {
  const auto label_of_case = [&](const Case& one) {
    const Attribution* attribution = shard.attribution_of(one.id);
    return attribution != nullptr ? attribution->label : Label::Unknown;
  };
  std::vector<Case> cases = final_cases(shard);
  std::erase_if(
      cases, [&](const Case& one) { return !(is_flaky ? one.flaky : one.is_unexcused_failure()); });
  std::ranges::stable_sort(cases, {}, label_of_case);
  const bool are_mixed =
      !is_flaky && !cases.empty() && label_of_case(cases.front()) != label_of_case(cases.back());

  std::string text;
  std::string last_origin;
  std::size_t count = 0;
  for (const Case& one : cases) {
    if (is_single_case(shard.spec, one.id)) {
      if (++count > room) continue;
      const std::string error = error_of(one);
      text += fmt::format("          {}{}{}{}\n", one_line(shorten(one.id, 300)),
                          error.empty() ? "" : ": ", one_line(shorten(error, 200)),
                          are_mixed ? fmt::format("  [{}]", name_of(label_of_case(one))) : "");
    }
    const Attribution* attribution = is_flaky ? nullptr : shard.attribution_of(one.id);
    const std::string origin = attribution != nullptr ? origin_of(*attribution) : "";
    if (std::exchange(last_origin, origin) != origin && !origin.empty())
      text += fmt::format("            {}\n", one_line(shorten(origin, 300)));
  }
  if (count > room) text += fmt::format("          and {}\n", count_of(count - room, "more case"));
  return text;
}

}  // namespace

std::string first_lines(const Strings& lines, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < std::min(lines.size(), kListed); ++i) text += lines[i];
  if (count > kListed) text += fmt::format("  and {} more in results.json\n", count - kListed);
  return text;
}

void CaseLists::add(const Shard& shard, const std::vector<Case>& cases) {
  for (const Case& one : cases) {
    if (one.known.empty() || ++known_count_ > kListed) continue;
    known_.push_back(fmt::format("  {} {}: {}\n", style_.known_label(),
                                 one_line(shorten(case_name(shard.spec, one.id), 300)),
                                 one_line(shorten(one.known, 200))));
  }
  const Judgement verdict = shard.verdict.value_or(Judgement{});
  if (is_failure(verdict.outcome) && !verdict.is_known) failed_.push_back(&shard);
  if (std::ranges::any_of(cases, &Case::flaky) || verdict.outcome == Outcome::Flaky ||
      (verdict.outcome == Outcome::Passed && !track_remark(shard).empty()))
    flaky_.push_back(&shard);
}

std::string CaseLists::failed() const {
  std::multimap<std::pair<bool, Label>, const Shard*> by_urgency;
  for (const Shard* shard : failed_)
    by_urgency.emplace(std::pair(shard->is_soft(), label_of(*shard).value_or(Label::Unknown)),
                       shard);
  Shards shards;
  for (const auto& [urgency, shard] : by_urgency) shards.push_back(shard);
  return lines_of(shards, false);
}

std::string CaseLists::lines_of(const Shards& shards, bool is_flaky) const {
  const std::size_t listed = std::min(shards.size(), kListed);
  Strings lines;
  for (std::size_t i = 0; i < listed; ++i) {
    lines.push_back(heading(*shards[i], is_flaky) +
                    case_lines(*shards[i], is_flaky, kCasesListed / listed));
  }
  return first_lines(lines, shards.size());
}

std::string CaseLists::heading(const Shard& shard, bool is_flaky) const {
  const Judgement verdict = shard.verdict.value_or(Judgement{});
  // Its verdict is about other cases.
  if (is_flaky && !is_green(verdict.outcome))
    return fmt::format("  {} {}\n", style_.label(Outcome::Flaky), one_line(shard.spec.id));
  const std::string remark = track_remark(shard);
  return fmt::format("  {} {}{}{}{}\n", style_.label(verdict.outcome, shard.is_soft()),
                     one_line(shard.spec.id), verdict.reason.empty() ? "" : ": ",
                     one_line(shorten(verdict.reason, 300)),
                     remark.empty() ? "" : "  [" + remark + "]");
}

}  // namespace coord
