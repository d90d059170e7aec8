#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/cli/foreign_files.h"
#include "coordinator/coverage/merge_files.h"

namespace coord {

void add_coverage_flags(CLI::App& app, CoverageOptions& options) {
  add_text(app, "--diff-base", "REF", options.diff_base,
           "Also report the coverage of the lines changed since REF");
  app.add_flag("--no-coverage-gate", options.no_gate,
               "Ignore `coverage_gate`, for example when only some suites run");
}

void add_coverage_commands(CLI::App& app, MergeRequest& request) {
  app.require_subcommand(1);
  CLI::App& merge =
      *app.add_subcommand("merge", "Merge LCOV files, or data files of coverage.py, into one");
  set_examples(merge, {"coord coverage merge a/lcov.info b/lcov.info --out lcov.info"});
  merge.add_option("FILE", request.inputs, "The files")->required()->type_name("");
  add_text(merge, "--out", "FILE", request.out, "The merged file")->required();
  const auto store_maps = [&request](const Strings& maps) {
    for (const std::string& map : maps) {
      const std::size_t equals = map.find('=');
      if (equals == 0 || equals == std::string::npos)
        throw CLI::ValidationError("--map", quote(map) + " is not OLD=NEW");
      request.maps.push_back({map.substr(0, equals), map.substr(equals + 1)});
    }
  };
  merge
      .add_option_function<Strings>("--map", store_maps,
                                    "Replace the folder OLD with NEW in paths; NEW may be empty")
      ->type_name("OLD=NEW")
      ->allow_extra_args(false);
}

int execute(const MergeRequest& request) {
  if (const auto own = refuse_foreign_output(request); !own) return refuse(own.error());
  const auto report = merge_coverage_files(request);
  if (!report) return refuse(report.error());
  for (const std::string& text : report->warnings) fmt::print(stderr, "warning: {}\n", text);
  for (const std::string& text : report->errors) fmt::print(stderr, "error: {}\n", text);
  if (report->merged > 0) {
    fmt::print("Merged {} of {} into {}\n", report->merged, count_of(request.inputs.size(), "file"),
               one_line(request.out));
  }
  return report->errors.empty() ? 0 : ExitCodes{}.incomplete;
}

}  // namespace coord
