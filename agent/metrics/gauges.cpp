#include "agent/metrics/gauges.h"

#include "common/os/files.h"

namespace coord {
namespace {

constexpr std::size_t kMaxInputBytes = 16 << 20;
constexpr std::size_t kMaxReadingBytes = 400;

// `printable` drops the colours that a program may put around a number.
Reading reading_of(std::string_view text) {
  return {shorten(trim(printable(trim(text))), kMaxReadingBytes)};
}

}  // namespace

Gauges::Gauges(const AttemptContext& context) : context_(context) {
  for (const auto& [name, metric] : context.spec().metrics) {
    if (metric.regex.empty()) continue;
    if (auto pattern = Pattern::compile(metric.regex)) gauges_.push_back({name, *pattern});
  }
}

void Gauges::on_output(int rank, std::string_view bytes) {
  for (Gauge& gauge : gauges_)
    gauge.ranks.try_emplace(rank, gauge.pattern).first->second.feed(bytes);
}

Readings Gauges::conclude() {
  Readings readings;
  for (Gauge& gauge : gauges_) {
    for (auto& [rank, match] : gauge.ranks) {
      if (const auto text = match.finish()) {
        readings[gauge.name] = reading_of(*text);
        break;
      }
    }
  }
  if (gauges_.size() < context_.spec().metrics.size()) read_input_file(readings);
  return readings;
}

void Gauges::read_input_file(Readings& readings) const {
  const fs::path file = fs::path(context_.folders.out) / kMetricsInput;
  if (!is_file(file)) return;
  const auto members = read_file(file, kMaxInputBytes).and_then(parse_metrics_input);
  for (const auto& [name, metric] : context_.spec().metrics) {
    if (!metric.regex.empty()) continue;
    if (!members) {
      readings[name].fault = members.error().message;
    } else if (const auto member = members->find(name); member != members->end()) {
      readings[name] = reading_of(member->second);
    }
  }
}

}  // namespace coord
