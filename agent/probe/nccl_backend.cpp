#include "agent/probe/backend.h"

#include <cuda_runtime_api.h>
#include <mpi.h>
#include <nccl.h>

#include <thread>
#include <utility>

namespace coord::probe {
namespace {

Result<> checked(std::string_view call, cudaError_t status) {
  if (status == cudaSuccess) return {};
  const bool lacks_gpu = status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver;
  return fail(
      "{}: {} ({}){}", call, cudaGetErrorName(status), cudaGetErrorString(status),
      lacks_gpu ? ". The nccl back end needs a GPU and its driver; see `coord doctor`" : "");
}

class NcclBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "nccl"; }

  [[nodiscard]] std::string describe() const override {
    int version = 0;
    ncclGetVersion(&version);
    return fmt::format("NCCL {}.{}.{} on GPU memory", version / 10000, version / 100 % 100,
                       version % 100);
  }

  Result<> open(const World& world, const Collective& largest) override {
    int devices = 0;
    COORD_TRY(checked("cudaGetDeviceCount", cudaGetDeviceCount(&devices)));
    if (devices == 0) return checked("cudaGetDeviceCount", cudaErrorNoDevice);
    // A launcher may show each rank only its own GPU. NCCL refuses two ranks on one.
    COORD_TRY(checked("cudaSetDevice", cudaSetDevice(world.local_rank % devices)));
    COORD_TRY(checked("cudaStreamCreate", cudaStreamCreate(&stream_)));
    COORD_TRY(checked("cudaMalloc", cudaMalloc(&sent_, largest.sent_count() * sizeof(float))));
    COORD_TRY(
        checked("cudaMalloc", cudaMalloc(&received_, largest.received_count() * sizeof(float))));
    ncclUniqueId id{};
    if (world.rank == 0) COORD_TRY(or_abort("ncclGetUniqueId", ncclGetUniqueId(&id)));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    return or_abort("ncclCommInitRank", ncclCommInitRank(&comm_, world.size, id, world.rank));
  }

  Result<> load(std::span<const float> sent, std::span<float> received) override {
    on_host_ = received;
    COORD_TRY(copy(sent_, sent.data(), sent.size_bytes(), cudaMemcpyHostToDevice));
    return copy(received_, received.data(), received.size_bytes(), cudaMemcpyHostToDevice);
  }

  Result<> repeat(const Collective& collective, int times) override {
    for (int i = 0; i < times; ++i) COORD_TRY(enqueue(collective));
    return wait();
  }

  Result<> fetch() override {
    return copy(on_host_.data(), received_, on_host_.size_bytes(), cudaMemcpyDeviceToHost);
  }

  Result<> close() override {
    COORD_TRY(or_abort("ncclCommDestroy", ncclCommDestroy(std::exchange(comm_, nullptr))));
    COORD_TRY(checked("cudaFree", cudaFree(sent_)));
    COORD_TRY(checked("cudaFree", cudaFree(received_)));
    return checked("cudaStreamDestroy", cudaStreamDestroy(stream_));
  }

 private:
  // Without the abort, NCCL's kernels would wait for their peers for ever.
  Result<> or_abort(std::string_view call, ncclResult_t status) {
    if (status == ncclSuccess) return {};
    const std::string detail = ncclGetLastError(comm_);
    if (comm_ != nullptr) ncclCommAbort(std::exchange(comm_, nullptr));
    return fail("{}: {}{}{}", call, ncclGetErrorString(status), detail.empty() ? "" : ": ", detail);
  }

  // Waits, since a copy to the GPU may still be under way when the call returns.
  Result<> copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    COORD_TRY(checked("cudaMemcpyAsync", cudaMemcpyAsync(to, from, bytes, kind, stream_)));
    return wait();
  }

  Result<> enqueue(const Collective& collective) {
    const std::size_t count = collective.count;
    switch (collective.operation) {
      case Operation::AllReduce:
        return or_abort("ncclAllReduce",
                        ncclAllReduce(sent_, received_, count, ncclFloat, ncclSum, comm_, stream_));
      case Operation::AllGather:
        return or_abort("ncclAllGather",
                        ncclAllGather(sent_, received_, count, ncclFloat, comm_, stream_));
      case Operation::ReduceScatter:
        return or_abort("ncclReduceScatter", ncclReduceScatter(sent_, received_, count, ncclFloat,
                                                               ncclSum, comm_, stream_));
      case Operation::Broadcast:
        return or_abort("ncclBroadcast",
                        ncclBroadcast(received_, received_, count, ncclFloat, 0, comm_, stream_));
      case Operation::SendRecv: break;
    }
    COORD_TRY(or_abort("ncclGroupStart", ncclGroupStart()));
    COORD_TRY(or_abort("ncclSend",
                       ncclSend(sent_, count, ncclFloat, collective.next_rank(), comm_, stream_)));
    COORD_TRY(or_abort("ncclRecv", ncclRecv(received_, count, ncclFloat, collective.previous_rank(),
                                            comm_, stream_)));
    return or_abort("ncclGroupEnd", ncclGroupEnd());
  }

  // cudaStreamSynchronize would never return once a peer or the network has failed.
  Result<> wait() {
    for (;; std::this_thread::yield()) {
      const cudaError_t progress = cudaStreamQuery(stream_);
      ncclResult_t status = ncclSuccess;
      COORD_TRY(or_abort("ncclCommGetAsyncError", ncclCommGetAsyncError(comm_, &status)));
      COORD_TRY(or_abort("asynchronous NCCL error", status));
      if (progress != cudaErrorNotReady) return checked("cudaStreamQuery", progress);
    }
  }

  ncclComm_t comm_ = nullptr;
  cudaStream_t stream_ = nullptr;
  void* sent_ = nullptr;
  void* received_ = nullptr;
  std::span<float> on_host_;
};

}  // namespace

std::unique_ptr<Backend> make_nccl_backend() { return std::make_unique<NcclBackend>(); }

}  // namespace coord::probe
