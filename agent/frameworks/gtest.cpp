// A GoogleTest binary.
#include "agent/frameworks/gtest_account.h"
#include "agent/frameworks/gtest_filter.h"
#include "agent/frameworks/gtest_own_report.h"
#include "common/base/glob.h"

namespace coord {
namespace {

constexpr std::size_t kMaxXmlBytes = 256 << 20;
// GoogleTest overwrites its premature-exit file when it starts, and removes it at its end.
constexpr std::string_view kNotStarted = "not started";

class GtestRunner final : public Runner {
 public:
  GtestRunner(const AttemptContext& context, std::string prefix)
      : context_(context), prefix_(std::move(prefix)) {}

  Result<Launch> prepare(Launch base) override {
    auto test = context_.launch_of_test(std::move(base), {.flags = {"--gtest_output=" + output()}});
    COORD_TRY(test);
    Launch launch = std::move(*test);
    // Of two flags the last counts.
    launch.argv.emplace_back("--gtest_color=no");
    if (claim_report(launch)) launch.argv.push_back("--gtest_output=" + output());
    launch_ = launch;

    if (is_census()) return listing();
    if (const std::optional<std::string> filter = own_filter()) {
      COORD_TRY(write_filter(*filter));
      launch.argv.push_back("--gtest_flagfile=" + file("flags"));
      launch.env.erase("GTEST_TOTAL_SHARDS");
      launch.env.erase("GTEST_SHARD_INDEX");
    }
    COORD_TRY(write_file(file("running"), kNotStarted));
    // In a container it may be another user.
    std::error_code ignored;
    fs::permissions(file("running"), fs::perms::group_write | fs::perms::others_write,
                    fs::perm_options::add, ignored);
    launch.env["TEST_PREMATURE_EXIT_FILE"] = file("running");
    return launch;
  }

  std::optional<Launch> survey() override {
    // A rank's main may call MPI_Init before it lists anything, so it is asked only if need be.
    const ShardSpec& spec = context_.spec();
    const bool goes_by_case = spec.case_timeout || spec.retry.scope == RetryScope::Case;
    const bool has_ranks = spec.launcher != Launcher::None;
    if ((has_ranks && !goes_by_case) || is_census() || shards_itself()) return std::nullopt;
    Launch launch = listing();
    if (has_ranks) launch.env = context_.base.env;
    launch.output = "/dev/null";
    return launch;
  }

  void begin() override {
    const Assignment& assignment = context_.assignment;
    const bool has_share = assignment.share && assignment.only_cases.empty();
    const Strings& named = has_share ? assignment.share->units : assignment.only_cases;
    const std::set<std::string_view> names(named.begin(), named.end());
    const std::set<std::string_view> others(assignment.other_cases.begin(),
                                            assignment.other_cases.end());
    const Strings& globs = case_globs();
    auto ids = account_.read_listing(read_listing(), [&](const std::string& id) {
      if (others.contains(id)) return false;
      if (!globs.empty()) return names.contains(id) || any_id_glob_matches(globs, id);
      if (!has_share) return names.empty() || names.contains(id);
      return names.contains(unit_of(Framework::Gtest, id)) != assignment.share->is_rest;
    });
    // Only the list knows of a filter that the program's own `main` sets.
    if (!ids || (!has_share && others.empty() && globs.empty())) return;
    ids->insert(ids->end(), assignment.only_cases.begin(), assignment.only_cases.end());
    (void)write_filter(gtest_filter_for(*ids));
  }

  void end() override {
    const std::optional<fs::path> place = std::exchange(own_report_, std::nullopt);
    if (!place || !path_exists(file("report.xml"))) return;
    if (const auto copied = copy_gtest_report(file("report.xml"), *place, launch_, rank()); !copied)
      warnings_.push_back("its --gtest_output was not written: " + copied.error().message);
  }

  void on_output(std::string_view bytes) override { account_.feed(bytes); }

  std::optional<Case> first_failure(const CaseFilter& counts) override {
    return account_.first_failure(counts);
  }
  Strings running_cases() override { return account_.running_cases(); }

