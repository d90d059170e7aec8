// `run`, `workers`, and the `list` command that finds its items.
#include "agent/frameworks/runner.h"

namespace coord {
namespace {

constexpr std::size_t kMaxListingBytes = 64 << 20;

class CommandRunner final : public Runner {
 public:
  CommandRunner(const Site& site, const std::string& prefix)
      : site_(site), listing_file_(site.spec().role == Role::Discovery ? prefix + "listing" : "") {}

  Result<Launch> prepare(Launch launch) override {
    launch.capture = listing_file_;
    return site_.launch_of(site_.is_worker() ? site_.spec().workers : site_.spec().run,
                           std::move(launch));
  }

  Account conclude(const ProcessEnd& end) override {
    Account account = account_of_exit(end);
    if (listing_file_.empty() || account.outcome != Outcome::Passed) return account;
    auto listing = read_file(listing_file_, kMaxListingBytes);
    if (!listing) return {Outcome::Failed, listing.error().message};
    listing_ = std::move(*listing);
    return account;
  }

  Findings findings() override { return {.listing = std::move(listing_)}; }

 private:
  const Site& site_;
  std::string listing_file_;
  std::string listing_;
};

}  // namespace

std::unique_ptr<Runner> command_runner(const Site& site, const std::string& prefix) {
  return std::make_unique<CommandRunner>(site, prefix);
}

}  // namespace coord
