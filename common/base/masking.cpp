#include "common/base/masking.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace coord {
namespace {

// Text is first compared four bytes at a time, which rules out nearly all of it.
using Quad = std::uint32_t;
constexpr std::size_t kQuadBytes = sizeof(Quad);
static_assert(kQuadBytes <= kShortestSecret);

// What stands between the ends of a shortened text.
struct CutMark {
  std::string_view after_head;
  std::string_view before_tail;
  std::size_t shortest_end;
};
// The mark of `shorten`, and pytest's, which also follows many an innocent word.
constexpr CutMark kCutMarks[] = {{" [...]", "[...] ", kShortestSecret}, {"...", "...", 8}};
constexpr std::size_t kLongestPattern = kSecretPieceBytes - 1 + kCutMarks[0].after_head.size();

// Only a flood of escapes after the start of a secret makes a stream hold back so much.
constexpr std::size_t kMostHeldBytes = 4 << 10;

struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;

  auto operator<=>(const Stretch&) const = default;
};

struct Sightings {
  std::vector<Stretch> stretches;
  std::size_t unsettled = 0;  // From here on, the text may be the start of a secret.
  std::size_t context = 0;    // From here on, it is needed to recognise what follows.
};

void add_stretch(std::vector<Stretch>& stretches, Stretch next) {
  if (stretches.empty() || next.begin < stretches.back().begin ||
      next.begin >= stretches.back().end)
    return stretches.push_back(next);
  stretches.back().end = std::max(stretches.back().end, next.end);
}

// Exactly what `printable` drops. A wider rule would take a secret's first letter for the end of
// an escape that `printable` leaves.
std::size_t dropped_length(std::string_view text) {
  if (text == "\r" || text == "\x1b" || text.starts_with("\r\n")) return 1;
  if (!text.starts_with("\x1b[")) return 0;
  const std::size_t end = text.find_first_not_of("0123456789;", 2);
  if (end == std::string_view::npos) return text.size();
  return text[end] == 'm' || text[end] == 'K' ? end + 1 : 0;
}

// A text without its escapes, and the way back to places in it.
class BareText {
 public:
  BareText(std::string_view text, std::size_t (*length_at)(std::string_view)) {
    std::size_t copied = 0;
    for (std::size_t at = 0; at < text.size();) {
      const char c = text[at];
      const bool may_start_one = c == '\x1b' || c == '\r' || c == '\\';
      const std::size_t length = may_start_one ? length_at(text.substr(at)) : 0;
      if (length > 0) {
        bare_ += text.substr(copied, at - copied);
        copied = at + length;
        shifts_.emplace_back(bare_.size(), copied - bare_.size());
      }
      at += std::max<std::size_t>(length, 1);
    }
    if (!shifts_.empty()) bare_ += text.substr(copied);
  }

  [[nodiscard]] std::string_view text() const { return bare_; }
  // Elsewhere a search finds nothing that it doesn't in the text as it came.
  [[nodiscard]] std::vector<Stretch> near_seams() const {
    std::vector<Stretch> near;
    for (const auto& [seam, shift] : shifts_) {
      add_stretch(near, {seam - std::min(seam, kLongestPattern),
                         std::min(seam + kLongestPattern, bare_.size())});
    }
    return near;
  }
  [[nodiscard]] std::size_t origin(std::size_t at) const {
    const auto next = std::partition_point(shifts_.begin(), shifts_.end(),
                                           [&](const auto& shift) { return shift.first <= at; });
    return at + (next == shifts_.begin() ? 0 : std::prev(next)->second);
  }

 private:
  std::string bare_;
  // From a place in `bare_` on, how many bytes are left out before it.
  std::vector<std::pair<std::size_t, std::size_t>> shifts_;
};

}  // namespace

