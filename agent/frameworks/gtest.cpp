// A GoogleTest binary.
#include "agent/frameworks/gtest_account.h"

namespace coord {
namespace {

constexpr std::size_t kMaxXmlBytes = 256 << 20;

class GtestRunner final : public Runner {
 public:
  GtestRunner(const Site& site, std::string prefix) : site_(site), prefix_(std::move(prefix)) {}

  Result<Launch> prepare(Launch launch) override {
    // Of two flags the last counts: `args` may ask for a report of its own, but not hide the
    // output.
    launch.argv = {site_.in_root(site_.spec().item), "--gtest_output=xml:" + file("report.xml")};
    for (std::string& argument : site_.resolve(site_.spec().args))
      launch.argv.push_back(std::move(argument));
    launch.argv.emplace_back("--gtest_color=no");
    // Through the environment, since an older GoogleTest would refuse the flag.
    launch.env["GTEST_BRIEF"] = "0";
    std::erase_if(launch.argv, [](const std::string& argument) {
      return argument.starts_with("--gtest_brief");
    });
    launch_ = launch;

    if (const Strings& only = site_.assignment.only_cases; !only.empty()) {
      // In a file, since one argument may have only 128 KiB.
      COORD_TRY(write_file(file("flags"), "--gtest_filter=" + join(only, ":") + "\n"));
      launch.argv.push_back("--gtest_flagfile=" + file("flags"));
      launch.env.erase("GTEST_TOTAL_SHARDS");
      launch.env.erase("GTEST_SHARD_INDEX");
    }
    launch.env["TEST_PREMATURE_EXIT_FILE"] = file("running");
    return launch;
  }

  std::optional<Launch> survey() override {
    // A rank's main may call MPI_Init before it lists anything.
    if (site_.spec().launcher != Launcher::None) return std::nullopt;
    // A list ignores GoogleTest's own sharding, which only the manifest's `env` can have set.
    if (launch_.env.contains("GTEST_TOTAL_SHARDS")) return std::nullopt;
    Launch launch = launch_;
    launch.argv.emplace_back("--gtest_list_tests");
    launch.argv.push_back("--gtest_output=xml:" + file("list.xml"));
    launch.output = "/dev/null";
    return launch;
  }

  void begin() override {
    account_.read_listing(read_file(file("list.xml"), kMaxXmlBytes).value_or(""),
                          site_.assignment.only_cases);
  }

  void on_output(std::string_view bytes) override { account_.feed(bytes); }

  Account conclude(const ProcessEnd& end) override {
    account_.read_report(read_file(file("report.xml"), kMaxXmlBytes).value_or(""));
    return account_.close(end, path_exists(file("running")));
  }

 private:
  [[nodiscard]] std::string file(const char* name) const { return prefix_ + name; }

  const Site& site_;
  std::string prefix_;
  Launch launch_;
  GtestAccount account_;
};

}  // namespace

std::unique_ptr<Runner> gtest_runner(const Site& site, const std::string& prefix) {
  return std::make_unique<GtestRunner>(site, prefix);
}

}  // namespace coord
