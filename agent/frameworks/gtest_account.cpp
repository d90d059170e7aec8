#include "agent/frameworks/gtest_account.h"

#include <pugixml.hpp>

#include "common/model/judge.h"

namespace coord {
namespace {

constexpr std::size_t kMarkerBytes = 13;  // "[ RUN      ] "
constexpr std::size_t kRecentBytes = 8 << 10;
constexpr std::string_view kRun = "[ RUN      ] ";
constexpr std::string_view kOk = "[       OK ] ";
constexpr std::string_view kFailed = "[  FAILED  ] ";
constexpr std::string_view kSkipped = "[  SKIPPED ] ";
constexpr std::string_view kBanner = "[==========] ";
constexpr std::string_view kSuiteFailure = ": SetUpTestSuite or TearDownTestSuite";

void for_each_case(std::string_view xml,
                   const std::function<void(const std::string&, pugi::xml_node)>& visit,
                   bool& is_report) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8))
    return;
  is_report = !document.child("testsuites").empty();
  for (const pugi::xml_node suite : document.child("testsuites").children("testsuite")) {
    for (const pugi::xml_node one : suite.children("testcase")) {
      visit(fmt::format("{}.{}", suite.attribute("name").value(), one.attribute("name").value()),
            one);
    }
  }
}

// The lines after "file:line: Failure" or "file:line: Skipped", on one line.
std::string gist(std::string_view text) {
  Strings lines;
  for (const std::string_view line :
       split(text.substr(std::min(text.find('\n'), text.size())), '\n')) {
    if (!trim(line).empty() && lines.size() < 5) lines.emplace_back(trim(line));
  }
  return join(lines, " ");
}

bool is_disabled(std::string_view id) {
  return id.starts_with("DISABLED_") || contains(id, ".DISABLED_") || contains(id, "/DISABLED_");
}

// The ledger would say that no case ran, but nothing is known of them.
void explain_silence(Account& account, const ProcessEnd& end, GtestProgress progress) {
  const bool left_early = progress == GtestProgress::LeftEarly;
  if (end.cut == ProcessEnd::Cut::No) {
    if (left_early) account.outcome = Outcome::Crashed;
    account.reason =
        end.exit.describe() +
        (left_early
             ? " while GoogleTest ran; the program has replaced GoogleTest's printer, so coord "
               "can't tell in which case"
             : ", but the program has replaced GoogleTest's printer and coord got no XML report; "
               "keep default_result_printer() or default_xml_generator() on every rank");
  }
  for (Case& one : account.cases) {
    if (one.outcome == CaseOutcome::NotRun)
      one.message = "GoogleTest reported no result for this case";
  }
}

}  // namespace

std::optional<Strings> GtestAccount::read_listing(
    std::string_view xml, const std::function<bool(const std::string&)>& wanted) {
  for_each_case(
      xml,
      [&](const std::string& id, pugi::xml_node /*node*/) {
        if (!wanted || wanted(id)) ledger_.expect(id);
      },
      listed_);
  return listed_ ? std::optional(ledger_.ids()) : std::nullopt;
}

Account GtestAccount::close_census(std::string_view xml, const ProcessEnd& end) {
  read_listing(xml);
  return ledger_.close(end,
                       {.framework = "GoogleTest", .reached_its_end = true, .only_lists = true});
}

void GtestAccount::feed(std::string_view output) {
  lines_.feed(output, [this](std::string_view line) { read_line(line); });
}

void GtestAccount::read_line(std::string_view line) {
  // A marker follows directly on output that lacks its newline.
  for (std::size_t at = line.find('['); at != std::string_view::npos; at = line.find('[', at + 1)) {
    const std::string_view marker = line.substr(at, kMarkerBytes);
    if (marker == kRun || marker == kOk || marker == kFailed || marker == kSkipped ||
        marker == kBanner) {
      read_line(line.substr(0, at));
      read_marker(marker);
      return read_text(trim(line.substr(at + kMarkerBytes)));
    }
  }
  if (!began_ && line.starts_with("This program contains tests written using Google Test"))
    printed_help_ = true;
  const bool is_news = line.ends_with(": Failure") || line.ends_with(": Skipped");
  if ((is_news || !recent_.empty()) && recent_.size() < kRecentBytes &&
      !line.starts_with("[----------]")) {
    recent_.append(line) += '\n';
  }
  read_text(trim(line));
}

void GtestAccount::read_marker(std::string_view marker) {
  if (running_ && marker != kRun && marker != kBanner) {
    return running_->read_result_marker(marker == kOk       ? CaseOutcome::Passed
                                        : marker == kFailed ? CaseOutcome::Failed
                                                            : CaseOutcome::Skipped);
  }
  if (running_) {
    const auto ending = running_->read_other_marker();
    if (!ending) return;
    end_case(*ending);
  }
  // What was said outside any case comes from a suite's or the program's set-up.
  if (contains(recent_, ": Failure\n") && complaint_.empty())
    complaint_ = "a failure outside the cases: " + gist(recent_);
  if (contains(recent_, ": Skipped\n") && marker == kBanner)
    skipped_all_ = "skipped in set-up: " + gist(recent_);
  recent_.clear();
  after_banner_ = marker == kBanner;
  if (marker == kRun) running_.emplace(listed_ ? &ledger_ : nullptr);
}

