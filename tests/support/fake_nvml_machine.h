// The machine that the fake library shows. fake_gpus.py explains its words and files.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string>

namespace fake {

namespace fs = std::filesystem;

inline fs::path state_folder() {
  const char* folder = std::getenv("FAKE_NVML_STATE");
  return folder != nullptr ? folder : "/nonexistent";
}

// Nothing also while the writer has yet to fill the file.
inline std::optional<unsigned long long> number_in(const fs::path& file) {
  unsigned long long number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

inline bool is_alive(const std::string& pid) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), stat);
  const std::size_t name_end = stat.rfind(") ");
  return name_end != std::string::npos && stat[name_end + 2] != 'Z' && stat[name_end + 2] != 'X';
}

[[noreturn]] inline void hang() {
  for (;;) pause();
}

struct Device {
  std::string traits;
  int index = 0;
  int slot = -1;  // A MIG instance's index.
  bool sends_events = false;

  [[nodiscard]] bool is(const std::string& trait) const {
    return ("+" + traits + "+").find("+" + trait + "+") != std::string::npos;
  }
  [[nodiscard]] std::string name() const {
    return std::to_string(index) + (slot >= 0 ? "." + std::to_string(slot) : "");
  }
  [[nodiscard]] fs::path file(const std::string& kind) const {
    return state_folder() / (kind + "-" + name());
  }
  [[nodiscard]] bool has_become(const std::string& kind) const {
    return access((state_folder() / (kind + "-" + std::to_string(index))).c_str(), F_OK) == 0;
  }

  [[nodiscard]] std::string uuid() const {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "%s-a%x0%x0000-1111-2222-3333-444444444444",
                  slot >= 0 ? "MIG" : "GPU", index, slot >= 0 ? slot : 0);
    return text.data();
  }

  [[nodiscard]] unsigned long long total_mib() const {
    return slot >= 0 ? 9984 : is("t4") ? 15360 : is("l4") ? 22528 : is("a100") ? 40960 : 81559;
  }

  // MiB by pid.
  [[nodiscard]] std::map<unsigned, unsigned long long> processes() const {
    std::map<unsigned, unsigned long long> found;
    const std::string prefix = "use-" + name() + "-";
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(state_folder(), error)) {
      const std::string file_name = entry.path().filename();
      if (!file_name.starts_with(prefix)) continue;
      const std::string pid = file_name.substr(prefix.size());
      const auto mib = number_in(entry.path());
      if (mib && is_alive(pid)) found[std::stoul(pid)] = *mib;
    }
    return found;
  }

  [[nodiscard]] unsigned long long used_mib() const {
    unsigned long long used = number_in(file("leak")).value_or(0);
    for (const auto& [pid, mib] : processes()) used += mib;
    for (const int other : {0, 2, 5}) {
      if (!is("one_gi") || other == slot) continue;
      for (const auto& [pid, mib] : Device{traits, index, other}.processes()) used += mib;
    }
    return used;
  }

  // The status that every call on it begins with.
  [[nodiscard]] int touch() const {
    static const char* const kMicros = std::getenv("FAKE_NVML_CALL_US");
    if (kMicros != nullptr) usleep(std::strtoul(kMicros, nullptr, 10));
    if (is("hang") || has_become("hang") || unlink(file("stall").c_str()) == 0) hang();
    if (has_become("unknown")) return 999;
    if (is("abort") || has_become("abort")) std::abort();
    if (is("lost") || has_become("lost")) return 15;
    return is("no_permission") ? 4 : 0;
  }
};

struct Machine {
  std::deque<Device> devices;  // The GPUs, then their MIG instances.
  unsigned gpu_count = 0;

  Machine() {
    const char* text = std::getenv("FAKE_NVML");
    std::istringstream words(text != nullptr ? text : "");
    for (std::string word; words >> word;) devices.push_back({word, static_cast<int>(gpu_count++)});
    for (unsigned index = 0; index < gpu_count; ++index) {
      if (!devices[index].is("mig")) continue;
      for (const int slot : {0, 2, 5})
        devices.push_back({devices[index].traits, static_cast<int>(index), slot});
    }
  }
};

inline Machine& machine() {
  static Machine only;
  return only;
}

}  // namespace fake
