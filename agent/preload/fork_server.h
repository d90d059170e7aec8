// The agent's side of one coord_preload.py. It imports under a keeper of its own, so that whatever
// an import does ends with the agent. Once it is ready, it has no child and needs no keeper.
#pragma once

#include <memory>
#include <optional>

#include "agent/process/keepers.h"
#include "common/os/poller.h"

namespace coord {

class ForkServer {
 public:
  enum class State { Importing, Ready, Ending, Ended };

  // `first` is the test for whose sake it starts.
  ForkServer(Keepers& keepers, const fs::path& scratch, const Strings& modules, Launch first);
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
  Result<> start(const fs::path& scratch, const Strings& modules, Launch launch);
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

bool is_readable(int fd);

}  // namespace coord
