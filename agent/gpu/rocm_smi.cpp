// AMD's GPUs, through librocm_smi64.
#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <span>

#include "agent/gpu/gpu_library.h"
#include "common/launch/gpu_vendors.h"
#include "common/os/files.h"

namespace coord {
namespace {

constexpr int kRsmiVram = 0;

struct RsmiProcess {
  std::uint32_t pid = 0;
  std::uint32_t address_space = 0;
  std::uint64_t vram_bytes = 0;
  std::uint64_t sdma_micros = 0;
  std::uint32_t occupancy = 0;
};

class RocmSmi final : public GpuLibrary {
 public:
  explicit RocmSmi(void* library) : library_(library) {}

  Result<> start() {
    std::uint32_t count = 0;
    int status = call("rsmi_init", std::uint64_t{0});
    if (status == 0) status = call("rsmi_num_monitor_devices", &count);
    if (status != 0) {
      const char* text = "unknown";
      call("rsmi_status_string", status, &text);
      return fail("no driver that works: ROCm SMI error {}, {}", status, text);
    }
    for (std::uint32_t handle = 0; handle < count; ++handle) {
      Card& card = cards_.emplace_back(Card{handle, handle});
      call("rsmi_dev_node_id_get", handle, &card.node);
      call("rsmi_dev_unique_id_get", handle, &card.id);
      if (std::uint32_t minor = 0; call("rsmi_dev_drm_render_minor_get", handle, &minor) == 0)
        card.file = fmt::format("{}/renderD{}", kAmd.device_folder, minor);
    }
    // ROCR_VISIBLE_DEVICES counts in the order of the kernel's nodes, and the library need not.
    std::ranges::stable_sort(cards_, {}, &Card::node);
    for (Card& card : cards_) card.uuid = uuid_of(card);
    // The runtime counts only those that a container or a job was given. With none, `coord doctor`
    // says what is missing.
    const auto is_closed = [](const Card& card) { return !open_file(card.file, O_RDWR); };
    if (!std::ranges::all_of(cards_, is_closed)) std::erase_if(cards_, is_closed);
    return {};
  }

  [[nodiscard]] std::string driver_version() const override {
    constexpr int kDriver = 0;
    return text_of<std::uint32_t>("rsmi_version_str_get", kDriver);
  }
  [[nodiscard]] unsigned count() const override { return cards_.size(); }

  Device device(unsigned index) override {
    const Card& card = cards_.at(index);
    Gpu gpu{.uuid = card.uuid,
            .model = text_of<std::uint32_t>("rsmi_dev_market_name_get", card.handle),
            .memory_mib = mib_of("rsmi_dev_memory_total_get", card).value_or(0)};
    if (gpu.model.empty()) gpu.model = text_of<std::size_t>("rsmi_dev_name_get", card.handle);
    // Without the system's list of PCI names, all that it gives is the vendor's number.
    if (gpu.model.empty() || gpu.model.starts_with("0x")) {
      std::uint16_t device = 0;
      call("rsmi_dev_id_get", card.handle, &device);
      gpu.model = fmt::format("AMD {:#06x}", device);
    }
    gpu.device_file = card.file;
    note_health(gpu, health_of(card));
    return {gpu};
  }

  GpuLink link(unsigned index, unsigned peer) override {
    constexpr int kXgmi = 2;
    constexpr std::uint64_t kHopsInOneNumaNode = 2;
    std::uint64_t hops = 0;
    int type = 0;
    if (call("rsmi_topo_get_link_type", cards_.at(index).handle, cards_.at(peer).handle, &hops,
             &type) != 0)
      return GpuLink::System;
    return type == kXgmi                ? GpuLink::NvLink
           : hops <= kHopsInOneNumaNode ? GpuLink::NumaNode
                                        : GpuLink::System;
  }

  GpuReading read(const GpuQuery& query) override {
    const auto card = std::ranges::find(cards_, query.uuid, &Card::uuid);
    if (card == cards_.end()) return {.health = Health{"the driver no longer lists it"}};
    GpuSample sample{.used_mib = mib_of("rsmi_dev_memory_usage_get", *card),
                     .processes = processes_on(*card)};
    if (std::uint32_t busy = 0; call("rsmi_dev_busy_percent_get", card->handle, &busy) == 0)
      sample.utilisation = static_cast<int>(busy);
    return {sample, health_of(*card)};
  }

 private:
  struct Card {
    std::uint32_t handle = 0;
    std::uint32_t node = 0;
    std::uint64_t id = 0;
    std::string uuid;
    std::string file;
  };

  template <class... Args>
  int call(const char* name, Args... args) const {
    constexpr int kNotSupported = 2;
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
    return function != nullptr ? function(args...) : kNotSupported;
  }

  // Empty on failure.
  template <class Size, class Subject>
  std::string text_of(const char* name, Subject subject) const {
    std::array<char, 256> text{};
    return call(name, subject, text.data(), Size{text.size() - 1}) == 0 ? text.data() : "";
  }

  [[nodiscard]] std::optional<std::int64_t> mib_of(const char* name, const Card& card) const {
    std::uint64_t bytes = 0;
    if (call(name, card.handle, kRsmiVram, &bytes) != 0) return std::nullopt;
    return static_cast<std::int64_t>(bytes >> 20);
  }

  // Some cards have no id, and the partitions of one card may share theirs. A lease needs a name.
  [[nodiscard]] std::string uuid_of(const Card& card) const {
    std::string uuid = fmt::format("GPU-{:016x}", card.id);
    if (card.id == 0 || std::ranges::count(cards_, card.id, &Card::id) > 1)
      uuid += fmt::format("-{}", card.node);
    return uuid;
  }

  [[nodiscard]] Health health_of(const Card& card) const {
    constexpr std::uint64_t kMemoryController = 1;
    std::array<std::uint64_t, 2> corrected_and_not{};
    if (call("rsmi_dev_ecc_count_get", card.handle, kMemoryController, corrected_and_not.data()) !=
        0)
      return {};
    return {.ecc_errors = static_cast<std::int64_t>(corrected_and_not[1])};
  }

  [[nodiscard]] std::vector<GpuProcess> processes_on(const Card& card) const {
    constexpr std::uint32_t kMostProcesses = 1024;
    std::vector<RsmiProcess> all(kMostProcesses);
    std::uint32_t count = kMostProcesses;
    if (call("rsmi_compute_process_info_get", all.data(), &count) != 0) return {};
    std::vector<GpuProcess> here;
    for (const RsmiProcess& process : std::span(all).first(std::min(count, kMostProcesses))) {
      RsmiProcess use;
      // A process has an entry for each card that it could use.
      if (call("rsmi_compute_process_info_by_device_get", process.pid, card.handle, &use) == 0 &&
          use.vram_bytes >> 20 > 0)
        here.push_back(
            {static_cast<int>(process.pid), static_cast<std::int64_t>(use.vram_bytes >> 20)});
    }
    return here;
  }

  void* library_;
  std::vector<Card> cards_;
};

}  // namespace

Result<std::unique_ptr<GpuLibrary>> open_rocm_smi() {
  // ROCm's releases differ in the suffix, and its folder is seldom on the loader's path.
  for (const char* name : {"librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so",
                           "/opt/rocm/lib/librocm_smi64.so"}) {
    void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) continue;
    auto library = std::make_unique<RocmSmi>(handle);
    COORD_TRY(library->start());
    return library;
  }
  return fail(Error{.message = "no library: librocm_smi64 can't be loaded",
                    .code = Error::Code::FoundNothing});
}

}  // namespace coord
