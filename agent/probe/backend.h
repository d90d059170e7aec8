// A way to carry out collectives. Every rank makes the same calls.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "agent/probe/collective.h"
#include "agent/probe/world.h"

namespace coord::probe {

class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  // The library and the memory, for the head of the table.
  [[nodiscard]] virtual std::string describe() const = 0;

  virtual Result<> open(const World& world, const Collective& largest) = 0;
  // Takes the contents of both buffers, which stay valid until the next call of this.
  virtual Result<> load(std::span<const float> sent, std::span<float> received) = 0;
  // Returns when this rank has finished the last.
  virtual Result<> repeat(const Collective& collective, int times) = 0;
  // Brings the result into the `received` that was loaded.
  virtual Result<> fetch() = 0;
  virtual Result<> close() = 0;
};

std::unique_ptr<Backend> make_mpi_backend();

std::unique_ptr<Backend> make_nccl_backend();

}  // namespace coord::probe
