// CTest's tests, run as ctest would run them. ctest itself only lists them.
#include <unistd.h>

#include <algorithm>

#include "agent/frameworks/ctest_settings.h"
#include "agent/frameworks/ctest_shares.h"
#include "agent/frameworks/ctest_summaries.h"
#include "agent/frameworks/runner.h"
#include "agent/process/pattern_scanner.h"
#include "common/os/find.h"

namespace coord {
namespace {

constexpr std::size_t kMaxTestListBytes = 256 << 20;

std::string moved_detail(const std::string& detail, const std::string& from,
                         const std::string& to) {
  if (from == to) return detail;
  auto test = CtestTest::from_detail(detail);
  if (!test) return detail;
  test->move_root(from, to);
  return test->to_detail();
}

// Where the program stands in a command like `mpiexec -n 4 --oversubscribe /path/to/program`. There
// is none for any other command, or where a path may be the value of a flag.
std::optional<std::size_t> place_of_mpi_program(const Strings& argv) {
  const std::string launcher = fs::path(argv.front()).filename();
  if (!launcher.starts_with("mpiexec") && !launcher.starts_with("mpirun")) return std::nullopt;
  for (std::size_t place = 1; place < argv.size(); ++place) {
    const std::string& word = argv[place];
    if (word.ends_with("-bind-to") || word.ends_with("-map-by")) ++place;
    if (word.starts_with('-') || parse_number<int>(word)) continue;
    const std::string& before = argv[place - 1];
    const bool may_be_value = before.starts_with('-') && !before.ends_with("-oversubscribe") &&
                              !before.ends_with("-allow-run-as-root");
    if (word.starts_with('/') && !may_be_value && is_file(word) && access(word.c_str(), X_OK) == 0)
      return place;
    break;
  }
  return std::nullopt;
}

// CMake's expressions match bytes, while RE2's match characters and stop at a byte that is none.
std::string bytes_as_characters(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte < 0x80) {
      text += static_cast<char>(byte);
    } else {
      text += utf8_of(byte);
    }
  }
  return text;
}

// Output as ctest's expressions see it: every line, the last one too, ends in a bare newline.
class CtestLines {
 public:
  std::string feed(std::string_view bytes) {
    std::string text;
    for (const char c : bytes) {
      const bool ends_line = c == '\n' || c == '\0';
      if (last_ == '\r' && !ends_line) text += '\r';
      last_ = ends_line ? '\n' : c;
      if (c != '\r') text += last_;
    }
    return text;
  }
  [[nodiscard]] std::string_view finish() const { return last_ == '\n' ? "" : "\n"; }

 private:
  char last_ = '\n';
};

class CtestRunner final : public Runner {
 public:
  CtestRunner(const AttemptContext& context, const std::string& prefix)
      : context_(context), running_folder_(prefix + "running") {}

  Result<Launch> prepare(Launch base) override {
    auto test = CtestTest::from_detail(context_.spec().detail);
    COORD_TRY(test);
    test_ = std::move(*test);
    test_.move_root(context_.origin_root, context_.folders.root);
    auto prepared = context_.launch_of_test(std::move(base));
    COORD_TRY(prepared);
    Launch launch = std::move(*prepared);
    for (const std::string& file : test_.required_files) {
      if (!path_exists(fs::path(launch.cwd) / file))
        return fail("its required file {} is missing", quote(file));
    }
    // Should it be a GoogleTest binary, this catches an exit(0) in a case, which ctest passes.
    COORD_TRY(make_folders(running_folder_));
    launch.env["TEST_PREMATURE_EXIT_FILE"] = running_folder_ / "process";
    // Each rank needs a file of its own, or the first to finish would remove it for all.
    if (const auto place = place_of_mpi_program(launch.argv)) {
      launch.argv.insert(
          launch.argv.begin() + static_cast<std::ptrdiff_t>(*place),
          {"/bin/sh", "-c",
           R"(TEST_PREMATURE_EXIT_FILE=${TEST_PREMATURE_EXIT_FILE:+$TEST_PREMATURE_EXIT_FILE-$$} exec "$0" "$@")"});
    }

    Strings patterns;
    for (Strings* kind : {&test_.pass_patterns, &test_.fail_patterns, &test_.skip_patterns}) {
      for (std::string& pattern : *kind) {
        pattern = bytes_as_characters(pattern);
        COORD_TRY(Pattern::compile(patterns.emplace_back(pattern)));
      }
    }
    scanner_ = PatternScanner(patterns);
    return launch;
  }

  void on_output(std::string_view bytes) override {
    summaries_.feed(bytes);
    scanner_.feed(bytes_as_characters(lines_.feed(bytes)));
  }

