#include "agent/probe/collective.h"

#include <algorithm>
#include <limits>

namespace coord::probe {
namespace {

// A value is a whole number with a part for its place and one for its rank. These primes keep a
// sum over 20,000 ranks exact in a float, and show a block that is off by a power of two.
constexpr std::size_t kPlacePeriod = 251;
constexpr std::size_t kRankPeriod = 509;

std::size_t place_part(std::size_t index) { return index % kPlacePeriod + 1; }
std::size_t rank_part(std::size_t rank) { return rank % kRankPeriod; }

float sent_value(std::size_t rank, std::size_t index) {
  return static_cast<float>(place_part(index) + rank_part(rank));
}

std::size_t shares_of(const Collective& collective) {
  const bool has_shares = collective.operation == Operation::AllGather ||
                          collective.operation == Operation::ReduceScatter;
  return has_shares ? collective.ranks : 1;
}

class Expectation {
 public:
  explicit Expectation(const Collective& collective) : of_(collective) {
    for (int rank = 0; rank < of_.ranks; ++rank) rank_parts_ += rank_part(rank);
  }

  [[nodiscard]] float at(std::size_t index) const {
    switch (of_.operation) {
      case Operation::AllReduce: return sum(index);
      case Operation::ReduceScatter: return sum(of_.rank * of_.count + index);
      case Operation::AllGather: return sent_value(index / of_.count, index % of_.count);
      case Operation::SendRecv: return sent_value(of_.previous_rank(), index);
      case Operation::Broadcast: break;
    }
    return sent_value(0, index);
  }

 private:
  [[nodiscard]] float sum(std::size_t index) const {
    return static_cast<float>(place_part(index) * of_.ranks + rank_parts_);
  }

  Collective of_;
  std::size_t rank_parts_ = 0;
};

}  // namespace

std::size_t Collective::sent_count() const {
  return operation == Operation::ReduceScatter ? count * ranks : count;
}

std::size_t Collective::received_count() const {
  return operation == Operation::AllGather ? count * ranks : count;
}

std::size_t Collective::bytes() const { return count * shares_of(*this) * sizeof(float); }

double Collective::bus_factor() const {
  const double others = static_cast<double>(ranks - 1) / ranks;
  switch (operation) {
    case Operation::AllReduce: return 2 * others;
    case Operation::AllGather:
    case Operation::ReduceScatter: return others;
    case Operation::Broadcast:
    case Operation::SendRecv: break;
  }
  return 1;
}

std::vector<Collective> sweep(Collective first, std::size_t min_bytes, std::size_t max_bytes) {
  std::vector<Collective> steps;
  for (std::size_t bytes = min_bytes;; bytes = std::min(2 * bytes, max_bytes)) {
    first.count = std::max<std::size_t>(bytes / sizeof(float) / shares_of(first), 1);
    if (steps.empty() || steps.back().count != first.count) steps.push_back(first);
    if (bytes >= max_bytes) return steps;
  }
}

void fill_sent(const Collective& collective, std::span<float> sent) {
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = sent_value(collective.rank, i);
}

void fill_received(const Collective& collective, std::span<float> received) {
  if (collective.operation == Operation::Broadcast && collective.rank == 0)
    return fill_sent(collective, received);
  std::fill(received.begin(), received.end(), std::numeric_limits<float>::quiet_NaN());
}

std::optional<Mismatch> check_received(const Collective& collective,
                                       std::span<const float> received) {
  const Expectation expectation(collective);
  std::optional<Mismatch> mismatch;
  for (std::size_t i = 0; i < received.size(); ++i) {
    const float expected = expectation.at(i);
    if (received[i] == expected) continue;
    if (!mismatch) mismatch = {.first_index = i, .found = received[i], .expected = expected};
    ++mismatch->count;
  }
  return mismatch;
}

}  // namespace coord::probe
