// The private socket on which a live run serves `status` and `drain`, one request a connection.
#pragma once

#include <list>

#include "common/os/files.h"
#include "common/os/poller.h"

namespace coord {

class ControlSocket {
 public:
  using Answer = std::function<Result<std::string>(const std::string& request)>;

  // A run goes on without it, if it can't be made.
  explicit ControlSocket(fs::path run_folder);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  // The text of the run directory's `live` file.
  [[nodiscard]] std::string announcement() const;

  void watch(Poller& poller, const Answer& answer);

 private:
  struct Client {
    Fd socket;
    std::optional<std::string> unsent;
  };

  static void serve(Client& client, const Answer& answer);

  fs::path run_folder_;
  TempFolder folder_;
  Fd listener_;
  std::list<Client> clients_;
};

// None if no coordinator on this machine answers.
std::optional<Result<std::string>> ask_live_run(const fs::path& run_folder,
                                                const std::string& request);
// The other machine on which the run may still be live. May be empty.
std::string other_host_of(const fs::path& run_folder);

}  // namespace coord
