// pytest, followed by the plugin in coord_pytest.py.
#include <algorithm>
#include <set>

#include "agent/frameworks/pytest_events.h"
#include "common/os/contents.h"
#include "common/os/find.h"

namespace coord {
namespace {

// A file whose path looks like a case's id is reached through a folder above it, and the plugin
// leaves out the rest.
fs::path reachable_part(const fs::path& path, const fs::path& cwd) {
  // Relative only below the real folder, since pytest starts from that and not from a link to it.
  std::error_code error;
  const bool is_below = fs::canonical(cwd, error) == cwd && lies_under(path, cwd);
  fs::path argument = is_below ? "." : "";
  for (const fs::path& name : is_below ? path.lexically_relative(cwd) : path) {
    if (looks_like_pytest_case(name.native())) break;
    argument /= name;
  }
  return argument;
}

class Pytest : public Runner {
 public:
  Pytest(const AttemptContext& context, const std::string& prefix)
      : context_(context),
        plan_file_(prefix + "plan.json"),
        events_file_(prefix + "events.jsonl"),
        process_(fs::path(prefix).filename().native() +
                 std::to_string(context.assignment.attempt)) {}

  [[nodiscard]] Strings capture_files() const override {
    return {plan_file_ + ".stdout", plan_file_ + ".stderr", events_file_};
  }

  // pytest empties these files after each phase of a case.
  std::string unprinted_output() override {
    constexpr std::size_t kLines = 1000;
    constexpr std::size_t kBytes = 128 << 10;
    std::string text;
    for (const char* stream : {"stdout", "stderr"}) {
      const std::string held = read_tail(plan_file_ + "." + stream, kLines, kBytes).value_or("");
      if (!held.empty())
        text += fmt::format("\n[coord: the {} that pytest was capturing]\n{}\n", stream, held);
    }
    return text + start_note_;
  }

  std::optional<Case> first_failure(const CaseFilter& counts) override {
    return follow().first_failure(counts);
  }

  Strings running_cases() override { return follow().running_cases(); }
  bool uses_libraries() override { return follow().start().has_libraries; }

 protected:
  Result<Launch> launch_pytest(Launch launch, PytestPlan plan, Strings targets) const {
    plan.events = events_file_;
    plan.process = process_;
    COORD_TRY(plan.save(plan_file_));
    prepend_path(launch.env, "PYTHONPATH", script_folder("pytest"));
    Strings flags{"-p", "coord_pytest", "--coord-plan=" + plan_file_};
    if (plan.discover || is_census()) flags.emplace_back("--collect-only");
    return context_.launch_of_test(std::move(launch), {std::move(flags), std::move(targets)});
  }

  [[nodiscard]] PytestEvents read_events() {
    PytestEvents events;
    (void)read_chunks(events_file_, [&](std::string_view chunk) { events.feed(chunk); });
    start_note_ = events.start().describe();
    return events;
  }

  [[nodiscard]] std::string digest_of_collection() const {
    return read_file(events_file_ + ".collected", 128).value_or("");
  }

  [[nodiscard]] const AttemptContext& context() const { return context_; }
  [[nodiscard]] bool is_census() const { return context_.spec().role == Role::Census; }

 private:
  const PytestEvents& follow() {
    std::error_code error;
    const std::uint64_t size = fs::file_size(events_file_, error);
    std::string news;
    if (!error && size > followed_bytes_ &&
        read_range(events_file_, followed_bytes_, size - followed_bytes_, news)) {
      followed_bytes_ = size;
      followed_.feed(news);
    }
    return followed_;
  }

  const AttemptContext& context_;
  std::string plan_file_;
  std::string events_file_;
  std::string process_;
  std::string start_note_;
  PytestEvents followed_;
  std::uint64_t followed_bytes_ = 0;
};

class PytestRunner final : public Pytest {
 public:
  using Pytest::Pytest;

  Result<Launch> prepare(Launch launch) override {
    const Assignment& assignment = context().assignment;
    const ShardSpec& spec = assignment.spec;
    PytestPlan plan{.also = spec.case_globs,
                    .others = assignment.other_cases,
                    .kinds = PytestOrigin::from_detail(spec.detail).kinds,
                    .share = assignment.share};
    Strings targets;
    const auto add = [&](const std::string& item, const Strings& cases) {
      const fs::path path = context().in_root(item);
      plan.files.push_back(
          {path, targets.emplace_back(reachable_part(path, launch.cwd)), item, cases});
    };
    if (spec.company.empty()) add(spec.item, assignment.only_cases);
    for (const Companion& one : spec.company) add(one.item, one.cases);
    return launch_pytest(std::move(launch), plan, targets);
  }

  Account conclude(const ProcessEnd& end) override {
    PytestEvents events = read_events();
    Account account = events.close(end, is_census());
    // Where cases depend on each other, all run again: a retry by case would leave out the cases
    // that a failed one needs, and those that were skipped for its sake.
    if (events.is_entangled() && would_retry_cases(account)) account.blames_cases = false;
    return account;
  }

