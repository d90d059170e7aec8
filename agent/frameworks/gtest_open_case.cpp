#include "agent/frameworks/gtest_open_case.h"

#include <algorithm>

namespace coord {
namespace {

constexpr std::size_t kOpeningBytes = 64 << 10;
constexpr std::size_t kLongestTornId = 1 << 10;

// "Suite.Name", where the name may be any that RegisterTest takes.
bool starts_like_id(std::string_view text) {
  const std::size_t dot = text.find('.');
  return dot != 0 && dot != std::string_view::npos && text.find(' ') > dot + 1;
}

bool is_plain_id(std::string_view text) {
  return starts_like_id(text) && text.find_first_of(" :") == std::string_view::npos;
}

// "Suite.Name, where GetParam() = 1 (12 ms)"
struct ResultLine {
  std::string_view id;
  std::optional<Duration> time;
};

ResultLine read_result_line(std::string_view text) {
  constexpr std::string_view kUnit = " ms)";
  ResultLine line;
  if (const std::size_t open = text.rfind('(');
      open != std::string_view::npos && text.ends_with(kUnit)) {
    const std::size_t digits = text.size() - kUnit.size() - open - 1;
    if (const auto ms = parse_number<int>(text.substr(open + 1, digits))) {
      line.time = from_seconds(*ms / 1e3);
      text = trim(text.substr(0, open));
    }
  }
  line.id = text.substr(0, text.find(", where "));
  return line;
}

}  // namespace

std::optional<GtestOpenCase::Ending> GtestOpenCase::read_text(std::string_view text) {
  if (is_opening_) read_opening(text);
  if (!result_) return std::nullopt;
  const ResultLine line = read_result_line(text);
  const Duration time = line.time.value_or(Duration{});
  const bool is_own = !id_.empty() && line.id == id_ && (line.time || listed_ != nullptr);
  if (is_own || (line.time && may_be_named(line.id)))
    return Ending{std::string(line.id), *result_, time,
                  listed_ == nullptr && !is_plain_id(line.id)};
  const bool has_id = !id_.empty() && contains(text, id_);
  // Another case's line, unless another thread has put a word before this one's name.
  if (line.time && is_plain_id(line.id) && (runs_program_ || !has_id)) {
    result_.reset();
    return std::nullopt;
  }
  result_has_id_ |= has_id;
  if (line.time && (result_has_id_ || line.id.empty())) return torn_ending(time);
  return std::nullopt;
}

void GtestOpenCase::read_result_marker(CaseOutcome outcome) {
  is_opening_ = result_has_id_ = false;
  result_ = outcome;
}

std::optional<GtestOpenCase::Ending> GtestOpenCase::read_other_marker() {
  const bool is_sure_of_id = listed_ != nullptr || is_plain_id(id_);
  if (result_ && (result_has_id_ || (!is_sure_of_id && !runs_program_))) return torn_ending({});
  // This RUN marker was itself from another program, which a suite's set-up has run.
  if (listed_ != nullptr && id_.empty()) return Ending{};
  is_opening_ = false;
  runs_program_ = true;
  result_.reset();
  return std::nullopt;
}

void GtestOpenCase::read_opening(std::string_view text) {
  if (opening_.size() > kOpeningBytes) return;
  opening_.append(text) += '\n';
  if (listed_ != nullptr) {
    if (!id_.empty()) return;
    id_ = listed_id_in(text);
    for (const std::string_view word : split(text, ' ')) {
      if (id_.empty() && contains(word, ".")) id_ = listed_id_in(word);
    }
  } else if (id_.empty() ? starts_like_id(text) : !is_plain_id(id_) && is_plain_id(text)) {
    id_ = text;
  }
}

std::string GtestOpenCase::listed_id_in(std::string_view text) const {
  if (listed_->knows(std::string(text))) return std::string(text);
  // In "Op.Runs/12026-01-01", the shortest of the cases that are still due comes first.
  std::string repeated;
  for (std::size_t size = 1; size < std::min(text.size(), kLongestTornId); ++size) {
    for (const std::string_view part : {text.substr(0, size), text.substr(text.size() - size)}) {
      std::string id(part);
      if (!listed_->knows(id)) continue;
      if (!listed_->has_begun(id)) return id;
      repeated = std::move(id);
    }
  }
  return repeated;
}

// Whether a whole line of a result corrects the name that was made out of a torn RUN line.
bool GtestOpenCase::may_be_named(std::string_view id) const {
  return !runs_program_ && starts_like_id(id) && contains(opening_, id) &&
         (listed_ == nullptr || listed_->knows(std::string(id)));
}

GtestOpenCase::Ending GtestOpenCase::torn_ending(Duration time) const {
  return {id_, result_.value_or(CaseOutcome::Failed), time, listed_ == nullptr};
}

}  // namespace coord
