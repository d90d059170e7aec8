#include "agent/gpu/monitor.h"

#include <set>

#include "agent/gpu/nvml_child.h"

namespace coord {

// A round asks for the events, for each GPU, and for the events again: a child that hangs takes its
// unread events with it, and a new one hears only of the GPUs that it has sampled.
struct GpuMonitor::Parts {
  std::vector<NvmlQuestion> questions;  // One for each GPU.
  NvmlChild child;
  std::map<std::string, std::string> faults;       // By UUID, of a physical GPU or a MIG instance.
  std::set<std::string> untouchable;               // A call on these hung or crashed.
  std::map<std::string, std::set<unsigned>> xids;  // Of this round, by the physical GPU.
  XidRules xid_rules;
  bool events_work = true;

  OnSamples on_samples;
  std::vector<GpuSample> samples;

  void begin_round() {
    samples.clear();
    ask_events([this] { sample_next(); });
  }

  void ask_events(std::function<void()> then) {
    const NvmlTopic topic = events_work ? NvmlTopic::Events : NvmlTopic::Driver;
    child.ask({.topic = topic}, [this, then = std::move(then)](NvmlAnswer answer) {
      for (const auto& [uuid, codes] : answer.xids) {
        xids[uuid].insert(codes.begin(), codes.end());
        for (const unsigned code : codes) {
          if (is_hardware_xid(code, xid_rules)) faults.emplace(uuid, describe_xid(code));
        }
      }
      if (!answer.breakdown.empty()) events_work = false;
      answer.failure.empty() ? then() : finish();
    });
  }

  void sample_next() {
    while (samples.size() < questions.size() &&
           untouchable.contains(questions[samples.size()].uuid)) {
      samples.emplace_back();
    }
    if (samples.size() == questions.size()) return ask_events([this] { finish(); });
    child.ask(questions[samples.size()], [this](NvmlAnswer answer) { take(std::move(answer)); });
  }

  void take(NvmlAnswer answer) {
    const NvmlQuestion& asked = questions[samples.size()];
    if (!answer.failure.empty()) return finish();
    if (!answer.breakdown.empty()) {
      faults.emplace(asked.uuid, answer.breakdown);
      untouchable.insert(asked.uuid);
      return begin_round();
    }
    faults.merge(answer.faults);
    if (!answer.sample.fault.empty()) faults.emplace(asked.instance_uuid, answer.sample.fault);
    samples.push_back(std::move(answer.sample));
    sample_next();
  }

  void finish() {
    samples.resize(questions.size());
    for (std::size_t place = 0; place < samples.size(); ++place) {
      auto fault = faults.find(questions[place].instance_uuid);
      if (fault == faults.end()) fault = faults.find(questions[place].uuid);
      if (fault != faults.end()) samples[place].fault = fault->second;
      const std::set<unsigned>& codes = xids[questions[place].uuid];
      samples[place].xids.assign(codes.begin(), codes.end());
    }
    xids.clear();
    std::exchange(on_samples, nullptr)(std::exchange(samples, {}));
  }
};

GpuMonitor::GpuMonitor(const std::vector<Gpu>& gpus) : parts_(std::make_unique<Parts>()) {
  for (const Gpu& gpu : gpus) {
    parts_->questions.push_back({.topic = NvmlTopic::Sample,
                                 .uuid = gpu.mig ? gpu.mig->parent_uuid : gpu.uuid,
                                 .instance_uuid = gpu.mig ? gpu.uuid : ""});
  }
}

GpuMonitor::~GpuMonitor() = default;

void GpuMonitor::set_xid_rules(XidRules rules) { parts_->xid_rules = std::move(rules); }

void GpuMonitor::request(OnSamples on_samples) {
  parts_->on_samples = std::move(on_samples);
  parts_->begin_round();
}

void GpuMonitor::watch(Poller& poller) { parts_->child.watch(poller); }

int GpuMonitor::child() const { return parts_->child.pid(); }

}  // namespace coord
