#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/history/history_file.h"
#include "coordinator/store/journal.h"
#include "coordinator/store/run_directory.h"
#include "coordinator/trends/trend_formats.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// All of the base's runs, wherever HEAD is.
Ancestry whole_base(const fs::path& root, const std::string& base) {
  Ancestry ancestry = ancestry_of(root, commit_of(root), branch_of(root), base);
  ancestry.is_on_base = true;
  ancestry.branch.clear();
  return ancestry;
}

Result<std::string> answer(const HistoryCommand& command) {
  constexpr Duration kPatience = std::chrono::seconds(20);
  std::error_code error;
  // A manifest's root need not be this folder. The last run knows it.
  std::optional<RunStarted> last = read_run_start(find_run("") / kJournalFile);
  if (last && !is_folder(last->rules.root)) last.reset();
  const fs::path root = last ? fs::path(last->rules.root) : fs::current_path(error);
  const fs::path file =
      history_path(command.history || !last ? command.history : last->request.history, root);
  if (!command.base.empty()) COORD_TRY(check_base(root, command.base));

  auto opened = path_exists(file) ? begin_reading(file, kPatience) : std::optional<Database>();
  COORD_TRY(opened);
  if (!opened->has_value()) {
    return fail(
        "there is no history in {}\n  hint: `coord run` makes one; if its runs had "
        "--history FILE, give that here too",
        quote(file.native()));
  }
  Database& database = **opened;
  std::string written;
  if (!command.durations.empty()) {
    const auto text = durations_as_text(database, command.glob);
    COORD_TRY(text);
    COORD_TRY(replace_file(fs::absolute(command.durations, error), *text));
    written = fmt::format("Wrote {}\n", one_line(command.durations));
    if (!command.json && command.html.empty()) return written;
  }

  const auto trends = read_trends(database, whole_base(root, command.base), command.glob);
  COORD_TRY(trends);
  if (!command.html.empty()) {
    COORD_TRY(replace_file(fs::absolute(command.html, error), trends_as_page(*trends)));
    written += fmt::format("Wrote {}\n", one_line(command.html));
  }
  if (command.json) return trends_as_json(*trends);
  if (trends->cases.empty() && trends->series.empty() && !trends->runs.empty() &&
      command.glob != "*") {
    return fail(
        "{} matches no case and no shard\n  hint: it must match a whole id, like '*test_io*'",
        quote(command.glob));
  }
  return trends_as_text(*trends) + written;
}

}  // namespace

void add_history_flags(CLI::App& app, HistoryCommand& command) {
  app.add_option("GLOB", command.glob, "Only the cases and shards whose id matches")->type_name("");
  app.add_flag("--json", command.json, "Print JSON");
  add_text(app, "--html", "FILE", command.html, "Write a page with trends over the commits");
  add_text(app, "--durations", "FILE", command.durations,
           "Write each shard's duration to a text file, for balancing slices");
  add_text(app, "--base", "REF", command.base, "The branch to show (default: the default branch)");
  add_text(app, "--history", "FILE", command.history,
           "The history file (default: the one that the last run used)");
}

int execute(const HistoryCommand& command) {
  const Result<std::string> text = answer(command);
  return text ? print_and_exit(*text, 0) : refuse(text.error());
}

}  // namespace coord
