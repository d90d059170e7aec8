#include "coordinator/history/checkout.h"

#include "common/base/hash.h"
#include "coordinator/workspace/git.h"

namespace coord {

std::string settings_of(const Request& request) {
  std::string text;
  for (const auto& [name, value] : request.vars) text += fmt::format("{}={}{}", name, value, '\0');
  return text.empty() ? text : short_hash(text, 12);
}

Checkout::Checkout(const RunStarted& run, std::vector<LoggedRun> runs) : root_(run.rules.root) {
  const Request& request = run.request;
  // A resumed run has been logged already.
  std::erase_if(runs, [&](const LoggedRun& one) { return one.name == request.name; });
  // Runs with other --var flags are left out, but only if the base has a run with the same flags.
  // Otherwise a variable may be no more than a build's number.
  const auto is_alike = [settings = settings_of(request)](const LoggedRun& one) {
    return one.settings == settings;
  };
  if (std::ranges::any_of(runs,
                          [&](const LoggedRun& one) { return one.is_on_base && is_alike(one); }))
    std::erase_if(runs, std::not_fn(is_alike));
  lineage_ = std::async(std::launch::deferred, [this, request, runs = std::move(runs)] {
    return Lineage::of(ancestry_of(root_, request.commit, request.branch, request.base), runs);
  });
  is_dirty_ = std::async(std::launch::deferred, [rules = run.rules, head = request.commit] {
    return !head.empty() && !edits_of(rules).value_or("").empty();
  });
  change_ = std::async(std::launch::deferred, [this, head = request.commit] {
    const Lineage& line = lineage();
    const bool has_run = !line.before.empty() && !line.before.back().commit.empty();
    const std::string& from = line.is_on_base && has_run ? line.before.back().commit : line.fork;
    return head.empty() || from.empty() ? Change() : Change::since(root_, from);
  });
}

const Change& Checkout::change_between(const std::string& from, const std::string& to) const {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = changes_.try_emplace({from, to});
  if (is_new && !from.empty() && !to.empty() && from != to)
    place->second = Change::between(root_, from, to);
  return place->second;
}

}  // namespace coord
