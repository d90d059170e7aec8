#pragma once

#include <functional>
#include <map>
#include <set>

#include "common/model/messages.h"
#include "common/wire/link.h"

namespace coord {

// The coordinator's end of the links to all of its agents. It sees no socket or clock.
class Hub {
 public:
  using NodeNumber = std::uint32_t;
  using Transmit = std::function<void(const std::string& route, Envelope)>;

  // An agent that was welcomed, whether or not it has joined.
  struct Guest {
    std::string session;
    std::string name;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    // If `join` has a fault, the hub sends the agent away, and tells no more of the node.
    virtual NodeNumber on_join(Join join, const Hello& hello) = 0;
    // `hold` is how long the node's tests may still live.
    virtual void on_loss(NodeNumber node, const std::string& reason, Duration hold) = 0;
    virtual void on_message(NodeNumber node, Message message, std::string_view bytes) = 0;
    virtual void on_fetch(const Guest& guest, std::string request) = 0;
    virtual void on_hook_output(const Guest& guest, HookOutput output, std::string_view bytes) = 0;
    // About an agent that could not join.
    virtual void on_notice(const std::string& text) = 0;
  };

  // `welcome.run` is the incarnation of this side.
  Hub(Transmit transmit, Welcome welcome, Listener& listener)
      : transmit_(std::move(transmit)), welcome_(std::move(welcome)), listener_(listener) {}

  void receive(const std::string& route, Envelope envelope, Duration now);
  // Call it only when nothing more has arrived: a heartbeat may be among what still waits.
  void drop_silent(Duration now);
  void send(NodeNumber node, const Message& message, std::string bytes = {});
  void deliver(const Guest& guest, const Delivery& delivery, std::string bytes);
  // Transmits, and returns when it must be called again.
  Duration flush(Duration now);

  // How far each link has been read. Hand it to `acknowledge` once all of that is stored.
  using Marks = std::vector<std::pair<std::string, std::uint64_t>>;
  Marks take_marks();
  void acknowledge(const Marks& marks);

  // Gives up a node whose agent is known to be dead.
  void drop(const std::string& name, const std::string& reason);
  // Those that fetch the workspace or run `setup`.
  [[nodiscard]] Strings preparing() const;
  void give_up_preparing(const std::string& reason);
  // Tells the listener, once for each text.
  void notice(const std::string& text);
  void say_farewell();
  [[nodiscard]] bool all_received() const;

 private:
  struct Session {
    Link link;
    std::string route;
    Hello hello;
    bool welcomed = false;
    bool fetching = false;
    std::optional<NodeNumber> node;
    std::uint64_t serial = 0;
    Duration due{};  // Its place in `agenda_`.
  };
  using Sessions = std::map<std::string, Session>;  // By the agent's incarnation.

  [[nodiscard]] bool is_new_hello(const Envelope& envelope) const;
  void on_message(const std::string& incarnation, Session& session, Message message,
                  std::string bytes, Duration now);
  // Call it whenever something has happened to the session's link.
  void flush_at(Session& session, Duration due = {});
  void post(Session& session, const Message& message, std::string bytes = {});
  void greet(Session& session, Hello hello);
  void admit(Session& session, Join join);
  void close(const std::string& incarnation, const std::string& reason, Duration hold);

  Transmit transmit_;
  Welcome welcome_;
  Listener& listener_;
  Sessions sessions_;
  std::map<NodeNumber, Session*> nodes_;
  // Every session, by when its link must next be flushed, so that a turn costs no pass over all.
  std::map<std::pair<Duration, std::uint64_t>, Session*> agenda_;
  std::uint64_t sessions_begun_ = 0;
  Duration oldest_heard_{};  // No session has been silent since before this.
  std::set<std::string> closed_;
  std::set<std::string> barred_;  // Agent processes that could not get ready for this run.
  std::set<std::string> unmarked_;
  std::set<std::string> noticed_;
  bool over_ = false;
};

}  // namespace coord
