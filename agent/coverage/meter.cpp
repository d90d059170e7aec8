#include "agent/coverage/meter.h"

#include "agent/coverage/native_coverage.h"
#include "agent/coverage/python_coverage.h"

namespace coord {
namespace {

class ShardMeter final : public Meter {
 public:
  ShardMeter(const AttemptContext& context, const CoverageSpec& coverage) : context_(context) {
    if (coverage.measures_python()) python_.emplace(context, coverage);
    if (coverage.measures_native()) native_.emplace(context, coverage);
  }

  Result<> prepare(Launch& launch, int rank) override {
    if (python_) COORD_TRY(python_->prepare(launch.env, rank));
    if (native_) native_->prepare(launch.env, rank);
    return {};
  }

  std::optional<Launch> harvest() override { return native_ ? native_->harvest() : std::nullopt; }

  Measurement gather() override {
    CoveragePart part;
    Measurement measurement{context_.scratch / "coverage.json"};
    for (const Result<>& gathered : {python_ ? python_->gather(part) : Result<>{},
                                     native_ ? native_->gather(part) : Result<>{}}) {
      if (gathered) continue;
      measurement.failure = gathered.error().message;
      part.gaps.insert(part.gaps.begin(), measurement.failure);
    }
    if (!write_file(measurement.file, part.to_text())) measurement.file.clear();
    return measurement;
  }

 private:
  const AttemptContext& context_;
  std::optional<PythonCoverage> python_;
  std::optional<NativeCoverage> native_;
};

}  // namespace

std::unique_ptr<Meter> make_meter(AttemptContext& context) {
  const ShardSpec& spec = context.spec();
  const std::optional<CoverageSpec>& coverage = spec.coverage;
  // A task doesn't know whether its suite is measured. If it preloads, the suite is not.
  const bool is_task = !runs_tests(spec) && !spec.checks_start && spec.role != Role::Service;
  if ((is_task && !wants_preloading(spec)) || (coverage && coverage->measures_native()))
    direct_counters(context.base.env, context.scratch / "unmeasured");
  if (is_task || !coverage) return nullptr;
  return std::make_unique<ShardMeter>(context, *coverage);
}

std::unique_ptr<Runner> make_analysis(const AttemptContext& context) {
  const CoverageSpec coverage = context.spec().coverage.value_or(CoverageSpec{});
  return (coverage.measures_native() ? native_analysis : python_analysis)(context, coverage);
}

}  // namespace coord