class Masker::Index {
 public:
  explicit Index(const Strings& forms) {
    for (const std::string& form : forms) add_form(form);
    sieve_bits_ = std::clamp(static_cast<int>(std::bit_width(quads_.size())) + 6, 16, 26);
    sieve_.resize(std::size_t{1} << (sieve_bits_ - 6));
    for (const auto& [quad, lengths] : quads_)
      sieve_[sieve_slot(quad) / 64] |= std::uint64_t{1} << (sieve_slot(quad) % 64);
  }

  // The stretches are in order, and don't overlap.
  [[nodiscard]] Sightings search(std::string_view text) const {
    Sightings all = scan(text);
    if (contains(text, "\x1b") || contains(text, "\r") || contains(text, "\\")) {
      add_sightings(BareText(text, dropped_length), all);
      add_sightings(BareText(text, escape_length), all);
    }
    std::sort(all.stretches.begin(), all.stretches.end());
    for (const Stretch& one : std::exchange(all.stretches, {})) add_stretch(all.stretches, one);
    return all;
  }

 private:
  using Bounds = std::pair<std::size_t, std::size_t>;

  static Quad shifted(Quad quad, char next) { return quad << 8 | static_cast<unsigned char>(next); }
  [[nodiscard]] std::size_t sieve_slot(Quad quad) const {
    return (quad * 0x9E3779B1U) >> (32 - sieve_bits_);
  }
  [[nodiscard]] bool passes_sieve(Quad quad) const {
    return (sieve_[sieve_slot(quad) / 64] >> (sieve_slot(quad) % 64) & 1U) != 0;
  }

  void add_form(const std::string& given) {
    const std::string_view form = texts_.emplace_back(given);
    for (std::size_t length = 1; length < kQuadBytes; ++length)
      starts_.insert(form.substr(0, length));
    const std::size_t piece = std::min(form.size(), kSecretPieceBytes);
    for (std::size_t at = 0; at + piece <= form.size(); ++at) {
      // The indentation in a secret of several lines is that of every other text too.
      if (const std::string_view one = form.substr(at, piece); trim(one).size() >= kShortestSecret)
        add_pattern(one, {0, piece});
    }
    for (const CutMark& mark : kCutMarks) {
      for (std::size_t length = mark.shortest_end; length < piece; ++length) {
        add_pattern(texts_.emplace_back(form.substr(0, length)) += mark.after_head, {0, length});
        add_pattern(texts_.emplace_back(mark.before_tail) += form.substr(form.size() - length),
                    {mark.before_tail.size(), mark.before_tail.size() + length});
      }
    }
  }

  void add_pattern(std::string_view pattern, Bounds secret) {
    patterns_.emplace(pattern, secret);
    Quad quad = 0;
    for (std::size_t end = 1; end <= pattern.size(); ++end) {
      quad = shifted(quad, pattern[end - 1]);
      if (end >= kQuadBytes) quads_[quad] |= end == pattern.size() ? 1U << end : 0U;
    }
  }

  [[nodiscard]] Sightings scan(std::string_view text) const {
    Sightings found{.context = text.size() - std::min(text.size(), kQuadBytes - 1)};
    Quad quad = 0;
    std::size_t suspect = 0;  // How many bytes before `end` are made of known quads.
    for (std::size_t end = 1; end <= text.size(); ++end) {
      quad = shifted(quad, text[end - 1]);
      const auto known = passes_sieve(quad) && end >= kQuadBytes ? quads_.find(quad) : quads_.end();
      if (known == quads_.end()) {
        suspect = 0;
        continue;
      }
      suspect = std::max(suspect + 1, kQuadBytes);
      for (std::uint32_t lengths = known->second; lengths != 0; lengths &= lengths - 1) {
        const auto length = static_cast<std::size_t>(std::countr_zero(lengths));
        if (length > suspect) break;
        const std::size_t begin = end - length;
        if (const auto hit = patterns_.find(text.substr(begin, length)); hit != patterns_.end())
          add_stretch(found.stretches, {begin + hit->second.first, begin + hit->second.second});
      }
    }
    found.unsettled =
        suspect > 0 ? text.size() - std::min(suspect, kLongestPattern - 1) : found.context;
    while (suspect == 0 && found.unsettled < text.size() &&
           !starts_.contains(text.substr(found.unsettled)))
      ++found.unsettled;
    return found;
  }

