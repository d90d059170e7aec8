#include "agent/gpu/monitor.h"

#include <numeric>

namespace coord {
namespace {

// Compute instances of one GPU instance each report the memory that all of them use.
bool shares_memory(const Gpu& gpu, const std::vector<Gpu>& all) {
  return gpu.mig &&
         (gpu.mig->compute_instance > 0 || std::ranges::any_of(all, [&](const Gpu& other) {
            return other.mig && other.uuid != gpu.uuid &&
                   other.mig->parent_uuid == gpu.mig->parent_uuid &&
                   other.mig->gpu_instance == gpu.mig->gpu_instance;
          }));
}

}  // namespace

GpuMonitor::GpuMonitor(std::vector<Gpu> gpus, DriverChild& child)
    : gpus_(std::move(gpus)), child_(child), samples_(gpus_.size()), xids_(gpus_.size()) {
  for (const std::size_t place : all_places())
    cards_.try_emplace(card_of(place), gpus_[place].fault);
}

const std::string& GpuMonitor::card_of(std::size_t place) const {
  const Gpu& gpu = gpus_[place];
  return gpu.mig ? gpu.mig->parent_uuid : gpu.uuid;
}

std::vector<std::size_t> GpuMonitor::all_places() const {
  std::vector<std::size_t> places(gpus_.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::vector<std::size_t> GpuMonitor::touchable(std::vector<std::size_t> places) const {
  std::erase_if(places, [&](std::size_t place) { return cards_.at(card_of(place)).is_given_up(); });
  return places;
}

DriverQuestion GpuMonitor::question_for(const std::vector<std::size_t>& places) const {
  DriverQuestion question{.topic = DriverTopic::Sample};
  for (const std::size_t place : places) {
    question.queries.push_back({.uuid = card_of(place),
                                .instance_uuid = gpus_[place].mig ? gpus_[place].uuid : "",
                                .is_glance = look_.is_glance});
  }
  return question;
}

void GpuMonitor::request(const GpuLook& look, OnSamples on_samples) {
  look_ = look;
  on_samples_ = std::move(on_samples);
  if (look_.gpus.empty()) look_.gpus = all_places();
  const bool listens = listening_child_ != 0 && listening_child_ == child_.pid();
  ask_together(touchable(listens ? look_.gpus : all_places()));
}

void GpuMonitor::ask_together(const std::vector<std::size_t>& places) {
  DriverQuestion question = question_for(places);
  question.wants_xids = events_work_;
  child_.ask(std::move(question), [this, places](DriverAnswer answer) {
    if (!answer.breakdown.empty()) return find_culprit(0);
    if (places == touchable(all_places())) listening_child_ = child_.pid();
    take(places, std::move(answer));
    finish();
  });
}

// Each GPU gets a second chance, alone, since any call may be slow once. Last, the Xid events are
// tried alone.
void GpuMonitor::find_culprit(std::size_t place) {
  const bool is_last = place == gpus_.size();
  const std::vector<std::size_t> places = is_last ? std::vector<std::size_t>{} : touchable({place});
  DriverQuestion question = question_for(places);
  question.wants_xids = is_last && events_work_;
  child_.ask(std::move(question), [this, place, places, is_last](DriverAnswer answer) {
    const std::string breakdown = answer.breakdown;
    take(places, std::move(answer));
    if (is_last) {
      events_work_ &= breakdown.empty();
      return finish();
    }
    if (!breakdown.empty()) cards_.at(card_of(place)).give_up(breakdown);
    find_culprit(place + 1);
  });
}

void GpuMonitor::take(const std::vector<std::size_t>& places, DriverAnswer answer) {
  for (const XidEvent& xid : answer.xids) {
    if (cards_.contains(xid.uuid)) cards_.at(xid.uuid).hear(xid.code, xid_rules_);
    for (const std::size_t place : all_places()) {
      const std::optional<MigInstance>& mig = gpus_[place].mig;
      if (card_of(place) == xid.uuid &&
          (!mig || !xid.gpu_instance || xid.gpu_instance == mig->gpu_instance))
        xids_[place].insert(xid.code);
    }
  }
  // Without an answer, their use is unknown.
  answer.readings.resize(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    auto& [sample, health] = answer.readings[i];
    if (health) cards_.at(card_of(places[i])).read(*health);
    // A sandbox such as gVisor books the memory of all its processes to pid 1.
    std::erase_if(sample.processes, [](const GpuProcess& one) { return one.pid == 1; });
    if (sample.used_mib && shares_memory(gpus_[places[i]], gpus_)) {
      std::int64_t own = 0;
      for (const GpuProcess& process : sample.processes) own += process.used_mib.value_or(0);
      sample.used_mib = own;
    }
    if (sample.fault.empty()) sample.fault = samples_[places[i]].fault;
    samples_[places[i]] = std::move(sample);
  }
}

void GpuMonitor::finish() {
  std::vector<GpuSample> samples = samples_;
  for (const std::size_t place : all_places()) {
    if (samples[place].fault.empty()) samples[place].fault = cards_.at(card_of(place)).fault();
  }
  for (const std::size_t place : look_.gpus) {
    samples[place].xids.assign(xids_[place].begin(), xids_[place].end());
    xids_[place].clear();
  }
  std::exchange(on_samples_, nullptr)(std::move(samples));
}

}  // namespace coord