  Findings findings() override {
    return {.listing = context().assignment.share ? digest_of_collection() : ""};
  }

 private:
  [[nodiscard]] bool would_retry_cases(const Account& account) const {
    const ShardSpec& spec = context().spec();
    const auto is_new_failure = [&](const Case& one) {
      return one.outcome == CaseOutcome::Failed &&
             find_excuse(context().assignment.known_failures, spec.id, one) == nullptr;
    };
    return spec.retry.scope == RetryScope::Case && spec.retry.count > 0 &&
           std::any_of(account.cases.begin(), account.cases.end(), is_new_failure);
  }
};

class PytestDiscovery final : public Pytest {
 public:
  using Pytest::Pytest;

  Result<Launch> prepare(Launch launch) override {
    Strings arguments;
    for (const std::string& target : context().spec().targets) {
      const auto glob = PathGlob::compile(target);
      COORD_TRY(glob);
      for (const std::string& path : find_paths(context().folders.root, *glob)) {
        paths_[target].push_back(context().in_root(path));
        const fs::path reached = reachable_part(paths_[target].back(), launch.cwd);
        arguments.push_back(reached);
        const fs::path whole = context().in_root(launch.cwd / reached);
        if (whole != paths_[target].back()) widened_.push_back(whole);
      }
      if (!paths_.contains(target)) findings_.missing.push_back(target);
    }
    // Without a path, pytest would collect whatever it finds.
    if (paths_.empty()) launch.argv = {"true"};
    if (paths_.empty()) return launch;
    const ShardSpec& spec = context().spec();
    const PytestPlan plan{.discover = true,
                          .markers = spec.find_markers,
                          .cases = !spec.find_cases.empty(),
                          .case_markers = spec.find_cases.markers,
                          .empty_files = spec.find_empty};
    return launch_pytest(std::move(launch), plan, arguments);
  }

  Account conclude(const ProcessEnd& end) override {
    if (paths_.empty() || end.cut != ProcessEnd::Cut::No) return account_of_exit(end);
    const PytestEvents events = read_events();
    // A file that crashes the exit, though it has no case, must fail its own shard.
    const bool ended_well = end.exit.code == 0 || end.exit.code == kNoTestsCollected;
    // With more GPUs than it got, a file may have more cases.
    const bool has_all_gpus = std::ssize(context().assignment.gpus) >= context().spec().demand.gpus;
    take_items(events, ended_well && has_all_gpus);
    warnings_ = events.warnings();
    if (!events.complaint().empty()) return {Outcome::Failed, events.complaint()};
    // The exit code says nothing here, since pytest has been kept from collecting any case.
    if (events.collected()) return {Outcome::Passed};
    return {Outcome::Failed,
            fmt::format("{} -m pytest {}", context().spec().python, end.exit.describe())};
  }

  Findings findings() override { return std::move(findings_); }
  Strings warnings() override { return warnings_; }

 private:
  void take_items(const PytestEvents& events, bool knows_empty) {
    const fs::path root = context().folders.root;
    std::set<std::string> fruitful;
    for (FoundItem item : events.items()) {
      const auto holds = [&](const fs::path& path) { return lies_under(item.name, path); };
      // Files from elsewhere are named in `args` or `addopts`, and run as they would with pytest.
      bool wanted = std::none_of(widened_.begin(), widened_.end(), holds);
      for (const auto& [target, paths] : paths_) {
        if (std::none_of(paths.begin(), paths.end(), holds)) continue;
        fruitful.insert(target);
        wanted = true;
      }
      // A folder that can't be collected hides the targets below it, so it stands for them.
      if (!wanted && !is_folder(item.name)) continue;
      PytestOrigin origin = events.origin_of(item);
      origin.ini = relative_if_under(origin.ini, root);
      origin.confcutdir = relative_if_under(origin.confcutdir, root);
      item.detail = origin.to_detail();
      item.is_empty &= knows_empty;
      std::error_code error;
      if (const std::uint64_t bytes = fs::file_size(item.name, error); !error) item.bytes = bytes;
      item.name = relative_if_under(item.name, root);
      if (item.case_count) {
        for (FoundCase& one : item.cases) one.id = item.name + one.id;
        answer_query(context().spec(), std::exchange(item.cases, {}), item);
      }
      if (!is_coord_state(item.name)) findings_.items.push_back(std::move(item));
    }
    for (const auto& [target, paths] : paths_) {
      if (!fruitful.contains(target)) findings_.barren.push_back(target);
    }
  }

  std::map<std::string, std::vector<fs::path>> paths_;  // By target.
  std::vector<fs::path> widened_;  // Folders that pytest was given in place of a target.
  Findings findings_;
  Strings warnings_;
};

}  // namespace

std::unique_ptr<Runner> pytest_runner(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<PytestRunner>(context, prefix);
}

std::unique_ptr<Runner> pytest_discovery(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<PytestDiscovery>(context, prefix);
}

}  // namespace coord
