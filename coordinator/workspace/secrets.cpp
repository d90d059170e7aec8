#include "coordinator/workspace/secrets.h"

#include <algorithm>

#include "common/base/glob.h"

namespace coord {
namespace {

// Masking less would garble every log, and show the value by where the masks stand.
constexpr std::size_t kShortestSecret = 4;

// As JSON and Python's repr show it.
std::string with_backslashes(std::string_view value, std::string_view quotes) {
  std::string text;
  for (const char c : value) {
    if (c == '\\' || contains(quotes, {&c, 1})) text += '\\';
    text += c;
  }
  return text;
}

// As Python shows bytes.
std::string with_hex_escapes(std::string_view value) {
  std::string text;
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte < 0x80 ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return text;
}

// As JSON that keeps to ASCII shows it.
std::string with_unicode_escapes(std::string_view value) {
  std::string text;
  for (std::size_t length = 0; !value.empty(); value.remove_prefix(length)) {
    length = std::max<std::size_t>(utf8_length(value), 1);
    unsigned point = static_cast<unsigned char>(value[0]) & (0x7FU >> length);
    for (const char c : value.substr(1, length - 1)) point = point << 6 | (c & 0x3FU);
    text += length == 1       ? std::string(1, value[0])
            : point < 0x10000 ? fmt::format("\\u{:04x}", point)
                              : fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (point >> 10),
                                            0xDC00 + (point & 0x3FF));
  }
  return text;
}

template <class T>
void mask_texts(const Secrets& secrets, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = secrets.masked(value);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... members) { (mask_texts(secrets, members), ...); }, value.fields());
  } else if constexpr (requires { value.has_value(); }) {
    if (value) mask_texts(secrets, *value);
  } else if constexpr (requires { value.second; }) {
    mask_texts(secrets, value.second);
  } else if constexpr (requires { value.begin(); }) {
    for (auto& element : value) mask_texts(secrets, element);
  }
}

}  // namespace

Result<Environment> passed_variables(const NodeRules& rules, const Environment& own) {
  Environment passed;
  for (const auto& variable : own) {
    const auto names_it = [&](const std::string& glob) { return id_matches(glob, variable.first); };
    if (std::any_of(rules.pass_env.begin(), rules.pass_env.end(), names_it))
      passed.insert(variable);
  }
  for (const std::string& name : rules.secrets) {
    const auto found = own.find(name);
    if (found == own.end() || found->second.empty()) {
      return fail(
          "the secret {} is {}\n  hint: export it where coord runs; `pass_env` takes variables "
          "that may be missing",
          name, found == own.end() ? "not set" : "empty");
    }
    if (trim(found->second).size() < kShortestSecret) {
      return fail(
          "the secret {} has under {} characters, too few to mask\n  hint: move it to `pass_env`",
          name, kShortestSecret);
    }
    passed.insert(*found);
  }
  return passed;
}

Secrets::Secrets(const NodeRules& rules, const Environment& passed) {
  const auto add = [&](std::string_view form) {
    if (form.size() >= kShortestSecret && !contains(forms_, form)) forms_.emplace_back(form);
  };
  for (const std::string& name : rules.secrets) {
    add(passed.at(name));
    // Lines get prefixes and indentation on their way into a log.
    for (const std::string_view line : split(passed.at(name), '\n')) {
      add(trim(line));
      for (const std::string_view quotes : {"", "'", "\""}) {
        const std::string quoted = with_backslashes(trim(line), quotes);
        add(quoted);
        add(with_hex_escapes(quoted));
        add(with_unicode_escapes(quoted));
      }
    }
  }
}

std::string Secrets::masked(std::string_view text) const {
  return MaskedStream().feed(forms_, text, true);
}

void Secrets::mask(Message& message) const {
  if (empty()) return;
  if (auto* report = std::get_if<Report>(&message)) {
    if (std::string& listing = report->report.findings.listing; masked(listing) != listing) {
      listing.clear();
      report->report.fault =
          "`list` printed a secret, which would show in the results; let the tests read it from "
          "their environment";
    }
    // These are the manifest's own patterns, and are compared with it.
    Strings matched = std::move(report->report.matched);
    mask_texts(*this, report->report);
    report->report.matched = std::move(matched);
  } else if (auto* failing = std::get_if<Failing>(&message)) {
    mask_texts(*this, *failing);
  } else if (auto* status = std::get_if<Status>(&message)) {
    mask_texts(*this, *status);
  } else if (auto* waiting = std::get_if<Waiting>(&message)) {
    mask_texts(*this, *waiting);
  } else if (auto* done = std::get_if<TornDown>(&message)) {
    mask_texts(*this, *done);
  } else if (auto* chunk = std::get_if<FileChunk>(&message);
             chunk != nullptr && chunk->path.starts_with(std::string(kArtifactFolder) + "/")) {
    chunk->path = masked(chunk->path);
  }
}

}  // namespace coord
