// All that an attempt prints on one node. Each stream is a FIFO, since a rank is started by its
// launcher and can inherit nothing from the agent. The attempt's log has every stream, and each
// rank has a log of its own as well.
#pragma once

#include <deque>

#include "agent/process/capped_log.h"
#include "agent/process/pattern_scanner.h"
#include "common/base/lines.h"
#include "common/base/masking.h"
#include "common/os/files.h"
#include "common/os/poller.h"

namespace coord {

class Output {
 public:
  using Ship = std::function<void(const std::string& log, std::string_view bytes)>;
  using Tap = std::function<void(std::string_view)>;

  Output(Strings patterns, Masker masker, Ship ship);

  Result<> open(const fs::path& fifo, std::optional<int> rank, Tap tap);
  // While the link has no room, what would need it stays in its FIFO, and slows its writer.
  void watch(Poller& poller, const std::function<bool()>& has_room);
  // Reads what has been written so far.
  void drain();
  // The patterns that have been found so far.
  Strings matched();
  // Returns the patterns that were found.
  Strings finish();

  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  struct Stream {
    Fd fifo;
    Tap tap;
    PatternScanner scanner;
    std::string prefix;
    std::optional<CappedLog> own_log;
    LineSplitter lines{16 << 10};
    MaskedStream mask;
  };

  CappedLog::Sink sink_for(std::string log);
  std::size_t read(Stream& stream);
  void write(Stream& stream, std::string_view bytes);
  LineSplitter::OnLine prefixer(const Stream& stream);

  Strings patterns_;
  Masker masker_;
  Ship ship_;
  CappedLog log_;
  std::deque<Stream> streams_;
  std::string prefixed_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace coord
