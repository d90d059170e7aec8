// The agent's side of one coord_preload.py. It imports under a keeper of its own, so that whatever
// an import does ends with the agent. Once it is ready it needs no keeper: it clears up after the
// imports that it learns later, and ends when the agent lets go of it.
#pragma once

#include <memory>
#include <optional>

#include "agent/process/keepers.h"
#include "common/os/poller.h"

namespace coord {

struct Preloading {
  Strings modules;  // Empty: the server learns them.
  std::string root;
  Strings own_variables;  // Those that differ from attempt to attempt.
};

class ForkServer {
 public:
  enum class State { Importing, Ready, Ending, Ended };

  // `first` is the test for whose sake it starts.
  ForkServer(Keepers& keepers, const fs::path& scratch, Preloading what, Launch first);
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;
  ~ForkServer();

  // Takes in what has happened. Never blocks, and any number of attempts may call these.
  void follow();
  void watch(Poller& poller) const;

  // When Ready: the channel on which a new keeper will speak first.
  std::optional<keeping::Channel> call();
  void give_up(std::string why);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  Result<> start(const fs::path& scratch, Preloading what, Launch launch);
  void hear(std::string_view line);
  void follow_keeper();
  void follow_pipes();
  [[nodiscard]] std::string last_words() const;

  Keepers& keepers_;
  TempFolder folder_;
  Fd news_;  // The server ends when this is closed.
  Fd output_;
  std::string printed_;
  std::unique_ptr<Keeper> keeper_;
  pid_t pid_ = 0;
  State state_ = State::Importing;
  std::string failure_;
};

}  // namespace coord