void GtestAccount::read_text(std::string_view text) {
  if (running_) {
    if (const auto ending = running_->read_text(text)) end_case(*ending);
  } else if (after_banner_ && contains(text, " from ") && contains(text, " test ")) {
    ended_ = contains(text, " ran.");
    began_ |= !ended_;
    after_banner_ = false;
  } else if (ended_ && text.ends_with(kSuiteFailure)) {
    broken_suites_.emplace(text.substr(0, text.size() - kSuiteFailure.size()));
  }
}

void GtestAccount::end_case(const GtestOpenCase::Ending& ending) {
  running_.reset();
  // Then a failure that it has printed counts as one outside the cases.
  if (ending.id.empty()) return;
  if (ending.is_guess) {
    guesses_.emplace_back(ending, recent_);
  } else {
    record(ending, recent_);
  }
  recent_.clear();
}

void GtestAccount::record(const GtestOpenCase::Ending& ending, const std::string& said) {
  const bool skipped = ending.outcome == CaseOutcome::Skipped;
  ledger_.start(ending.id);
  if (ending.outcome == CaseOutcome::Failed) ledger_.note_failure(ending.id, gist(said), said);
  ledger_.finish(ending.id, skipped ? CaseOutcome::Skipped : CaseOutcome::Passed, ending.time,
                 skipped ? gist(said) : "");
}

Strings GtestAccount::running_cases() const {
  return running_ && !running_->id().empty() ? Strings{running_->id()} : Strings{};
}

void GtestAccount::read_report(std::string_view xml) {
  for_each_case(
      xml,
      [&](const std::string& id, pugi::xml_node node) {
        // A case that never began looks passed, but has the time 1970; in a mere list, it has no
        // status.
        const std::string_view stamp = node.attribute("timestamp").value();
        const bool never_began =
            stamp.starts_with("19") || node.attribute("status").value() != std::string_view("run");
        const bool skipped = node.attribute("result").value() == std::string_view("skipped");
        if (!ledger_.knows(id)) ledger_.expect(id);
        const bool seen = ledger_.has_begun(id);
        for (const pugi::xml_node failure : node.children("failure")) {
          ledger_.note_failure(id, gist(failure.text().get()), seen ? "" : failure.text().get());
        }
        if (never_began && !skipped) return;
        ledger_.finish(id, skipped ? CaseOutcome::Skipped : CaseOutcome::Passed,
                       from_seconds(node.attribute("time").as_double()),
                       gist(node.child("skipped").text().get()));
      },
      reported_);
}

void GtestAccount::settle_unstarted() {
  for (const std::string& id : ledger_.ids()) {
    if (ledger_.has_begun(id)) continue;
    if (is_disabled(id)) {
      ledger_.finish(id, CaseOutcome::Skipped, {}, "disabled");
    } else if (!skipped_all_.empty()) {
      ledger_.finish(id, CaseOutcome::Skipped, {}, skipped_all_);
    }
  }
}

void GtestAccount::settle_torn(const ProcessEnd& end, bool left_early) {
  for (const auto& [ending, said] : guesses_) {
    if (!reported_ || (ending.outcome == CaseOutcome::Failed && !ledger_.first_failure()))
      record(ending, said);
  }
  if (reported_ && !left_early) return;
  for (const std::string& id : running_cases()) {
    ledger_.start(id);
    if (end.cut != ProcessEnd::Cut::No && contains(recent_, ": Failure\n"))
      ledger_.note_failure(id, gist(recent_), recent_);
  }
}

Account GtestAccount::close(const ProcessEnd& end, GtestProgress progress) {
  lines_.finish([this](std::string_view line) { read_line(line); });
  const bool left_early = progress == GtestProgress::LeftEarly;
  const bool is_silent = !began_ && !ended_ && !reported_ && !printed_help_ && !running_;
  settle_torn(end, left_early);
  const bool reached_its_end = (ended_ || reported_) && !left_early;
  if (reached_its_end || began_) settle_unstarted();
  std::string complaint = complaint_;
  if (!broken_suites_.empty()) {
    complaint = fmt::format("SetUpTestSuite or TearDownTestSuite of {} failed",
                            join({broken_suites_.begin(), broken_suites_.end()}, ", "));
  }
  if (printed_help_)
    complaint = "it printed its help, as it does for a --gtest_ flag that it doesn't know";
  Account account = ledger_.close(end, {"GoogleTest", reached_its_end, 0, complaint});
  account.knows_all_cases = listed_ || reached_its_end;
  if (is_silent && progress != GtestProgress::Unknown &&
      count_cases(account.cases, CaseOutcome::NotRun) == account.cases.size())
    explain_silence(account, end, progress);
  // The cases of a suite whose set-up failed are shown as skipped.
  for (Case& one : account.cases) {
    if (one.outcome == CaseOutcome::Skipped && !is_disabled(one.id) &&
        broken_suites_.contains(one.id.substr(0, one.id.find('.')))) {
      one.outcome = CaseOutcome::Failed;
      one.message = complaint;
    }
  }
  return account;
}

}  // namespace coord
