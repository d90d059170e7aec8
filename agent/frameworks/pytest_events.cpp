#include "agent/frameworks/pytest_events.h"

#include "common/base/json_fields.h"

namespace coord {
namespace {

enum class Kind {
  Expect,
  Deselected,
  Collected,
  Start,
  Failure,
  Crash,
  Setback,
  End,
  Complaint,
  Finished,
  File,
  Configuration,
  Cases,
  Entangled,
  Warning,
  Found,
  Empty,
  Collecting,
  Forked,
  Preloaded,
  Refused,
  Afresh
};
COORD_ENUM_NAMES(Kind, "expect", "deselected", "collected", "start", "failure", "crash", "setback",
                 "end", "complaint", "finished", "file", "configuration", "cases", "entangled",
                 "warning", "found", "empty", "collecting", "forked", "preloaded", "refused",
                 "afresh")

struct Line {
  std::optional<Kind> event;
  std::string id;
  Strings names;
  CaseOutcome outcome = CaseOutcome::NotRun;
  double seconds = 0;
  std::size_t count = 0;
  std::string message;
  std::string details;
  std::vector<FoundCase> cases;
  bool unrun = false;

  COORD_FIELDS(event, id, names, outcome, seconds, count, message, details, cases, unrun)
};

}  // namespace

std::string WarmStart::describe() const {
  if (!why_afresh.empty())
    return fmt::format("[coord: started again without `preload`, since {}]\n", why_afresh);
  if (!is_warm) return {};
  Strings modules{"pytest"};
  for (const Strings* names : {&named, &libraries}) {
    for (const std::string& name : *names) {
      std::string package = name.substr(0, name.find('.'));
      if (!contains(modules, package)) modules.push_back(std::move(package));
    }
  }
  std::string text =
      fmt::format("[coord: forked from a process that had imported {}]\n", join(modules, ", "));
  for (const std::string& refusal : refusals) text += fmt::format("[coord: {}]\n", refusal);
  return text;
}

void PytestEvents::feed(std::string_view bytes) {
  lines_.feed(bytes, [this](std::string_view line) { read_line(line); });
}

void PytestEvents::read_line(std::string_view text) {
  const Line line = from_json_text<Line>(text).value_or(Line{});
  if (!line.event || (has_found_ && line.event != Kind::Empty)) return;
  switch (*line.event) {
    case Kind::Expect:
      for (const std::string& id : line.names) ledger_.expect(id);
      break;
    case Kind::Deselected: deselected_ += line.count; break;
    case Kind::Collected: collected_ = true; break;
    case Kind::Start: ledger_.start(line.id); break;
    case Kind::Failure: ledger_.note_failure(line.id, line.message, line.details); break;
    case Kind::Crash: ledger_.note_crash(line.id, line.message, line.details); break;
    case Kind::Setback: ledger_.note_setback(line.id, line.message, line.details); break;
    case Kind::Entangled: entangled_ = true; break;
    case Kind::Warning: warnings_.push_back(line.message); break;
    case Kind::End:
      if (line.unrun) skipped_unrun_.insert(line.id);
      if (line.outcome == CaseOutcome::NotRun && why_not_run_.empty()) why_not_run_ = line.message;
      ledger_.finish(line.id, line.outcome, from_seconds(line.seconds), line.message);
      break;
    case Kind::Complaint:
      if (complaint_.empty()) complaint_ = line.message;
      break;
    case Kind::Finished: finished_ = true; break;
    case Kind::Found: has_found_ = true; break;
    case Kind::Empty:
      if (item_places_.contains(line.id)) item(line.id).is_empty = true;
      break;
    case Kind::Collecting: collecting_ = line.id; break;
    case Kind::Forked:
      start_ = {.is_warm = true, .has_libraries = line.count > 0, .named = line.names};
      break;
    case Kind::Preloaded: start_.libraries.push_back(line.id); break;
    case Kind::Refused:
      start_.refusals.push_back(fmt::format("{} is not preloaded: {}", line.id, line.message));
      break;
    case Kind::Afresh: begin_again(line.message); break;
    case Kind::Configuration:
      if (line.names.size() == 2) origin_ = {line.names[0], line.names[1]};
      break;
    case Kind::Cases: {
      FoundItem& found = item(line.id);
      found.cases.insert(found.cases.end(), line.cases.begin(), line.cases.end());
      found.case_count = found.cases.size();
      break;
    }
    case Kind::File: {
      if (!line.details.empty()) kinds_.emplace(line.id, line.details);
      FoundItem& found = item(line.id);
      found.markers.insert(found.markers.end(), line.names.begin(), line.names.end());
      if (!line.message.empty()) found.skip = line.message;
    }
  }
}

// The new process tells all again, but a failure that was seen stands.
void PytestEvents::begin_again(const std::string& why) {
  ledger_.keep_only_failures();
  collected_ = finished_ = has_found_ = false;
  deselected_ = 0;
  items_.clear();
  item_places_.clear();
  kinds_.clear();
  warnings_.clear();
  start_ = {.why_afresh = why};
}

FoundItem& PytestEvents::item(const std::string& path) {
  const auto [place, is_new] = item_places_.emplace(path, items_.size());
  if (is_new) items_.push_back({.name = path});
  return items_[place->second];
}

PytestOrigin PytestEvents::origin_of(const FoundItem& item) const {
  PytestOrigin origin = origin_;
  for (auto [kind, end] = kinds_.equal_range(item.name); kind != end; ++kind)
    origin.kinds.push_back(kind->second);
  return origin;
}

Account PytestEvents::close(const ProcessEnd& end, bool only_lists) {
  if (!collecting_.empty() && !collected_ && !finished_ && end.cut != ProcessEnd::Cut::Stop)
    ledger_.note_crash(collecting_, "the process ended while this file was imported", "");
  Account account = ledger_.close(
      end, {"pytest", finished_ && collected_, kNoTestsCollected, complaint_, only_lists});
  account.warm = start_.is_warm;
  account.uses_libraries = start_.has_libraries;
  for (Case& one : account.cases) one.is_skipped_unrun = skipped_unrun_.contains(one.id);
  if (deselected_ > 0 && is_green(account.outcome))
    account.reason += fmt::format(", {} deselected", deselected_);
  if (!why_not_run_.empty() && account.outcome == Outcome::Failed)
    account.reason += "; " + why_not_run_;
  return account;
}

Result<> PytestPlan::save(const fs::path& file) const {
  return write_file(file, to_json_text(*this));
}

}  // namespace coord
