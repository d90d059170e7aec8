// NVIDIA's GPUs, through NVML.
#include <map>
#include <mutex>

#include "agent/gpu/gpu_library.h"
#include "agent/gpu/nvml_devices.h"

namespace coord {
namespace {

constexpr unsigned long long kXidEvent = 0x8;
constexpr unsigned kNoInstance = ~0U;

struct EventData {
  Nvml::Handle device = nullptr;
  unsigned long long type = 0;
  unsigned long long xid = 0;
  unsigned gpu_instance = kNoInstance;
  unsigned compute_instance = kNoInstance;
};

struct Utilisation {
  unsigned gpu = 0;
  unsigned memory = 0;
};

class NvmlLibrary final : public GpuLibrary {
 public:
  NvmlLibrary(Nvml nvml, unsigned count)
      : nvml_(std::move(nvml)), count_(count), driver_(nvml_.read_driver_version()) {
    if (nvml_.call("nvmlEventSetCreate", &events_) != Nvml::kSuccess) events_ = nullptr;
  }

  [[nodiscard]] std::string driver_version() const override { return driver_; }
  [[nodiscard]] unsigned count() const override { return count_; }
  Device device(unsigned index) override {
    const NvmlDevice listed = read_device(nvml_, index);
    if (listed.handle == nullptr) return listed.device;
    const std::lock_guard lock(mutex_);
    handles_[index] = listed.handle;
    cards_[listed.device.gpu.uuid] = {.handle = listed.handle,
                                      .health = listed.health,
                                      .may_have_obstacle = !listed.health.fault.empty()};
    return listed.device;
  }

  GpuLink link(unsigned index, unsigned peer) override {
    const Nvml::Handle one = handle_at(index);
    const Nvml::Handle other = handle_at(peer);
    return one != nullptr && other != nullptr ? read_link(nvml_, one, other) : GpuLink::System;
  }

  GpuReading read(const GpuQuery& query) override {
    Card card = recall(query.uuid);
    if (const int status = card.handle != nullptr ? Nvml::kSuccess : find(query.uuid, card.handle);
        status != Nvml::kSuccess) {
      if (status == Nvml::kNotFound) return {.health = Health{"the driver no longer lists it"}};
      if (status != Nvml::kGpuIsLost && status != Nvml::kResetRequired) return {};
      return {.health = Health{nvml_.describe(status), status == Nvml::kResetRequired}};
    }
    if (!std::exchange(card.is_heard, true) && events_ != nullptr)
      nvml_.call("nvmlDeviceRegisterEvents", card.handle, kXidEvent, events_);
    GpuReading reading = read_card(card, query);
    const std::lock_guard lock(mutex_);
    cards_[query.uuid] = std::move(card);
    return reading;
  }

  std::vector<XidEvent> take_xids() override {
    constexpr int kMostAtOnce = 4096;
    std::vector<XidEvent> xids;
    for (int taken = 0; taken < kMostAtOnce && events_ != nullptr; ++taken) {
      EventData event;
      if (nvml_.call_either("nvmlEventSetWait_v2", "nvmlEventSetWait", events_, &event, 0U) !=
          Nvml::kSuccess)
        break;
      const std::lock_guard lock(mutex_);
      for (const auto& [uuid, card] : cards_) {
        if (card.handle != event.device || event.type != kXidEvent) continue;
        xids.push_back({uuid, static_cast<unsigned>(event.xid)});
        if (event.gpu_instance != kNoInstance)
          xids.back().gpu_instance = static_cast<int>(event.gpu_instance);
      }
    }
    return xids;
  }

 private:
  struct Card {
    Nvml::Handle handle = nullptr;
    std::optional<Health> health;  // As it was last read.
    GpuSample last;
    bool may_have_obstacle = true;
    bool is_heard = false;
  };

