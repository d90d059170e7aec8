// `run`, `workers`, and the `list` command that finds its items.
#include "agent/frameworks/runner.h"

namespace coord {
namespace {

constexpr std::size_t kMaxListingBytes = 64 << 20;

class CommandRunner final : public Runner {
 public:
  CommandRunner(const AttemptContext& context, const std::string& prefix)
      : context_(context),
        listing_file_(context.spec().role == Role::Discovery ? prefix + "listing" : "") {}

  Result<Launch> prepare(Launch launch) override {
    launch.capture = listing_file_;
    return context_.launch_of_test(std::move(launch));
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
  const AttemptContext& context_;
  std::string listing_file_;
  std::string listing_;
};

}  // namespace

std::unique_ptr<Runner> command_runner(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<CommandRunner>(context, prefix);
}

}  // namespace coord
