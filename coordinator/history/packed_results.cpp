#include "coordinator/history/packed_results.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace coord {
namespace {

// A duration is its microseconds as a float, without the sign, and with nine bits of mantissa. It
// then takes two bytes up to an hour.
constexpr int kDroppedBits = 14;
constexpr std::uint32_t kOneMicrosecond = std::bit_cast<std::uint32_t>(1.0F) >> kDroppedBits;

// LEB128.
void put_varint(std::string& bytes, std::uint32_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

std::optional<std::uint32_t> take_varint(std::string_view& bytes) {
  std::uint32_t number = 0;
  for (int shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return number;
  }
  bytes = {};
  return std::nullopt;
}

// Their count, and then for each the step from the last number, and the value.
void put_marks(std::string& bytes, Marks marks) {
  std::ranges::sort(marks);
  put_varint(bytes, marks.size());
  std::uint32_t last = 0;
  for (const auto& [number, value] : marks) {
    put_varint(bytes, number - std::exchange(last, number));
    put_varint(bytes, value);
  }
}

Marks take_marks(std::string_view& bytes) {
  const std::size_t count = take_varint(bytes).value_or(0);
  Marks marks;
  marks.reserve(std::min(count, bytes.size()));
  for (std::uint32_t last = 0; marks.size() < count;) {
    const auto step = take_varint(bytes);
    const auto value = take_varint(bytes);
    if (!step || !value || *step > std::numeric_limits<std::uint32_t>::max() - last) break;
    marks.push_back({last += *step, *value});
  }
  return marks;
}

Marks joined(Marks ranges) {
  std::ranges::sort(ranges);
  Marks all;
  for (const Mark& range : ranges) {
    if (all.empty() || range.number > all.back().number + all.back().value + 1) {
      all.push_back(range);
    } else {
      all.back().value = std::max(all.back().value, range.number + range.value - all.back().number);
    }
  }
  return all;
}

// The last one at or before `number`, or null.
const Mark* mark_up_to(const Marks& marks, std::uint32_t number) {
  const auto after = std::ranges::upper_bound(marks, number, {}, &Mark::number);
  return after == marks.begin() ? nullptr : &*std::prev(after);
}

}  // namespace

void ResultSet::add(std::uint32_t number, CaseResult result) {
  if (result.kind == CaseResult::Kind::Unreached) {
    failed.push_back({number, 1});
  } else if (result.kind != CaseResult::Kind::Passed) {
    (result.kind == CaseResult::Kind::Flaky ? flaky : failed).push_back({number, result.cause});
  } else if (!passed.empty() && passed.back().number + passed.back().value + 1 == number) {
    ++passed.back().value;
  } else {
    passed.push_back({number, 0});
  }
}

std::optional<CaseResult> ResultSet::find(std::uint32_t number) const {
  if (const Mark* one = mark_up_to(failed, number); one != nullptr && one->number == number)
    return CaseResult{CaseResult::Kind::Failed, one->value};
  if (const Mark* one = mark_up_to(flaky, number); one != nullptr && one->number == number)
    return CaseResult{CaseResult::Kind::Flaky, one->value};
  const Mark* range = mark_up_to(passed, number);
  if (range != nullptr && number - range->number <= range->value) return CaseResult{};
  return std::nullopt;
}

std::string RunOutcomes::pack() const {
  std::string bytes;
  for (const ResultSet* set : {&shards, &cases}) {
    put_marks(bytes, joined(set->passed));
    put_marks(bytes, set->flaky);
    put_marks(bytes, set->failed);
  }
  put_marks(bytes, wasted);
  return bytes;
}

RunOutcomes RunOutcomes::unpack(std::string_view bytes) {
  RunOutcomes all;
  for (ResultSet* set : {&all.shards, &all.cases}) {
    for (Marks* marks : {&set->passed, &set->flaky, &set->failed}) *marks = take_marks(bytes);
  }
  all.wasted = take_marks(bytes);
  return all;
}

std::optional<CaseResult> RunOutcomes::find(std::uint32_t shard,
                                            std::optional<std::uint32_t> one) const {
  using enum CaseResult::Kind;
  if (const auto own = one ? cases.find(*one) : std::nullopt) return own;
  const auto whole = shards.find(shard);
  if (!whole) return std::nullopt;
  return CaseResult{whole->kind == Failed && whole->cause == 1 ? Unreached : Absent};
}

void RunMeasures::add(std::uint32_t series, double value, bool is_duration) {
  if (!is_duration)
    return metrics_.push_back({series, std::bit_cast<std::uint32_t>(static_cast<float>(value))});
  const auto micros = static_cast<float>(std::max(value * 1e6, 1.0));
  const std::uint32_t rounded = std::bit_cast<std::uint32_t>(micros) + (1U << (kDroppedBits - 1));
  durations_.push_back({series, (rounded >> kDroppedBits) - kOneMicrosecond});
}

float RunMeasures::seconds_of(std::uint32_t code) {
  return std::bit_cast<float>((code + kOneMicrosecond) << kDroppedBits) / 1e6F;
}

float RunMeasures::metric_of(std::uint32_t code) { return std::bit_cast<float>(code); }

std::string RunMeasures::pack() const {
  std::string bytes;
  put_marks(bytes, durations_);
  put_marks(bytes, metrics_);
  return bytes;
}

RunMeasures RunMeasures::unpack(std::string_view bytes) {
  RunMeasures all;
  all.durations_ = take_marks(bytes);
  all.metrics_ = take_marks(bytes);
  return all;
}

void append_case_name(std::string& bytes, std::string_view id, std::uint32_t number) {
  put_varint(bytes, number);
  put_varint(bytes, id.size());
  bytes += id;
}

CaseNames unpack_case_names(std::string_view bytes) {
  CaseNames names;
  while (true) {
    const auto number = take_varint(bytes);
    const auto size = take_varint(bytes);
    if (!number || !size || *size > bytes.size()) return names;
    names.emplace_back(bytes.substr(0, *size), *number);
    bytes.remove_prefix(*size);
  }
}

}  // namespace coord
