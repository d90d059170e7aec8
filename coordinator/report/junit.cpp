#include "coordinator/report/formats.h"

#include <algorithm>
#include <pugixml.hpp>
#include <unordered_map>
#include <unordered_set>

#include "common/os/buffered_file.h"
#include "coordinator/report/evidence.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kSystemOutLines = 200;
constexpr std::size_t kSystemOutBytes = 32 << 10;

void set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name).set_value(one_line(value).c_str());
}

void set_time(pugi::xml_node node, Duration time) {
  const auto milliseconds = std::chrono::round<std::chrono::milliseconds>(time).count();
  set(node, "time", fmt::format("{}.{:03}", milliseconds / 1000, milliseconds % 1000));
}

void set_counts(pugi::xml_node node, const CaseCounts& counts) {
  const std::size_t failures = counts[CaseOutcome::Failed];
  const std::size_t errors = counts[CaseOutcome::NotRun];
  const std::size_t skipped = counts[CaseOutcome::Skipped];
  set(node, "tests", std::to_string(counts[CaseOutcome::Passed] + failures + errors + skipped));
  set(node, "failures", std::to_string(failures));
  set(node, "errors", std::to_string(errors));
  set(node, "skipped", std::to_string(skipped));
}

// Jenkins takes what comes before the last dot as the package.
std::string class_name(const ShardSpec& spec) {
  std::string name = one_line(spec.id);
  if (name.ends_with(".py")) name.resize(name.size() - 3);
  std::replace(name.begin(), name.end(), '/', '.');
  return name;
}

// A known failure is skipped here, since any failure would turn Jenkins and GitLab red.
std::vector<Case> junit_cases(const Shard& shard) {
  std::vector<Case> cases = final_cases(shard);
  for (Case& one : cases) {
    if (one.known.empty()) continue;
    one.outcome = CaseOutcome::Skipped;
    one.message = fmt::format("known failure ({}): {}", one.known, one.message);
  }
  return cases;
}

void add_outcome(pugi::xml_node node, const Case& one) {
  if (one.flaky) {
    // Surefire's element. Readers that don't know it see a pass.
    pugi::xml_node flaky = node.append_child("flakyFailure");
    set(flaky, "type", "flaky");
    set(flaky, "message", one.message);
    flaky.append_child("stackTrace")
        .text()
        .set(printable(one.details.empty() ? one.message : one.details).c_str());
  }
  if (one.outcome == CaseOutcome::Passed) return;
  const bool failed = one.outcome == CaseOutcome::Failed;
  pugi::xml_node child = node.append_child(failed                                ? "failure"
                                           : one.outcome == CaseOutcome::Skipped ? "skipped"
                                                                                 : "error");
  set(child, "type", name_of(one.outcome));
  set(child, "message", one.message);
  // GitLab shows the text alone.
  child.text().set(printable(one.details.empty() ? one.message : one.details).c_str());
}

Case led_by(const Strings& findings, Case one) {
  if (findings.empty()) return one;
  one.details = join(findings, "\n") + "\n\n" + (one.details.empty() ? one.message : one.details);
  one.message = fmt::format("{} ({})", findings.front(), one.message);
  return one;
}

class Writer {
 public:
  Writer(const State& state, const fs::path& run_folder)
      : run_folder_(run_folder), simulated_(state.simulates_gpus()) {
    for (const Shard& shard : state.shards) {
      if (is_reported(shard)) ++classes_[class_name(shard.spec)].shards_left;
    }
  }

  void add_shard(pugi::xml_node parent, const Shard& shard, const std::vector<Case>& cases) {
    pugi::xml_node suite = parent.append_child("testsuite");
    set(suite, "name", shard.spec.id);
    CaseCounts counts;
    counts.add(cases);
    set_counts(suite, counts);
    set_time(suite, time_taken(shard));
    pugi::xml_node properties = suite.append_child("properties");
    add_property(properties, "outcome", name_of(outcome_of(shard)));
    add_property(properties, "simulated_gpus", simulated_ ? "true" : "false");
    if (shard.is_soft()) add_property(properties, "soft_fail", "true");

    const Explanations explanations = explain(shard);
    const std::string classname = class_name(shard.spec);
    Class& own_class = classes_.at(classname);
    for (const Case& one : cases) {
      pugi::xml_node node = suite.append_child("testcase");
      set(node, "classname", classname);
      set(node, "name", unique_name(own_class, one.id));
      if (shard.spec.item_is_file) set(node, "file", shard.spec.item);
      set_time(node, one.time);
      const auto found = explanations.find(one.id);
      add_outcome(node, found != explanations.end() ? led_by(found->second.findings, one) : one);
      if (found != explanations.end() && !found->second.output.empty())
        node.append_child("system-out").text().set(found->second.output.c_str());
    }
    if (--own_class.shards_left == 0) classes_.erase(classname);
  }

