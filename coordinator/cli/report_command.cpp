#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/report/page.h"
#include "coordinator/report/result_files.h"

namespace coord {
namespace {

Duration time_since_change(const fs::path& file) {
  std::error_code error;
  const auto changed = fs::last_write_time(file, error);
  const auto now = fs::file_time_type::clock::now();
  return error || changed > now ? Duration{} : std::chrono::duration_cast<Duration>(now - changed);
}

Result<> report_again(const std::string& given) {
  auto run = PastRun::open(given);
  COORD_TRY(run);
  COORD_TRY(run->refuse_links());
  const fs::path folder = run->folder;
  const auto write_live_page = [&] {
    run->accept_pending_verdicts();
    if (!run->state.ended) run->state.now += time_since_change(folder / kJournalFile);
    return write_page(run->state, folder, {.is_live = true, .reading_time = kAmpleReadingTime});
  };
  if (run->is_live) {
    COORD_TRY(write_live_page());
    // If the run has ended meanwhile, the live page may have replaced its final page.
    run = PastRun::open(folder);
    COORD_TRY(run);
    if (run->is_live && run->state.ended) COORD_TRY(write_live_page());
  }
  const std::string standing = run->state.ended
                                   ? "ended as " + std::string(name_of(run->state.ended->outcome))
                               : run->is_live ? "is still going"
                                              : "broke off; `coord resume` finishes it";
  if (!run->is_live) {
    const std::vector<Error> errors = rewrite_result_files(std::move(run->state), folder);
    if (!errors.empty()) return fail(errors.front());
  }
  fmt::print("Wrote {}\nThe run {}.\n", one_line((folder / kReportFile).native()), standing);
  return {};
}

}  // namespace

void add_report_flags(CLI::App& app, ReportCommand& command) {
  add_run_word(app, command.run);
  app.footer(
      "Examples:\n"
      "  coord report                  # the last run, also while it goes on\n"
      "  coord report ~/Downloads/run  # a run whose CI job was killed");
}

int execute(const ReportCommand& command) {
  const Result<> written = report_again(command.run);
  return written ? 0 : refuse(written.error());
}

}  // namespace coord
