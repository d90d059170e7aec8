#include "agent/process/output.h"

#include <fcntl.h>

#include "common/model/attempt.h"

namespace coord {

Output::Output(Strings patterns, Masker masker, Ship ship)
    : patterns_(std::move(patterns)),
      masker_(std::move(masker)),
      ship_(std::move(ship)),
      log_(sink_for(std::string(kOutputLog))) {}

CappedLog::Sink Output::sink_for(std::string log) {
  return [this, log = std::move(log)](std::string_view bytes) { ship_(log, bytes); };
}

Result<> Output::open(const fs::path& fifo, std::optional<int> rank, Tap tap) {
  auto fd = open_new_fifo(fifo);
  COORD_TRY(fd);
  Stream& stream =
      streams_.emplace_back(Stream{std::move(*fd), std::move(tap), PatternScanner(patterns_)});
  if (rank) {
    stream.prefix = fmt::format("[rank {}] ", *rank);
    stream.own_log.emplace(sink_for(rank_log_name(*rank)));
  }
  return {};
}

void Output::watch(Poller& poller, const std::function<bool()>& has_room) {
  for (Stream& stream : streams_) {
    const bool ships = log_.is_passing_on() || (stream.own_log && stream.own_log->is_passing_on());
    if (!ships || has_room()) poller.watch(stream.fifo.get(), [this, &stream] { read(stream); });
  }
}

LineSplitter::OnLine Output::prefixer(const Stream& stream) {
  return [this, &stream](std::string_view line) {
    prefixed_.append(stream.prefix).append(line) += '\n';
  };
}

std::size_t Output::read(Stream& stream) {
  static thread_local std::string buffer;  // Most attempts print less than it takes to clear one.
  const std::string_view bytes = read_some(stream.fifo.get(), buffer).value_or("");
  bytes_read_ += bytes.size();
  if (stream.tap) stream.tap(bytes);
  stream.scanner.feed(bytes);
  if (masker_.empty()) {
    write(stream, bytes);
  } else {
    write(stream, stream.mask.feed(masker_, bytes, false));
  }
  return bytes.size();
}

void Output::write(Stream& stream, std::string_view bytes) {
  if (stream.own_log) {
    stream.own_log->write(bytes);
    stream.lines.feed(bytes, prefixer(stream));
    log_.write(prefixed_);
    prefixed_.clear();
  } else {
    log_.write(bytes);
  }
}

void Output::drain() {
  for (Stream& stream : streams_) {
    // No more than the FIFO holds, in case a writer is still at work.
    std::ptrdiff_t left = fcntl(stream.fifo.get(), F_GETPIPE_SZ);
    for (std::size_t count = 1; count > 0 && left > 0; left -= static_cast<std::ptrdiff_t>(count))
      count = read(stream);
  }
}

Strings Output::matched() {
  Strings all;
  for (Stream& stream : streams_) {
    const Strings& own = stream.scanner.matched();
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

Strings Output::finish() {
  drain();
  Strings matched;
  for (Stream& stream : streams_) {
    for (std::string& pattern : stream.scanner.finish()) {
      if (!contains(matched, pattern)) matched.push_back(std::move(pattern));
    }
    write(stream, stream.mask.feed(masker_, {}, true));
    stream.lines.finish(prefixer(stream));
    if (stream.own_log) stream.own_log->finish();
  }
  streams_.clear();
  log_.write(prefixed_);
  log_.finish();
  return matched;
}

}  // namespace coord
