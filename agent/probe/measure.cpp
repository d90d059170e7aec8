#include "agent/probe/measure.h"

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <new>

namespace coord::probe {
namespace {

constexpr int kWarmUps = 5;

struct Row {
  Collective collective;
  double seconds = 0;       // For one operation, on the slowest rank.
  std::uint64_t wrong = 0;  // Values, over all ranks.

  [[nodiscard]] double microseconds() const { return seconds * 1e6; }
  [[nodiscard]] double algorithm_bandwidth() const {
    return static_cast<double>(collective.bytes()) / seconds / 1e9;
  }
  [[nodiscard]] double bus_bandwidth() const {
    return algorithm_bandwidth() * collective.bus_factor();
  }
};

class Bench {
 public:
  Bench(const Options& options, const World& world, Backend& backend)
      : options_(options), world_(world), backend_(backend) {}

  // Whether all values were right.
  Result<bool> run() {
    COORD_TRY(world_.check_size());
    const std::vector<Collective> steps = sweep({options_.operation, world_.rank, world_.size},
                                                options_.min_bytes, options_.max_bytes);
    COORD_TRY(backend_.open(world_, steps.back()));
    COORD_TRY(allocate(steps.back()));
    print_head();
    std::vector<Row> rows;
    for (const Collective& step : steps) {
      const Result<Row> row = measure_size(step);
      COORD_TRY(row);
      print_row(rows.emplace_back(*row));
      if (row->wrong > 0) break;
    }
    COORD_TRY(backend_.close());
    // The speed of a wrong answer is no measurement.
    if (rows.back().wrong > 0) return false;
    print("\nbackend: {}\nlatency_us: {:.3f}\nalgbw_gbps: {:.6f}\nbusbw_gbps: {:.6f}\n",
          backend_.name(), rows.front().microseconds(), rows.back().algorithm_bandwidth(),
          rows.back().bus_bandwidth());
    return true;
  }

 private:
  Result<> allocate(const Collective& largest) {
    try {
      sent_.resize(largest.sent_count());
      received_.resize(largest.received_count());
    } catch (const std::bad_alloc&) {
      return fail("no memory for buffers of {} bytes; lower --max-bytes", largest.bytes());
    }
    return {};
  }

  Result<Row> measure_size(const Collective& step) {
    const std::span sent(sent_.data(), step.sent_count());
    const std::span received(received_.data(), step.received_count());
    fill_sent(step, sent);
    Row row{step};
    // The warm-up is checked like the timed batch, whose time then replaces its own.
    for (const int times : {std::min(kWarmUps, options_.iterations), options_.iterations}) {
      fill_received(step, received);
      COORD_TRY(backend_.load(sent, received));
      MPI_Barrier(MPI_COMM_WORLD);
      const auto start = std::chrono::steady_clock::now();
      COORD_TRY(backend_.repeat(step, times));
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      // Never 0, even on a coarse clock.
      const double seconds = std::max(taken.count(), 1e-9) / times;
      // Before the check, which would take the CPU from ranks that are still being timed.
      MPI_Allreduce(&seconds, &row.seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      COORD_TRY(backend_.fetch());
      const std::uint64_t wrong = count_wrong(step, received);
      MPI_Allreduce(&wrong, &row.wrong, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
      if (row.wrong > 0) break;
    }
    return row;
  }

  [[nodiscard]] std::uint64_t count_wrong(const Collective& step,
                                          std::span<const float> received) const {
    const auto mismatch = check_received(step, received);
    if (!mismatch) return 0;
    fmt::print(stderr,
               "coord-probe: rank {}: {} of {} bytes gave wrong values, {} of {}: element {} is "
               "{}, not {}\n",
               world_.rank, options_.operation_name, step.bytes(), mismatch->count, received.size(),
               mismatch->first_index, mismatch->found, mismatch->expected);
    return mismatch->count;
  }

  void print_head() const {
    print("# {} over {} rank{}, back end {}: {}\n", options_.operation_name, world_.size,
          world_.size == 1 ? "" : "s", backend_.name(), backend_.describe());
    if (world_.size == 1) print("# With one rank, no data crosses a link.\n");
    print("# {:>10} {:>12} {:>13} {:>13} {:>7}\n", "size (B)", "time (us)", "algbw (GB/s)",
          "busbw (GB/s)", "wrong");
  }

  void print_row(const Row& row) const {
    print("{:>12} {:>12.3f} {:>13.4f} {:>13.4f} {:>7}\n", row.collective.bytes(),
          row.microseconds(), row.algorithm_bandwidth(), row.bus_bandwidth(), row.wrong);
  }

  // At once, so that a hang shows the size that it came at.
  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) const {
    if (world_.rank != 0) return;
    fmt::print(format, std::forward<Args>(args)...);
    std::fflush(stdout);
  }

  const Options& options_;
  const World& world_;
  Backend& backend_;
  std::vector<float> sent_;
  std::vector<float> received_;
};

}  // namespace

int measure(const Options& options, Backend& backend) {
  const World world = World::join();
  const Result<bool> right = Bench(options, world, backend).run();
  if (!right) world.abort({fmt::format("{} back end: {}", backend.name(), right.error().message)});
  MPI_Finalize();
  return *right ? 0 : kExitFailed;
}

}  // namespace coord::probe
