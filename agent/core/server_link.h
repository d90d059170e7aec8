// What the attempt of a server and the attempts of its clients know of each other on their node.
#pragma once
#include "common/model/attempt.h"

namespace coord {

// The server's machine keeps it up to date. It outlives that machine.
struct ServerLink {
  bool is_up = false;
  NodeReport end;  // Once it is down: how its clients end. Only the ending and its causes are set.

  // A client that hangs asks, and the server answers.
  enum class Stacks { Unwanted, Wanted, BeingTaken };
  Stacks request = Stacks::Unwanted;
  std::string stacks;
};

}  // namespace coord
