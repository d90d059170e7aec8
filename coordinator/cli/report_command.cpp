#include "coordinator/cli/past_run_flags.h"
#include "coordinator/report/page.h"
#include "coordinator/report/result_files.h"

namespace coord {
namespace {

void add_report_flags(CLI::App& app, std::string& run) {
  app.description("Write a run's report.html and result files again");
  add_run_word(app, run);
  app.footer(
      "Examples:\n"
      "  coord report                  the last run, also while it goes on\n"
      "  coord report ~/Downloads/run  a run whose CI job was killed");
}

// coord makes none, and one could lead out of the run directory.
Result<> refuse_links(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    std::error_code gone;
    if (entry->is_symlink(gone) || entry->is_other(gone)) {
      return fail("{} is a link or a special file, which no run has\n  hint: remove it",
                  quote(entry->path().native()));
    }
  }
  if (error) return fail("can't look through {}: {}", quote(folder.native()), error.message());
  return {};
}

Result<int> report_again(const std::string& given) {
  auto run = PastRun::open(given);
  COORD_TRY(run);
  COORD_TRY(refuse_links(run->folder));
  const fs::path folder = run->folder;
  const auto write_live_page = [&] {
    return write_page(run->state, folder, {.is_live = true, .reading_time = kAmpleReadingTime});
  };
  if (run->is_live) {
    COORD_TRY(write_live_page());
    // If it has ended meanwhile, that may have replaced its final page.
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
  return 0;
}

}  // namespace

void declare_report_flags(CLI::App& app) {
  static std::string unused;
  add_report_flags(app, unused);
}

int report_command(int argc, char** argv) {
  CLI::App app("", "coord report");
  std::string run;
  add_report_flags(app, run);
  return parse_and_work(app, argc, argv, [&] { return report_again(run); });
}

}  // namespace coord
