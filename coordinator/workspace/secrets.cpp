#include "coordinator/workspace/secrets.h"

#include <algorithm>

#include "common/base/glob.h"
#include "common/base/overloaded.h"

namespace coord {
namespace {

// Where an encoded NodeText has ${root} or ${out}, which must stay even if "root" is a password.
std::size_t first_folder_code(std::string_view encoded) {
  std::size_t at = encoded.find('$');
  while (at != std::string_view::npos && encoded.substr(at).starts_with("$$"))
    at = encoded.find('$', at + 2);
  return std::min(at, encoded.size());
}

// Hands `visit` each string in `value`, or a larger part if it takes that type. Keys of maps are
// the manifest's own words.
template <class T, class Visit>
void visit_texts(T& value, const Visit& visit) {
  if constexpr (std::is_invocable_v<const Visit&, T&>) {
    visit(value);
  } else if constexpr (std::is_same_v<T, NodeText>) {
    const NodeText given = std::exchange(value, {});
    for (std::string_view rest = given.encoded(); !rest.empty();) {
      const std::size_t code = first_folder_code(rest);
      std::string text = NodeText::from_encoded(std::string(rest.substr(0, code))).resolve({});
      visit(text);
      const std::size_t end = std::min(rest.find('}', code), rest.size() - 1) + 1;
      value += NodeText::literal(text);
      value += NodeText::from_encoded(std::string(rest.substr(code, end - code)));
      rest.remove_prefix(end);
    }
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... members) { (visit_texts(members, visit), ...); }, value.fields());
  } else if constexpr (requires { value.has_value(); }) {
    if (value) visit_texts(*value, visit);
  } else if constexpr (requires { value.second; }) {
    visit_texts(value.second, visit);
  } else if constexpr (requires { value.begin(); }) {
    for (auto& element : value) visit_texts(element, visit);
  }
}

template <class... Values>
void alias_texts(const Secrets& secrets, Values&... values) {
  if (secrets.empty()) return;
  const auto alias = [&](std::string& text) { text = secrets.aliased(text); };
  (visit_texts(values, alias), ...);
}

template <class T>
void restore_texts(const Secrets& secrets, T& value) {
  if (secrets.empty()) return;
  visit_texts(value, [&](std::string& text) {
    if (has_alias(text)) text = secrets.restored(text);
  });
}

template <class T>
void hide_texts(const Secrets& secrets, T& value) {
  const auto mask = [&](std::string& text) { text = secrets.masked(text); };
  const auto hide_in_case = [&](Case& one) {
    std::string id = secrets.aliased(std::exchange(one.id, {}));
    visit_texts(one, mask);
    one.id = std::move(id);
  };
  const auto alias = [&](Findings& findings) { alias_texts(secrets, findings); };
  visit_texts(value, Overloaded{mask, hide_in_case, alias});
}

// What the coordinator itself compares with the nodes and the run's rules, or looks for in files.
auto read_by_coordinator(ShardSpec& spec) {
  return std::tie(spec.suite, spec.needs, spec.demand.needs, spec.demand.on_nodes,
                  spec.demand.on_gpu, spec.coverage, spec.metrics, spec.matrix, spec.logs.show,
                  spec.logs.drop, spec.logs.grep);
}

// The pattern as `spec` has it, since it is compared with that.
std::string own_pattern(const Secrets& secrets, const ShardSpec& spec, const std::string& matched) {
  for (const Strings* kind :
       {&spec.expect.required, &spec.expect.forbidden, &spec.retry.only_if, &spec.retry.unless}) {
    for (const std::string& pattern : *kind) {
      if (secrets.restored(pattern) == matched) return pattern;
    }
  }
  return secrets.masked(matched);
}

Environment secret_variables(const NodeRules& rules, Environment all) {
  std::erase_if(all,
                [&](const auto& variable) { return !contains(rules.secrets, variable.first); });
  return all;
}

}  // namespace

Result<Environment> passed_variables(const NodeRules& rules, const Environment& own) {
  Environment passed;
  for (const auto& variable : own) {
    const auto names_it = [&](const std::string& glob) { return id_matches(glob, variable.first); };
    if (std::any_of(rules.pass_env.begin(), rules.pass_env.end(), names_it))
      passed.insert(variable);
  }
  for (const std::string& name : rules.secrets) {
    const auto found = own.find(name);
    if (found == own.end() || found->second.empty()) {
      return fail(
          "the secret {} is {}\n  hint: export it where coord runs; `pass_env` takes variables "
          "that may be missing",
          name, found == own.end() ? "not set" : "empty");
    }
    if (trim(found->second).size() < kShortestSecret) {
      return fail(
          "the secret {} has under {} characters, too few to mask\n  hint: move it to `pass_env`",
          name, kShortestSecret);
    }
    passed.insert(*found);
  }
  return passed;
}

