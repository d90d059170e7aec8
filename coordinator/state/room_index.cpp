#include "coordinator/state/room_index.h"

namespace coord {

std::string RoomIndex::kind_of(const NodeInfo& node) {
  std::string description =
      fmt::format("{} {} {}", node.cpus, node.inventory.simulated, node.labels.size());
  for (const std::string& label : node.labels) description += " " + shell_word(label);
  for (const Gpu& gpu : node.inventory.gpus) {
    description +=
        fmt::format(" {} {} {}.{} {} ", shell_word(gpu.vendor + " " + gpu.model), gpu.memory_mib,
                    gpu.capability.major, gpu.capability.minor, gpu.mig.has_value());
    for (const GpuLink link : gpu.links) description += name_of(link);
  }
  return description;
}

void RoomIndex::add(const NodeInfo& node) {
  const auto index = static_cast<NodeIndex>(rooms_.size());
  const auto [number, is_new] = kind_numbers_.try_emplace(kind_of(node), kinds_.size());
  if (is_new) kinds_.push_back({.first = index});
  rooms_.push_back({number->second, static_cast<int>(node.inventory.gpus.size()) * kWholeGpu,
                    std::max(node.cpus, 0)});
  kinds_[number->second].by_gpus.emplace(rooms_.back().gpus, index);
  kinds_[number->second].by_cpus.emplace(-rooms_.back().cpus, index);
}

void RoomIndex::change(const Seat& seat, int sign) {
  const auto move = [&](std::set<std::pair<int, NodeIndex>>& order, int from, int to) {
    if (from == to) return;
    auto entry = order.extract({from, seat.node});
    entry.value().first = to;
    order.insert(std::move(entry));
  };
  Room& room = rooms_[seat.node];
  const Room before = room;
  room.gpus += sign * seat.share * static_cast<int>(seat.gpus.size());
  room.cpus += sign * seat.cpus;
  move(kinds_[room.kind].by_gpus, before.gpus, room.gpus);
  move(kinds_[room.kind].by_cpus, -before.cpus, -room.cpus);
}

}  // namespace coord
