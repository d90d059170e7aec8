#include "agent/probe/backend.h"

#include <mpi.h>

#include <array>

namespace coord::probe {
namespace {

class MpiBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "mpi"; }

  [[nodiscard]] std::string describe() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string_view version = text.data();
    return fmt::format("{} on host memory", version.substr(0, version.find_first_of(",\n")));
  }

  Result<> open(const World& /*world*/, const Collective& /*largest*/) override { return {}; }

  Result<> load(std::span<const float> sent, std::span<float> received) override {
    sent_ = sent.data();
    received_ = received.data();
    return {};
  }

  Result<> repeat(const Collective& collective, int times) override {
    for (int i = 0; i < times; ++i) {
      if (const int code = run(collective); code != MPI_SUCCESS) return fail("MPI error {}", code);
    }
    return {};
  }

  Result<> fetch() override { return {}; }
  Result<> close() override { return {}; }

 private:
  int run(const Collective& collective) {
    const int count = static_cast<int>(collective.count);
    MPI_Comm all = MPI_COMM_WORLD;
    switch (collective.operation) {
      case Operation::AllReduce:
        return MPI_Allreduce(sent_, received_, count, MPI_FLOAT, MPI_SUM, all);
      case Operation::AllGather:
        return MPI_Allgather(sent_, count, MPI_FLOAT, received_, count, MPI_FLOAT, all);
      case Operation::ReduceScatter:
        return MPI_Reduce_scatter_block(sent_, received_, count, MPI_FLOAT, MPI_SUM, all);
      case Operation::Broadcast: return MPI_Bcast(received_, count, MPI_FLOAT, 0, all);
      case Operation::SendRecv: break;
    }
    return MPI_Sendrecv(sent_, count, MPI_FLOAT, collective.next_rank(), 0, received_, count,
                        MPI_FLOAT, collective.previous_rank(), 0, all, MPI_STATUS_IGNORE);
  }

  const float* sent_ = nullptr;
  float* received_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> make_mpi_backend() { return std::make_unique<MpiBackend>(); }

}  // namespace coord::probe