 private:
  struct Class {
    std::size_t shards_left = 0;
    std::unordered_set<std::string> names;
  };

  static void add_property(pugi::xml_node properties, const char* name, std::string_view value) {
    pugi::xml_node property = properties.append_child("property");
    set(property, "name", name);
    set(property, "value", value);
  }

  // Escapes can make two ids read the same, and GitLab keeps only the first of a name.
  static std::string unique_name(Class& own_class, const std::string& id) {
    std::string name = one_line(id);
    for (int copy = 2; !own_class.names.insert(name).second; ++copy) {
      name = fmt::format("{} ({})", one_line(id), copy);
    }
    return name;
  }

  struct Explanation {
    Strings findings;
    std::string output;
  };

  using Explanations = std::map<std::string, Explanation>;  // By case.

  // An attempt's output goes with its first failed case, and its findings with the one in which it
  // ended.
  [[nodiscard]] Explanations explain(const Shard& shard) const {
    if (is_green(outcome_of(shard))) return {};
    std::map<const Attempt*, Strings> ids;
    for (const FailedCase& failure : failed_cases_of(shard)) {
      // A failure beside those of the cases has no element of its own.
      if (failure.attempt != nullptr && (!failure.is_whole || !ids.contains(failure.attempt)))
        ids[failure.attempt].push_back(failure.result.id);
    }
    Explanations all;
    for (const auto& [attempt, failed] : ids) {
      auto [findings, output] = explain(files_of(run_folder_, shard, *attempt));
      all[failed.front()].output = std::move(output);
      all[failed.back()].findings = std::move(findings);
    }
    return all;
  }

  static Explanation explain(const AttemptFiles& files) {
    const Diagnosis diagnosis = diagnose(files);
    std::string start = shorten(diagnosis.text(), kSystemOutBytes);
    if (const Excerpt first = first_failure(files); !first.text.empty())
      start += fmt::format("{}:\n{}\n", first.title, first.text);
    if (!start.empty()) start += fmt::format("\nend of {}:\n", kOutputLog);
    const auto tail = read_tail(files.folder / kOutputLog, kSystemOutLines, kSystemOutBytes);
    return {diagnosis.findings, printable(start + tail.value_or(""))};
  }

  const fs::path& run_folder_;
  bool simulated_;
  std::unordered_map<std::string, Class> classes_;
};

std::string xml_text(pugi::xml_node node, unsigned int depth) {
  struct Text final : pugi::xml_writer {
    std::string bytes;
    void write(const void* data, std::size_t size) override {
      bytes.append(static_cast<const char*>(data), size);
    }
  } text;
  node.print(text, " ", pugi::format_indent, pugi::encoding_auto, depth);
  return std::move(text.bytes);
}

}  // namespace

// A shard at a time, since a tree of a million cases would take half a gigabyte.
Result<> write_junit(const State& state, const fs::path& run_folder) {
  CaseCounts counts;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    if (is_green(outcome_of(shard))) {
      counts.add(shard);
    } else {
      counts.add(junit_cases(shard));
    }
  }
  pugi::xml_document document;
  pugi::xml_node top = document.append_child("testsuites");
  set(top, "name", state.simulates_gpus() ? "coord (simulated GPUs)" : "coord");
  set_counts(top, counts);
  set_time(top, state.now);
  const std::string empty_top = xml_text(top, 0);

  return BufferedFile::replace(run_folder / kJunitFile, [&](BufferedFile& file) {
    file.append("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    file.append(empty_top.substr(0, empty_top.rfind('"') + 1) + ">\n");
    Writer writer(state, run_folder);
    for (const Shard& shard : state.shards) {
      if (!is_reported(shard)) continue;
      writer.add_shard(top, shard, junit_cases(shard));
      file.append(xml_text(top.first_child(), 1));
      top.remove_children();
    }
    file.append("</testsuites>\n");
  });
}

}  // namespace coord
