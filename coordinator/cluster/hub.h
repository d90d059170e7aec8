#pragma once

#include <map>
#include <set>

#include "common/model/messages.h"
#include "common/wire/socket.h"

namespace coord {

// The coordinator's end of the links to all of its agents.
class Hub {
 public:
  using NodeNumber = std::uint32_t;

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual NodeNumber on_join(NodeInfo node) = 0;
    // `hold` is how long the node's tests may still live.
    virtual void on_loss(NodeNumber node, const std::string& reason, Duration hold) = 0;
    virtual void on_message(NodeNumber node, Message message, std::string_view bytes) = 0;
    // About an agent that could not join.
    virtual void on_notice(const std::string& text) = 0;
  };

  Hub(Socket socket, Welcome welcome, Listener& listener);

  [[nodiscard]] std::string endpoint() const { return socket_.endpoint(); }

  // Takes in what has arrived, then gives up the nodes that have been silent for too long.
  void receive(Duration now);
  void send(NodeNumber node, const Message& message, std::string bytes = {});
  // Sends, then readies the wait.
  void flush(Duration now, Poller& poller);

  // How far each link has been read. Hand it to `acknowledge` once all of that is stored.
  using Marks = std::vector<std::pair<std::string, std::uint64_t>>;
  Marks take_marks();
  void acknowledge(const Marks& marks);

  // Gives up a node whose agent is known to be dead.
  void drop(const std::string& name, const std::string& reason);

  void say_farewell();
  [[nodiscard]] bool all_received() const;

 private:
  struct Session {
    Link link;
    std::string route;
    Hello hello;
    bool welcomed = false;
    std::optional<NodeNumber> node;
  };
  using Sessions = std::map<std::string, Session>;  // By the agent's incarnation.

  void on_arrival(Arrival arrival, Duration now);
  void greet(Session& session, Hello hello);
  void admit(Session& session, NodeInfo node);
  void close(const std::string& incarnation, const std::string& reason, Duration hold);
  void notice(const std::string& text);

  Socket socket_;
  Welcome welcome_;
  Listener& listener_;
  std::string incarnation_;
  Sessions sessions_;
  std::map<NodeNumber, Session*> nodes_;
  std::set<std::string> closed_;
  std::set<std::string> unmarked_;
  std::set<std::string> noticed_;
  bool over_ = false;
};

}  // namespace coord
