#include "coordinator/report/junit.h"

#include <algorithm>
#include <pugixml.hpp>
#include <unordered_set>

#include "coordinator/core/tally.h"
#include "coordinator/core/verdict.h"
#include "coordinator/report/evidence.h"

namespace coord {
namespace {

constexpr std::size_t kSystemOutLines = 200;
constexpr std::size_t kSystemOutBytes = 32 << 10;

void set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name).set_value(one_line(value).c_str());
}

void set_time(pugi::xml_node node, Duration time) {
  set(node, "time", fmt::format("{:.3f}", to_seconds(time)));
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

void add_outcome(pugi::xml_node node, const Case& one) {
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
  Writer(const State& state, const fs::path& run_folder) : state_(state), run_folder_(run_folder) {}

  void add_shard(pugi::xml_node parent, const Shard& shard, const std::vector<Case>& cases) {
    pugi::xml_node suite = parent.append_child("testsuite");
    set(suite, "name", shard.spec.id);
    CaseCounts counts;
    counts.add(cases);
    set_counts(suite, counts);
    set_time(suite, time_taken(shard));
    pugi::xml_node properties = suite.append_child("properties");
    add_property(properties, "outcome", name_of(outcome_of(shard)));
    add_property(properties, "simulated_gpus", state_.simulates_gpus() ? "true" : "false");
    if (shard.spec.soft_fail) add_property(properties, "soft_fail", "true");

    auto [findings, output] = explain(shard);
    // The one in which the attempt ended.
    const auto last_failed = std::find_if(cases.rbegin(), cases.rend(), [](const Case& one) {
      return one.outcome == CaseOutcome::Failed;
    });
    const std::string classname = class_name(shard.spec);
    for (const Case& one : cases) {
      pugi::xml_node node = suite.append_child("testcase");
      set(node, "classname", classname);
      set(node, "name", unique_name(classname, one.id));
      if (shard.spec.item_is_file) set(node, "file", shard.spec.item);
      set_time(node, one.time);
      const bool is_last_failed = last_failed != cases.rend() && &one == &*last_failed;
      add_outcome(node, is_last_failed ? led_by(findings, one) : one);
      if (one.outcome == CaseOutcome::Failed && !output.empty()) {
        node.append_child("system-out").text().set(std::exchange(output, {}).c_str());
      }
    }
  }

 private:
  static void add_property(pugi::xml_node properties, const char* name, std::string_view value) {
    pugi::xml_node property = properties.append_child("property");
    set(property, "name", name);
    set(property, "value", value);
  }

  // Escapes can make two ids read the same, and GitLab keeps only the first of a name.
  std::string unique_name(const std::string& classname, const std::string& id) {
    std::string name = one_line(id);
    for (int copy = 2; !names_.insert(fmt::format("{}\n{}", classname, name)).second; ++copy) {
      name = fmt::format("{} ({})", one_line(id), copy);
    }
    return name;
  }

  struct Explanation {
    Strings findings;
    std::string output;
  };

  [[nodiscard]] Explanation explain(const Shard& shard) const {
    const Attempt* attempt = telling_attempt(shard);
    if (attempt == nullptr) return {};
    const AttemptFiles files = files_of(run_folder_, shard.spec, *attempt);
    const Diagnosis diagnosis = diagnose(files);
    std::string start = shorten(diagnosis.text(), kSystemOutBytes);
    if (const Excerpt first = first_failure(files); !first.text.empty())
      start += fmt::format("{}:\n{}\n", first.title, first.text);
    if (!start.empty()) start += fmt::format("\nend of {}:\n", kOutputLog);
    const auto tail = read_tail(files.folder / kOutputLog, kSystemOutLines, kSystemOutBytes);
    return {diagnosis.findings, printable(start + tail.value_or(""))};
  }

  const State& state_;
  const fs::path& run_folder_;
  std::unordered_set<std::string> names_;
};

}  // namespace

Result<> write_junit(const State& state, const fs::path& run_folder) {
  pugi::xml_document document;
  pugi::xml_node top = document.append_child("testsuites");
  set(top, "name", state.simulates_gpus() ? "coord (simulated GPUs)" : "coord");
  Writer writer(state, run_folder);
  CaseCounts counts;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    const std::vector<Case> cases = final_cases(shard);
    counts.add(cases);
    writer.add_shard(top, shard, cases);
  }
  set_counts(top, counts);
  set_time(top, state.now);

  struct Text final : pugi::xml_writer {
    std::string bytes = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
    void write(const void* data, std::size_t size) override {
      bytes.append(static_cast<const char*>(data), size);
    }
  } text;
  document.save(text, " ", pugi::format_indent | pugi::format_no_declaration);
  return replace_file(run_folder / kJunitFile, text.bytes);
}

}  // namespace coord
