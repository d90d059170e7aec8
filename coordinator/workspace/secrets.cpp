#include "coordinator/workspace/secrets.h"

#include <algorithm>

#include "common/base/glob.h"

namespace coord {
namespace {

// Masking less would garble every log, and show the value by where the masks stand.
constexpr std::size_t kShortestSecret = 4;
constexpr std::string_view kMask = "***";

// As JSON and Python's repr show it.
std::string with_backslashes(std::string_view value, std::string_view quotes) {
  std::string text;
  for (const char c : value) {
    if (c == '\\' || contains(quotes, {&c, 1})) text += '\\';
    text += c;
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

// Where the end of `text` could be the start of `form`.
std::size_t start_of_partial(std::string_view text, std::string_view form) {
  std::size_t at = text.size() - std::min(text.size(), form.size() - 1);
  while (at < text.size() && !form.starts_with(text.substr(at))) ++at;
  return at;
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
      for (const std::string_view quotes : {"", "'", "\""})
        add(with_backslashes(trim(line), quotes));
    }
  }
}

std::string Secrets::masked(std::string_view text) const {
  return MaskedStream().feed(*this, text, true);
}

void Secrets::mask(Message& message) const {
  if (empty()) return;
  if (auto* report = std::get_if<Report>(&message)) {
    // These are the manifest's own patterns, and are compared with it.
    Strings matched = std::move(report->report.matched);
    mask_texts(*this, report->report);
    report->report.matched = std::move(matched);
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

std::string MaskedStream::feed(const Secrets& secrets, std::string_view bytes, bool is_last) {
  const std::string text = std::move(held_.append(bytes));
  std::size_t cut = text.size();
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  for (const std::string& form : secrets.forms_) {
    if (!is_last) cut = std::min(cut, start_of_partial(text, form));
    for (std::size_t at = 0; (at = text.find(form, at)) != std::string::npos; ++at)
      spans.emplace_back(at, at + form.size());
  }
  std::sort(spans.begin(), spans.end());
  std::string out;
  std::size_t done = hidden_;
  for (const auto& [begin, end] : spans) {
    if (begin >= cut) break;
    if (begin >= done) out.append(text, done, begin - done) += kMask;
    done = std::max(done, end);
  }
  if (done < cut) out.append(text, done, cut - done);
  held_ = text.substr(cut);
  hidden_ = done > cut ? done - cut : 0;
  return out;
}

}  // namespace coord
