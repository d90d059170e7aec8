#pragma once

#include <memory>

#include "common/wire/keys.h"
#include "common/wire/tunnel.h"
#include "coordinator/nodes/client.h"

namespace coord {

// The coordinator's side of one ssh, srun or kubectl: it talks the start script through, and then
// keeps the agent's lifeline and tunnel.
class RemoteAgent {
 public:
  struct Terms {
    Keys keys;  // The agent's.
    int port = 0;
    Duration patience{};  // How long a start may make no progress.
    bool expects_tunnel = false;
  };

  RemoteAgent(Client client, std::string script, Terms terms);

  void watch(Poller& poller);
  // Carries on with whatever is ready. Returns what is worth showing.
  Strings advance();

  [[nodiscard]] bool is_connecting() const { return stage_ == Stage::Connecting; }
  [[nodiscard]] bool has_started() const { return tunnel_.has_value(); }
  [[nodiscard]] bool wants_archive() const { return stage_ == Stage::Lacking; }
  void send_archive(std::shared_ptr<const std::string> archive);

  // The agent then stops by itself.
  void hang_up();
  void give_up(std::string reason);
  void signal(int number) { client_.signal(number); }
  // Why it has ended, once it has.
  std::optional<std::string> ending();

 private:
  enum class Stage { Connecting, Looking, Lacking, Copying, Running, Dismissed };

  void on_line(std::string_view line, Strings& remarks);
  void write_more();

  Client client_;
  Terms terms_;
  Stage stage_ = Stage::Connecting;
  std::shared_ptr<const std::string> sending_;
  std::string_view unsent_;
  Duration progressed_;
  std::optional<Tunnel> tunnel_;
  bool tunnel_told_ = false;
  int lines_shown_ = 0;
  std::string failure_;
};

}  // namespace coord