Secrets::Secrets(const NodeRules& rules, const Environment& passed)
    : SecretValues(secret_variables(rules, passed)) {}

Secrets Secrets::at_hand(const NodeRules& rules) { return {rules, current_environment()}; }

void Secrets::hide_in(Message& message, const State& state) const {
  if (empty()) return;
  if (auto* report = std::get_if<Report>(&message)) {
    // The core passes over any other.
    if (const Attempt* attempt = state.running_attempt(report->attempt))
      hide_in(report->report, state.spec_of(attempt->turn));
  } else if (auto* failing = std::get_if<Failing>(&message)) {
    hide_texts(*this, *failing);
  } else if (auto* status = std::get_if<Status>(&message)) {
    hide_texts(*this, *status);
  } else if (auto* waiting = std::get_if<Waiting>(&message)) {
    hide_texts(*this, *waiting);
  } else if (auto* done = std::get_if<TornDown>(&message)) {
    hide_texts(*this, *done);
  }
}

void Secrets::hide_in(NodeReport& report, const ShardSpec& spec) const {
  std::string& listing = report.findings.listing;
  const auto is_listed = [&](const std::string& form) { return contains(listing, form); };
  if (spec.role == Role::Discovery && std::any_of(forms().begin(), forms().end(), is_listed)) {
    listing.clear();
    report.fault =
        "`list` printed a secret, which would show in the results; let the tests read it from "
        "their environment";
  }
  // A number can have no alias, and no mask either.
  for (const auto& [name, reading] : report.metrics) {
    if (!report.late_fault.empty() || masked(reading.text) == reading.text) continue;
    report.late_fault = fmt::format(
        "a secret is part of the metric {}, and would show in the results; check what the metric "
        "reads, or move a variable that is no secret to `pass_env`",
        quote(name));
  }
  const Strings matched = std::exchange(report.matched, {});
  Strings overdue = std::exchange(report.overdue_cases, {});
  alias_texts(*this, overdue);
  hide_texts(*this, report);
  report.overdue_cases = std::move(overdue);
  for (const std::string& one : matched) report.matched.push_back(own_pattern(*this, spec, one));
}

void Secrets::hide_in(Batch& batch) const {
  if (empty()) return;
  for (ShardSpec& spec : batch.shards) hide_in(spec);
  for (Problem& problem : batch.problems) hide_in(problem);
}

void Secrets::hide_in(ShardSpec& spec) const {
  std::vector<ShardSpec> apart = std::exchange(spec.apart, {});
  for (ShardSpec& part : apart) hide_in(part);
  ShardSpec given = spec;
  alias_texts(*this, spec);
  spec.apart = std::move(apart);
  read_by_coordinator(spec) = read_by_coordinator(given);
  for (auto& [name, metric] : spec.metrics) metric.regex = aliased(metric.regex);
  // Series and sweeps are found by the start of an id, which has the suite, its values and nodes.
  const std::string head = given.id.substr(0, given.id.size() - given.item.size());
  const auto with_own_head = [&](const std::string& id) {
    return id.starts_with(head) ? head + aliased(id.substr(head.size())) : aliased(id);
  };
  spec.id = with_own_head(given.id);
  std::transform(given.waits_for.begin(), given.waits_for.end(), spec.waits_for.begin(),
                 with_own_head);
  std::transform(given.depends_on.begin(), given.depends_on.end(), spec.depends_on.begin(),
                 with_own_head);
}

void Secrets::hide_in(Problem& problem) const { problem.text = masked(problem.text); }

void Secrets::hide_in(Baseline& baseline) const {
  for (auto& [id, values] : std::exchange(baseline, {})) {
    const std::size_t suite_end = std::min(id.find_first_of("[/"), id.size());
    const bool has_values = id[suite_end] == '[';
    const std::size_t item = std::min(id.find(has_values ? "]/" : "/", suite_end), id.size());
    // An id that was saved with its alias is the newer one.
    const std::string name = id.substr(0, item) + aliased(id.substr(item));
    if (name == id || !baseline.contains(name)) baseline[name] = std::move(values);
  }
}

void Secrets::hide_in(RunStarted& run) const {
  NodeRules& nodes = run.rules.nodes;
  alias_texts(*this, nodes.setup, nodes.teardown, nodes.ship, nodes.programs, nodes.builds,
              nodes.items, nodes.python_tests, run.request.only, run.request.failed,
              run.request.changed, run.request.cases, run.request.args, run.rules.known_failures);
}

void Secrets::restore_in(Message& message) const {
  if (auto* assign = std::get_if<Assign>(&message)) restore_texts(*this, *assign);
}

void Secrets::restore_in(ShardSpec& spec) const { restore_texts(*this, spec); }

void Secrets::restore_in(Findings& findings) const { restore_texts(*this, findings); }

void Secrets::restore_in(RunStarted& run) const { restore_texts(*this, run); }

}  // namespace coord
