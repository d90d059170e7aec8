#pragma once

#include "agent/gpu/nvml.h"
#include "agent/gpu/questions.h"

namespace coord {

// In the child process: the use and the health of GPUs.
class NvmlSampler {
 public:
  NvmlSampler(Nvml nvml, unsigned device_count) : nvml_(nvml), device_count_(device_count) {}

  // From the first sample of a GPU on, its Xids are collected.
  NvmlAnswer sample(const std::string& uuid, const std::string& instance_uuid);
  // The Xids since the last call.
  NvmlAnswer take_events();

 private:
  int find(const std::string& uuid, Nvml::Handle& handle);
  void listen_to(Nvml::Handle handle);

  Nvml nvml_;
  unsigned device_count_;
  std::map<std::string, Nvml::Handle> handles_;
  void* events_ = nullptr;
};

}  // namespace coord
