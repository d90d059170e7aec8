#include "agent/coverage/meter.h"

#include "agent/coverage/python_coverage.h"

namespace coord {
namespace {

class PythonMeter final : public Meter {
 public:
  explicit PythonMeter(const Site& site) : site_(site) {}
  Result<> prepare(Launch& launch, int /*rank*/) override {
    return measure_python(site_, *site_.spec().coverage, launch.env);
  }
  Measurement gather() override { return gather_python_coverage(site_); }

 private:
  const Site& site_;
};

}  // namespace

std::unique_ptr<Meter> make_meter(const Site& site) {
  if (site.spec().role != Role::Test || !site.spec().coverage) return nullptr;
  return std::make_unique<PythonMeter>(site);
}

std::unique_ptr<Runner> make_analysis(const Site& site) { return python_analysis(site); }

}  // namespace coord
