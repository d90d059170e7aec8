#include "tests/sim/pretend_agent.h"

#include "tests/sim/pretend_session.h"

namespace coord::sim {

PretendAgent::PretendAgent(World& world, int node, NodeInfo info)
    : world_(world),
      node_(node),
      info_(std::move(info)),
      name_(world.new_name()),
      leases_(std::make_unique<PretendLeases>(world, node, info_, name_)) {}

PretendAgent::~PretendAgent() = default;

void PretendAgent::advance() {
  if (!session_) session_ = std::make_unique<PretendSession>(world_, node_, info_, name_, *leases_);
  wake_ = session_->advance();
  if (!session_->end()) return;
  has_quit_ = session_->end() >= SessionEnd::Rejected;
  session_.reset();
  wake_ = world_.now;
}

}  // namespace coord::sim