  Account conclude(const ProcessEnd& exit) override {
    if (is_census()) return account_.close_census(shards_itself() ? "" : read_listing(), exit);
    end();
    account_.read_report(read_file(file("report.xml"), kMaxXmlBytes).value_or(""));
    return account_.close(exit, progress());
  }

  Strings warnings() override { return warnings_; }

 private:
  // Whether the report can go to coord, with a copy for a suite that wants one too.
  bool claim_report(Launch& launch) {
    std::string setting = gtest_flag_of(launch, "output", "");
    if (setting == output()) {
      if (!context_.spec().env.contains("GTEST_OUTPUT")) return true;
      setting = launch.env["GTEST_OUTPUT"];
    }
    own_report_ = gtest_report_place(setting, launch);
    // Any other path may mean something else outside the container.
    if (own_report_ && context_.spec().container &&
        !lies_under(*own_report_, context_.folders.root) &&
        !lies_under(*own_report_, context_.folders.out))
      own_report_.reset();
    return own_report_.has_value();
  }

  // Globs need the list of cases, which not every rank has.
  [[nodiscard]] const Strings& case_globs() const {
    static const Strings none;
    return context_.spec().launcher == Launcher::None ? context_.spec().case_globs : none;
  }

  [[nodiscard]] int rank() const {
    const Launcher launcher = context_.spec().launcher;
    if (launcher == Launcher::None || launcher == Launcher::PerNode)
      return context_.assignment.seat;
    return parse_number<int>(launch_.env.at("RANK")).value_or(0);
  }

  [[nodiscard]] GtestProgress progress() const {
    if (!path_exists(file("running"))) return GtestProgress::Finished;
    const bool is_untouched =
        read_file(file("running"), kNotStarted.size()).value_or("") == kNotStarted;
    return is_untouched ? GtestProgress::Unknown : GtestProgress::LeftEarly;
  }

  [[nodiscard]] std::string file(const char* name) const { return prefix_ + name; }
  [[nodiscard]] std::string output() const { return "xml:" + file("report.xml"); }
  [[nodiscard]] bool is_census() const { return context_.spec().role == Role::Census; }
  // GoogleTest's own sharding, which only the manifest's `env` can have set. A list ignores it.
  [[nodiscard]] bool shards_itself() const { return launch_.env.contains("GTEST_TOTAL_SHARDS"); }

  [[nodiscard]] Launch listing() const {
    Launch launch = launch_;
    launch.argv.emplace_back("--gtest_list_tests");
    launch.argv.push_back("--gtest_output=xml:" + file("list.xml"));
    return launch;
  }

  [[nodiscard]] std::string read_listing() const {
    return read_file(file("list.xml"), kMaxXmlBytes).value_or("");
  }

  [[nodiscard]] std::optional<std::string> own_filter() const {
    const Assignment& assignment = context_.assignment;
    if (!assignment.only_cases.empty()) return gtest_filter_for(assignment.only_cases);
    if (!assignment.share && assignment.other_cases.empty() && case_globs().empty())
      return std::nullopt;
    if (!assignment.share || !shards_itself()) {
      std::string filter = gtest_filter_of(launch_);
      if (assignment.share) filter = narrow_gtest_filter(filter, *assignment.share);
      if (assignment.other_cases.empty()) return filter;
      return filter + (contains(filter, "-") ? ":" : "-") +
             gtest_filter_for(assignment.other_cases);
    }
    // GoogleTest's own sharding deals out what the filter leaves, so any filter would give this
    // shard other cases.
    return assignment.share->is_rest ? std::nullopt : std::optional(gtest_filter_for({}));
  }

  // In a file, since one argument may have only 128 KiB.
  [[nodiscard]] Result<> write_filter(const std::string& filter) const {
    return write_file(file("flags"), "--gtest_filter=" + filter + "\n");
  }

  const AttemptContext& context_;
  std::string prefix_;
  Launch launch_;
  GtestAccount account_;
  std::optional<fs::path> own_report_;
  Strings warnings_;
};

}  // namespace

std::unique_ptr<Runner> gtest_runner(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<GtestRunner>(context, prefix);
}

}  // namespace coord
