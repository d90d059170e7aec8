#include "coordinator/history/labels.h"

#include <algorithm>
#include <ranges>

namespace coord {
namespace {

// So many of the base's runs can show that a case is flaky.
constexpr std::size_t kSightingsWeighed = 50;
// A flaky case that has failed so often in a row is broken.
constexpr int kLongStreak = 4;

bool is_same_code(const Sighting* one, const Sighting& other) {
  return one != nullptr && !one->run->commit.empty() && one->run->commit == other.run->commit;
}

class Labeller {
 public:
  Labeller(const Precedent& precedent, std::uint32_t cause) : past_(precedent), cause_(cause) {
    Sightings recent(past_.before.end() - std::min(std::ssize(past_.before), kWeighed),
                     past_.before.end());
    recent.insert(recent.end(), past_.after.begin(),
                  past_.after.begin() + std::min(std::ssize(past_.after), kWeighed));
    for (const Spell& spell : spells_in(recent)) weigh(spell);
    for (const Sighting& one : past_.before) streak_ = fails_alike(one) ? streak_ + 1 : 0;
    for (const Sighting& one : past_.own) own_streak_ = fails_alike(one) ? own_streak_ + 1 : 0;
  }

  [[nodiscard]] Attribution attribution() const {
    Attribution found{.cause = cause_, .label = label(), .streak = streak_};
    Sightings line = past_.before;
    if (found.label != Label::Known) line.insert(line.end(), past_.own.begin(), past_.own.end());
    std::optional<std::string> first_fail;
    for (const Sighting& one : line) {
      if (one.run->is_dirty) continue;
      if (one.has_passed()) found.last_pass = one.run->commit;
      if (!fails_alike(one)) {
        found.last_unlike = one.kind == CaseResult::Kind::Failed ? one.run->commit : "";
        first_fail.reset();
      } else if (!first_fail) {
        first_fail = one.run->commit;
      }
    }
    found.first_fail = first_fail.value_or(past_.head);
    return found;
  }

 private:
  static constexpr auto kWeighed = static_cast<std::ptrdiff_t>(kSightingsWeighed);

  [[nodiscard]] bool fails_alike(const Sighting& one) const {
    return one.kind == CaseResult::Kind::Failed && (one.cause == cause_ || one.cause == 0);
  }

  void weigh(const Spell& spell) {
    if (std::ranges::count(spell.failures, cause_, &Sighting::cause) == 0) return;
    ++spells_;
    is_proven_flaky_ |= spell.proves_flakiness();
    if (is_proven_flaky_ || !spell.is_short() || spell.before == nullptr) return;
    ++short_spells_;
    const bool was_bug =
        past_.were_close(spell.before->run->commit, spell.failures.front().run->commit) &&
        past_.were_close(spell.failures.back().run->commit, spell.after->run->commit);
    unexplained_spells_ += was_bug ? 0 : 1;
  }

  [[nodiscard]] bool is_flaky() const {
    return std::max(streak_, own_streak_) < kLongStreak &&
           (is_proven_flaky_ || unexplained_spells_ > 1 ||
            (short_spells_ > 1 && streak_ == 0 && !past_.is_close));
  }

  // The base has commits up to the fork that this run didn't test.
  [[nodiscard]] bool is_stale(const LoggedRun& run) const {
    return !past_.is_on_base && !past_.fork.empty() && !run.commit.empty() &&
           run.commit != past_.fork;
  }

  [[nodiscard]] Label label() const {
    using enum Label;
    if (past_.before.empty()) {
      const LoggedRun* run = past_.complete_run;
      return run != nullptr && (!is_stale(*run) || past_.is_edited) ? New : Unknown;
    }
    if (is_flaky()) return Flaky;

    const Sighting& last = past_.before.back();
    if (is_stale(*last.run)) {
      if (!past_.after.empty() && fails_alike(past_.after.front()) != fails_alike(last))
        return Unknown;
      const std::string& tested = last.run->commit;
      // The base's untested commits are suspects too. The change is blamed only if none of them is
      // close to the test, and either the change is close or the base has a later run.
      const bool is_in_doubt = fails_alike(last) ? past_.may_have_mended(tested)
                                                 : past_.were_close(tested, past_.fork) ||
                                                       (!past_.is_close && past_.after.empty());
      if (is_in_doubt) return Unknown;
    }
    if (fails_alike(last)) return Known;
    if (last.kind == CaseResult::Kind::Unreached && !past_.is_edited) return Unknown;
    // The branch may have left the base before the base mended this very failure.
    if (past_.fork.empty() && !past_.is_on_base && spells_ > 0) return Unknown;
    return short_spells_ > 0 && !past_.is_close ? Unknown : New;
  }

  const Precedent& past_;
  std::uint32_t cause_;
  int streak_ = 0;
  int own_streak_ = 0;
  // With this cause.
  int spells_ = 0;
  int short_spells_ = 0;
  int unexplained_spells_ = 0;  // No change near the test began and ended them.
  bool is_proven_flaky_ = false;
};

}  // namespace

bool Spell::proves_flakiness() const {
  return failures.front().kind == CaseResult::Kind::Flaky ||
         (is_short() && is_same_code(before, failures.front())) ||
         is_same_code(after, failures.back());
}

std::vector<Spell> spells_in(std::span<const Sighting> sightings) {
  std::vector<Spell> spells;
  std::size_t first = 0;
  for (std::size_t place = 0; place < sightings.size(); ++place) {
    const Sighting& one = sightings[place];
    if (one.kind == CaseResult::Kind::Failed) continue;
    if (first < place && one.has_passed()) {
      const bool follows_pass = first > 0 && sightings[first - 1].has_passed();
      spells.push_back({sightings.subspan(first, place - first),
                        follows_pass ? &sightings[first - 1] : nullptr, &one});
    }
    if (one.kind == CaseResult::Kind::Flaky) spells.push_back({sightings.subspan(place, 1)});
    first = place + 1;
  }
  return spells;
}

Attribution attribute(const Precedent& precedent, std::uint32_t cause) {
  return Labeller(precedent, cause).attribution();
}

}  // namespace coord
