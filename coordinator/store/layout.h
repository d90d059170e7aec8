// Where things are in a run directory. All paths are relative to it.
#pragma once

#include "common/model/joining.h"
#include "common/os/files.h"
#include "coordinator/state/state.h"

namespace coord {

inline constexpr std::string_view kResultsFile = "results.json";
inline constexpr std::string_view kJunitFile = "junit.xml";
inline constexpr std::string_view kReportFile = "report.html";
inline constexpr std::string_view kFailureLogsFile = "failure-logs.tar.gz";
inline constexpr std::string_view kMetricsFile = "metrics.csv";
inline constexpr std::string_view kLiveFile = "live";  // Names the socket of a live run.
inline constexpr std::string_view kLogsFolder = "logs";
inline constexpr std::string_view kTasksFolder = "tasks";
inline constexpr std::string_view kCoverageFolder = "coverage";
inline constexpr std::string_view kLcovFile = "coverage/lcov.info";
inline constexpr std::string_view kCoberturaFile = "coverage/cobertura.xml";
inline constexpr std::string_view kCoverageDataFile = "coverage/coverage.py.db";

// A readable form of the id that is safe as a path, and differs for each id.
fs::path folder_for_id(std::string_view id);

fs::path attempt_folder(const ShardSpec& spec, int number);
// For one that had company, that of the company.
fs::path attempt_folder(const ShardSpec& spec, const Attempt& attempt);

fs::path hook_log(Hook hook, std::string_view node);
// A name with a character that CI services refuse in an artifact becomes plain, like an id's.
std::string uploadable_path(std::string_view path);
// Whether a path that an agent sent stays inside the folder that it is meant for.
bool is_contained(std::string_view path);

}  // namespace coord
