#include "common/wire/codec.h"

#include "common/base/json_fields.h"

namespace coord {

std::string encode_message(const Message& message) { return to_json_text(message); }

Result<Message> decode_message(std::string_view text) { return from_json_text<Message>(text); }

Strings encode_envelope(Envelope envelope) {
  Strings frames;
  frames.reserve(4);  // With room for a route.
  frames.push_back(to_json_text(envelope.header));
  frames.push_back(std::move(envelope.packet.message));
  frames.push_back(std::move(envelope.packet.bytes));
  return frames;
}

Result<Envelope> decode_envelope(Strings frames) {
  if (frames.size() != 3) return fail("an envelope of {}", count_of(frames.size(), "frame"));
  auto header = from_json_text<Header>(frames[0]);
  COORD_TRY(header);
  if (header->from.empty()) return fail("an envelope without a sender");
  return Envelope{std::move(*header), {std::move(frames[1]), std::move(frames[2])}};
}

}  // namespace coord