  Account conclude(const ProcessEnd& end) override {
    if (end.cut != ProcessEnd::Cut::No || end.exit.signal != 0) return account_of_exit(end);
    scanner_.feed(lines_.finish());
    summaries_.finish();
    const Strings matched = scanner_.finish();
    const auto any_of = [&](const Strings& patterns) {
      return std::find_first_of(patterns.begin(), patterns.end(), matched.begin(), matched.end()) !=
             patterns.end();
    };
    if (!test_.will_fail && summaries_.suite_set_up_failed())
      return {Outcome::Failed, "its SetUpTestSuite or TearDownTestSuite failed"};
    if (any_of(test_.skip_patterns))
      return {Outcome::Skipped, "its output matches SKIP_REGULAR_EXPRESSION"};
    if (test_.skip_code == end.exit.code)
      return {Outcome::Skipped, end.exit.describe() + ", its SKIP_RETURN_CODE"};
    std::string failure;
    if (any_of(test_.fail_patterns)) {
      failure = "its output matches FAIL_REGULAR_EXPRESSION";
    } else if (!test_.pass_patterns.empty()) {
      if (!any_of(test_.pass_patterns))
        failure = "its output doesn't match PASS_REGULAR_EXPRESSION";
    } else if (end.exit.code != 0) {
      failure = end.exit.describe();
    } else if (!test_.will_fail && !files_under(running_folder_).empty()) {
      failure = "exited with code 0 before GoogleTest had finished";
    } else if (auto idle = summaries_.without_cases(test_.command); idle && !test_.will_fail) {
      return std::move(*idle);
    }
    if (test_.will_fail)
      return failure.empty() ? Account{Outcome::Failed, "it succeeded, but has WILL_FAIL"}
                             : Account{Outcome::Passed};
    return {failure.empty() ? Outcome::Passed : Outcome::Failed, failure};
  }

 private:
  const AttemptContext& context_;
  fs::path running_folder_;  // It has a file for each GoogleTest process that has not finished.
  CtestTest test_;
  CtestLines lines_;
  CtestSummaries summaries_;
  PatternScanner scanner_{{}};
};

class CtestDiscovery final : public Runner {
 public:
  CtestDiscovery(const AttemptContext& context, const std::string& prefix)
      : context_(context), listing_file_(prefix + "tests.json"), stand_in_(prefix + "ctest") {}

  Result<Launch> prepare(Launch launch) override {
    if (context_.spec().targets.size() != 1) return fail("`ctest` takes one build folder");
    const fs::path folder = context_.in_root(context_.spec().targets.front());
    if (!is_folder(folder)) {
      findings_.missing = context_.spec().targets;
      launch.argv = {"true"};
      return launch;
    }
    const auto place = prepare_ctest_listing(folder, stand_in_);
    COORD_TRY(place);
    launch.cwd = *place;
    launch.capture = listing_file_;
    launch.argv = context_.resolve(context_.spec().args);
    if (const std::string spec = *place == folder ? "" : ctest_resource_spec(folder, launch.argv);
        !spec.empty())
      launch.argv.insert(launch.argv.end(), {"--resource-spec-file", folder / spec});
    launch.argv.insert(launch.argv.begin(), {"ctest", "--show-only=json-v1"});
    return launch;
  }

  Account conclude(const ProcessEnd& end) override {
    Account account = account_of_exit(end);
    const fs::path folder = context_.in_root(context_.spec().targets.front());
    const Strings args = context_.resolve(context_.spec().args);
    if (account.outcome == Outcome::Failed) {
      if (const std::string spec = ctest_resource_spec(folder, args); !spec.empty()) {
        account.reason += fmt::format(
            "; ctest gives no reason for a missing or invalid resource spec file, so check {}",
            one_line((folder / spec).native()));
      }
    }
    if (account.outcome != Outcome::Passed || !findings_.missing.empty()) return account;
    auto items = read_file(listing_file_, kMaxTestListBytes).and_then([&](std::string_view json) {
      return read_ctest_listing(json, read_ctest_settings(folder, stand_in_, args));
    });
    if (!items) return {Outcome::Failed, items.error().message};
    const auto shared = set_ctest_shares(*items, folder, args).and_then([&] {
      return set_ctest_resources(*items, folder, args);
    });
    if (!shared) return {Outcome::Failed, shared.error().message};
    findings_.items = std::move(*items);
    // Another node may run them, in another copy of the workspace.
    for (FoundItem& item : findings_.items)
      item.detail = moved_detail(item.detail, context_.folders.root, context_.origin_root);
    if (findings_.items.empty()) findings_.barren = context_.spec().targets;
    return account;
  }

  Findings findings() override { return std::move(findings_); }

 private:
  const AttemptContext& context_;
  std::string listing_file_;
  fs::path stand_in_;
  Findings findings_;
};

}  // namespace

std::unique_ptr<Runner> ctest_runner(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<CtestRunner>(context, prefix);
}

std::unique_ptr<Runner> ctest_discovery(const AttemptContext& context, const std::string& prefix) {
  return std::make_unique<CtestDiscovery>(context, prefix);
}

}  // namespace coord
