// An envelope travels as three frames: its header and its message as JSON, then raw bytes.
#pragma once

#include "common/model/messages.h"
#include "common/wire/link.h"

namespace coord {

std::string encode_message(const Message& message);
Result<Message> decode_message(std::string_view text);

Strings encode_envelope(Envelope envelope);
// Accepts any version, so that the caller can name a mismatch.
Result<Envelope> decode_envelope(Strings frames);

}  // namespace coord
