// TCP ports that no other attempt in this network namespace gets while the lease lives, whoever's
// run it belongs to. They lie outside the range from which the kernel picks for outgoing
// connections.
#pragma once

#include <vector>

#include "common/os/fd.h"

namespace coord {

class PortLease {
 public:
  // `owner` names the attempt: two of its nodes on one host share their ports.
  static Result<PortLease> pick(std::size_t count, const std::string& owner);
  static Result<PortLease> claim(const std::vector<int>& ports, const std::string& owner);

  [[nodiscard]] const std::vector<int>& ports() const { return ports_; }

  [[nodiscard]] std::vector<int> fds() const;

 private:
  bool add(int port, const std::string& owner);

  std::vector<int> ports_;
  std::vector<Fd> names_;
};

}  // namespace coord
