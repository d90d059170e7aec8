// Lists the cases of a suite's GoogleTest programs. Only a CaseQuery calls for that.
#include "agent/frameworks/gtest_account.h"
#include "agent/frameworks/runner.h"
#include "common/base/glob.h"
#include "common/os/find.h"

namespace coord {
namespace {

class GtestDiscovery final : public Runner {
 public:
  GtestDiscovery(const AttemptContext& context, std::string prefix)
      : context_(context), prefix_(std::move(prefix)) {}

  // A shell script, as that is all that a container is sure to run. A program that can't list its
  // cases runs whole, and shows why.
  Result<Launch> prepare(Launch launch) override {
    std::string script;
    for (const PathGlob& glob : compile_globs(context_.spec().targets)) {
      for (const std::string& path : find_paths(context_.folders.root, glob)) {
        if (is_folder(context_.in_root(path))) continue;
        script += shell_word(context_.in_root(path).native());
        for (const std::string& word : resolve_all(context_.spec().args, context_.folders))
          script += " " + shell_word(word);
        script += fmt::format(" --gtest_list_tests {} >/dev/null\n",
                              shell_word("--gtest_output=xml:" + listing_file(programs_.size())));
        programs_.push_back(path);
      }
    }
    COORD_TRY(write_file(prefix_ + "list.sh", script + "exit 0\n"));
    launch.argv = {"sh", prefix_ + "list.sh"};
    // A list ignores GoogleTest's own sharding, and would name cases that don't run here.
    is_sharded_ = launch.env.contains("GTEST_TOTAL_SHARDS");
    return launch;
  }

  Account conclude(const ProcessEnd& end) override { return account_of_exit(end); }

  Findings findings() override {
    constexpr std::size_t kMaxCaseListBytes = 256 << 20;
    Findings findings;
    for (std::size_t i = 0; i < programs_.size() && !is_sharded_; ++i) {
      const std::optional<Strings> ids =
          GtestAccount().read_listing(read_file(listing_file(i), kMaxCaseListBytes).value_or(""));
      if (!ids) continue;
      std::vector<FoundCase> cases;
      for (const std::string& id : *ids) cases.push_back({id});
      answer_query(context_.spec(), std::move(cases),
                   findings.items.emplace_back(FoundItem{programs_[i]}));
    }
    return findings;
  }

 private:
  [[nodiscard]] std::string listing_file(std::size_t program) const {
    return fmt::format("{}list-{}.xml", prefix_, program);
  }

  const AttemptContext& context_;
  std::string prefix_;
  Strings programs_;
  bool is_sharded_ = false;
};

}  // namespace

std::unique_ptr<Runner> gtest_discovery(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<GtestDiscovery>(context, prefix);
}

}  // namespace coord