  void add_sightings(const BareText& bare, Sightings& all) const {
    for (const auto& [begin, end] : bare.near_seams()) {
      const Sightings found = scan(bare.text().substr(begin, end - begin));
      const auto origin = [&, start = begin](std::size_t at) { return bare.origin(start + at); };
      for (const Stretch& one : found.stretches)
        all.stretches.push_back({origin(one.begin), origin(one.end - 1) + 1});
      if (end < bare.text().size()) continue;
      all.unsettled = std::min(all.unsettled, origin(found.unsettled));
      // An escape that the text breaks off may be all that it has.
      all.context = std::min(all.context, end == 0 ? 0 : origin(found.context));
    }
  }

  std::deque<std::string> texts_;  // What the views below point into.
  // With the part of each that is secret.
  std::unordered_map<std::string_view, Bounds> patterns_;
  // Every quad of a pattern, with a bit for the length of each pattern that ends in it.
  std::unordered_map<Quad, std::uint32_t> quads_;
  // A bit for each of `quads_`, among so many that few others pass, however long the forms are.
  std::vector<std::uint64_t> sieve_;
  int sieve_bits_ = 0;
  std::unordered_set<std::string_view> starts_;  // Of the forms, too short for a quad.
};

Masker::Masker(const Strings& forms) {
  if (!forms.empty()) index_ = std::make_shared<const Index>(forms);
}

std::string Masker::masked(std::string_view text) const {
  return MaskedStream().feed(*this, text, true);
}

std::string MaskedStream::feed(const Masker& masker, std::string_view bytes, bool is_last,
                               const Replace& replace) {
  if (masker.empty()) return std::string(bytes);
  const std::string whole = std::exchange(held_, {}).append(bytes);
  const std::string_view text = whole;
  Sightings found = masker.index_->search(text);
  std::size_t cut = is_last ? text.size() : found.unsettled;
  if (text.size() - cut > kMostHeldBytes) {
    std::erase_if(found.stretches, [&](const Stretch& one) { return one.begin >= cut; });
    found.stretches.push_back({cut, text.size()});
    cut = text.size();
  }

  std::string out;
  const auto copy_until = [&](std::size_t end) {
    if (end <= done_) return;
    out += text.substr(done_, end - done_);
    done_ = end;
    ends_in_mask_ = false;
  };
  for (const auto& [begin, end] : found.stretches) {
    if (begin >= cut) break;
    if (end <= done_) continue;
    copy_until(begin);
    if (replace) {
      out += replace(text.substr(done_, end - done_));
    } else if (begin == done_ || !ends_in_mask_) {
      out += kMask;
    }
    done_ = end;
    ends_in_mask_ = true;
  }
  copy_until(cut);

  const std::size_t oldest = text.size() - std::min(text.size(), is_last ? 0 : kMostHeldBytes);
  const std::size_t kept = std::max(std::min(cut, found.context), oldest);
  held_ = text.substr(kept);
  done_ -= kept;
  return out;
}

std::size_t escape_length(std::string_view text) {
  if (text.starts_with('\r')) return 1;
  for (const std::string_view start : {"\x1b", R"(\x1b)", R"(\\x1b)", R"(\u001b)"}) {
    if (start.starts_with(text)) return text.size();
    if (!text.starts_with(start) || (text[start.size()] != '[' && text[start.size()] != '('))
      continue;
    std::size_t end = start.size() + 1;
    while (end < text.size() && text[end] >= '0' && text[end] <= '?') ++end;
    if (end == text.size()) return end;
    return text[end] >= '@' && text[end] <= '~' ? end + 1 : 0;
  }
  return 0;
}

}  // namespace coord
