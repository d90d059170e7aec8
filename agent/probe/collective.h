// The arithmetic of a collective: its sizes, its bus bandwidth, and the values it must give.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace coord::probe {

enum class Operation { AllReduce, AllGather, ReduceScatter, Broadcast, SendRecv };

// One rank's part in one operation on floats. Reductions sum, a broadcast goes from rank 0 and
// stays in the receive buffer, and send/receive passes a buffer to the next rank of a ring.
struct Collective {
  Operation operation = Operation::AllReduce;
  int rank = 0;
  int ranks = 1;
  std::size_t count = 1;  // As MPI and NCCL take it: one rank's share, where there are shares.

  [[nodiscard]] std::size_t sent_count() const;
  [[nodiscard]] std::size_t received_count() const;
  // Of the larger buffer, as nccl-tests counts them.
  [[nodiscard]] std::size_t bytes() const;
  // Bus bandwidth over algorithm bandwidth, as nccl-tests has it.
  [[nodiscard]] double bus_factor() const;
  [[nodiscard]] int next_rank() const { return (rank + 1) % ranks; }
  [[nodiscard]] int previous_rank() const { return (rank + ranks - 1) % ranks; }
};

// Doubles from `min_bytes`, and ends at `max_bytes`. Each size is rounded down to whole shares.
std::vector<Collective> sweep(Collective first, std::size_t min_bytes, std::size_t max_bytes);

void fill_sent(const Collective& collective, std::span<float> sent);
// What the receive buffer holds beforehand: no right value, except at the root of a broadcast.
void fill_received(const Collective& collective, std::span<float> received);

struct Mismatch {
  std::size_t count = 0;
  std::size_t first_index = 0;
  float found = 0;
  float expected = 0;
};

std::optional<Mismatch> check_received(const Collective& collective,
                                       std::span<const float> received);

}  // namespace coord::probe
