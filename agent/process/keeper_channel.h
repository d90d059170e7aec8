// What an agent and a keeper say to each other: a JSON line each, over a socket.
#pragma once

#include <sys/un.h>

#include <variant>

#include "agent/process/launch.h"
#include "common/base/lines.h"

namespace coord::keeping {

inline constexpr int kChannelFd = 3;
inline constexpr int kPreforkedFd = 4;

sockaddr_un address_of(const fs::path& socket);

// The first words of a keeper in a container, which calls its agent.
struct Greeting {
  static constexpr std::string_view kType = "greeting";
  Environment env;  // Its own.
  bool has_home = false;
  // The image's /etc/passwd and /etc/group.
  std::string users;
  std::string groups;
  COORD_FIELDS(env, has_home, users, groups)
};

// A command that the keeper runs when its tree has gone, however that came about, and before it
// lets go of the leases. Its exit has kLastTag.
struct Last {
  static constexpr std::string_view kType = "last";
  std::optional<Launch> launch;
  COORD_FIELDS(launch)
};
inline constexpr int kLastTag = -1;
inline constexpr Duration kLastLimit = std::chrono::seconds(60);

struct Run {
  static constexpr std::string_view kType = "run";
  int tag = 0;
  Launch launch;
  Duration deadline{};  // As in Renew.
  // If it leaves no process behind, the keeper waits for no Clear, and says so in Exited.
  bool clears = false;
  // Most variables stay as in the channel's last Run, so `Channel::send` leaves only the others in
  // `launch`, and names here those that have gone.
  Strings unset;
  COORD_FIELDS(tag, launch, deadline, clears, unset)

  // For the receiver: turns the launch of the last Run into this one's.
  void replace(Launch& last) &&;
};

// The keeper ends its tree, and itself, at this time on the monotonic clock.
struct Renew {
  static constexpr std::string_view kType = "renew";
  Duration deadline{};
  COORD_FIELDS(deadline)
};

// A second one, before the answer, can only shorten the grace.
struct Clear {
  static constexpr std::string_view kType = "clear";
  Duration grace{};
  COORD_FIELDS(grace)
};

struct Exited {
  static constexpr std::string_view kType = "exited";
  int tag = 0;
  int wait_status = 0;
  std::string start_error;
  bool has_cleared = false;
  int error_number = 0;  // Of `start_error`.
  COORD_FIELDS(tag, wait_status, start_error, has_cleared, error_number)
};

struct Cleared {
  static constexpr std::string_view kType = "cleared";
  Strings leftovers;
  COORD_FIELDS(leftovers)
};

struct Lapsed {
  static constexpr std::string_view kType = "lapsed";
  COORD_FIELDS()
};

// The first words of a keeper that a fork server has started. Its only child is a preforked child:
// a process that has done the imports, and waits to become the test.
struct InPlace {
  static constexpr std::string_view kType = "in_place";
  pid_t pid = 0;
  COORD_FIELDS(pid)
};

// The Run with this tag goes to the preforked child, if that can still take it.
struct Cast {
  static constexpr std::string_view kType = "cast";
  int tag = 0;
  COORD_FIELDS(tag)
};

// The keeper exits, and leaves its tree to the agent.
struct Release {
  static constexpr std::string_view kType = "release";
  COORD_FIELDS()
};

using Note = std::variant<Run, Renew, Clear, Exited, Cleared, Lapsed, Greeting, Last, InPlace, Cast,
                          Release>;

class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const { return socket_.get(); }
  // A failure shows as the end of the input.
  // The other side gets copies of `fds`, and keeps them until `close_received`.
  void send(const Note& note, const std::vector<int>& fds = {});
  // Call it when `fd` is ready. None when the other side has gone.
  std::optional<std::vector<Note>> receive();

  void close_received() { received_.clear(); }

 private:
  Run only_changes(const Run& order);

  Fd socket_;
  Environment last_env_;
  std::vector<Fd> received_;
  std::string buffer_;
  LineSplitter lines_{64 << 20};
};

}  // namespace coord::keeping