  GpuReading read_card(Card& card, const GpuQuery& query) const {
    constexpr std::int64_t kLeastContextMib = 16;
    const bool is_whole = query.instance_uuid.empty();
    const Nvml::Memory memory = nvml_.memory(card.handle);
    if (query.is_glance && is_whole && card.health && memory.status == Nvml::kSuccess) {
      if (memory.used_mib < kLeastContextMib) card.last = {.used_mib = memory.used_mib};
      if (card.last.used_mib == memory.used_mib)
        return {{.used_mib = memory.used_mib, .processes = card.last.processes}, card.health};
    }
    card.last = is_whole ? read_use(card.handle, memory)
                         : read_instance_use(card.handle, query.instance_uuid);
    Health health = nvml_.health(card.handle, memory.status);
    if (health.fault.empty() && card.may_have_obstacle) {
      health.fault = nvml_.obstacle(card.handle, nvml_.compute_mode(card.handle));
      card.may_have_obstacle = health.may_end = !health.fault.empty();
    }
    card.health = std::move(health);
    return {card.last, card.health};
  }

  // Null if the driver gives none.
  Nvml::Handle handle_at(unsigned index) {
    if (const std::lock_guard lock(mutex_); handles_.contains(index)) return handles_.at(index);
    Nvml::Handle handle = nullptr;
    return nvml_.handle_at(index, handle) == Nvml::kSuccess ? handle : nullptr;
  }

  Card recall(const std::string& uuid) {
    const std::lock_guard lock(mutex_);
    return cards_.contains(uuid) ? cards_.at(uuid) : Card{};
  }

  int find(const std::string& uuid, Nvml::Handle& handle) {
    int status = nvml_.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle);
    // That call also fails when another GPU is lost.
    for (unsigned index = 0; index < count_ && status != Nvml::kSuccess; ++index) {
      std::string found;
      if (nvml_.handle_at(index, handle) == Nvml::kSuccess)
        nvml_.read_text("nvmlDeviceGetUUID", found, handle);
      if (found == uuid) status = Nvml::kSuccess;
    }
    return status;
  }

  [[nodiscard]] GpuSample read_use(Nvml::Handle handle, const Nvml::Memory& memory) const {
    GpuSample sample;
    if (memory.status == Nvml::kSuccess) sample.used_mib = memory.used_mib;
    if (Utilisation use;
        nvml_.call("nvmlDeviceGetUtilizationRates", handle, &use) == Nvml::kSuccess)
      sample.utilisation = static_cast<int>(use.gpu);
    for (const char* kind : {"Compute", "Graphics", "MPSCompute"})
      nvml_.add_processes(handle, kind, sample.processes);
    return sample;
  }

  // Its handle goes stale when the GPU is partitioned anew, so it is looked up each time.
  [[nodiscard]] GpuSample read_instance_use(Nvml::Handle parent, const std::string& uuid) const {
    const Nvml::Instances instances = nvml_.mig_instances(parent);
    bool all_read = instances.status == Nvml::kSuccess;
    for (const Nvml::Handle instance : instances.handles) {
      std::string found;
      all_read &= nvml_.read_text("nvmlDeviceGetUUID", found, instance) == Nvml::kSuccess;
      if (found == uuid) return read_use(instance, nvml_.memory(instance));
    }
    return {.fault = all_read ? "this MIG instance no longer exists" : ""};
  }

  Nvml nvml_;
  unsigned count_;
  std::string driver_;
  void* events_ = nullptr;
  std::mutex mutex_;
  std::map<unsigned, Nvml::Handle> handles_;  // By index.
  std::map<std::string, Card> cards_;         // By UUID.
};

}  // namespace

Result<std::unique_ptr<GpuLibrary>> open_nvml() {
  auto nvml = Nvml::load();
  if (!nvml) {
    return fail(
        Error{.message = "no library: " + nvml.error().message, .code = Error::Code::FoundNothing});
  }
  unsigned count = 0;
  int status = nvml->call_either("nvmlInit_v2", "nvmlInit");
  if (status == Nvml::kSuccess)
    status = nvml->call_either("nvmlDeviceGetCount_v2", "nvmlDeviceGetCount", &count);
  if (status != Nvml::kSuccess) {
    return fail("no driver{}: {}", status == Nvml::kDriverNotLoaded ? "" : " that works",
                nvml->describe(status));
  }
  return std::make_unique<NvmlLibrary>(std::move(*nvml), count);
}

}  // namespace coord
