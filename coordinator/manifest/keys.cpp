#include "coordinator/manifest/keys.h"

#include <algorithm>
#include <array>
#include <limits>

#include "common/base/size.h"
#include "common/launch/gpu_vendors.h"
#include "coordinator/manifest/gpu_keys.h"
#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

constexpr int kMaxRetries = 100;
constexpr std::size_t kMaxPorts = 256;

std::vector<Placed> placed_list(Reader& in, const Value& value, Reader::ReadText read) {
  std::vector<Placed> list;
  for (const Value* element : elements_of(value)) {
    if (auto text = (in.*read)(*element)) list.push_back({std::move(*text), element->at});
  }
  return list;
}

void read_targets(Reader& in, const Value& value, Draft& draft) {
  draft.targets = placed_list(in, value, &Reader::glob);
  if (elements_of(value).empty()) {
    in.refuse(value, fmt::format("{} lists no path", quote(in.key())), "name at least one");
  }
}

void read_pytest_targets(Reader& in, const Value& value, Draft& draft) {
  if (elements_of(value).empty()) return read_targets(in, value, draft);
  for (const Value* element : elements_of(value)) {
    auto text = in.word(*element);
    // Only the file is a glob.
    if (text && start_of_case(*text) == text->size()) text = in.glob(*element);
    if (!text) continue;
    draft.targets.push_back({text->substr(0, start_of_case(*text)), element->at});
    draft.written_targets.push_back({std::move(*text), element->at});
  }
}

Command required_command(Reader& in, const Value& value) {
  std::optional<Command> command = in.command(value);
  if (command && command->empty()) {
    in.refuse(value, fmt::format("{} holds no command", quote(in.key())),
              "write one; to leave a suite out, use \"skip\"");
  }
  return std::move(command).value_or(Command());
}

// Refuses those that are absolute or hold "..", in any choice of their braces.
Strings inner_globs(Reader& in, const Value& value, std::string_view folder, const char* hint) {
  const auto leaves = [](const Strings& names) {
    return contains(names, "..") || contains(names, "/");
  };
  Strings globs;
  for (const Value* element : elements_of(value)) {
    auto source = in.glob(*element);
    if (!source) continue;
    const auto glob = PathGlob::compile(*source);
    if (glob && std::any_of(glob->alternatives().begin(), glob->alternatives().end(), leaves))
      in.refuse(*element, fmt::format("{} leaves {}", quote(*source), folder), hint);
    globs.push_back(std::move(*source));
  }
  return globs;
}

// coord copies and deletes what these match, so they must stay in their folder.
Strings log_globs(Reader& in, const Value& value) {
  return inner_globs(in, value, fmt::format("the folder of {}", in.key()),
                     "write a relative glob without \"..\"; \"after\" can copy other files to "
                     "$COORD_OUT");
}

void read_if_changed(Reader& in, const Value& value, Draft& draft) {
  draft.if_changed = inner_globs(in, value, "the root, where no change is seen",
                                 "write it without \"..\", from a \"root\" that holds it");
  if (in.met_pending()) draft.if_changed.clear();  // Only each item can tell.
}

void read_ports(Reader& in, const Value& value, Draft& draft) {
  if (value.elements.size() > kMaxPorts) {
    in.refuse(value, fmt::format("a shard may have at most {} ports", kMaxPorts));
    return;
  }
  for (const Value* element : elements_of(value)) {
    auto name = in.word(*element);
    if (name && check_variable_name(in, *element, *name) && !contains(draft.spec.ports, *name)) {
      draft.spec.ports.push_back(std::move(*name));
    }
  }
}

void read_skip(Reader& in, const Value& value, Draft& draft) {
  const auto reason = in.text(value);
  if (!reason) return;
  if (const auto flag = parse_flag(*reason)) {
    draft.spec.skip = *flag ? "the manifest says skip" : "";
  } else {
    draft.spec.skip = trim(*reason);
  }
}

std::optional<Duration> time_limit(Reader& in, const Value& value, std::string_view named) {
  if (in.text(value).value_or("none") == "none") return std::nullopt;
  const std::optional<Duration> limit = in.duration(value);
  if (limit == Duration::zero()) {
    in.refuse(value, fmt::format("{} of 0 would stop every test at once", named),
              "for no limit, write none");
  }
  return limit;
}

void read_max_size(Reader& in, const Value& value, Draft& draft) {
  const auto text = in.text(value);
  if (!text) return;
  if (const auto bytes = parse_size(*text)) {
    draft.spec.logs.max_bytes = static_cast<std::uint64_t>(*bytes);
  } else {
    in.refuse_text(value, *text, "it takes a size with a unit, like 500KiB, 200MB or 2GiB");
  }
}

void read_retry(Reader& in, const Value& value, Draft& draft) {
  draft.spec.retry.count = 1;
  read_record(in, value, draft);
}

void read_one_target(Reader& in, const Value& value, Draft& draft) {
  if (auto target = in.word(value)) draft.targets = {{*target, value.at}};
}

// The keys that choose a kind of suite by naming its targets.
std::vector<Key> target_keys() {
  std::vector<Key> keys;
  for (const KindRow& row : kKindRows) {
    if (row.description.empty()) continue;
    keys.push_back({name_of(row.kind), row.has_one_target ? Shape::Text : Shape::Texts,
                    Level::Entry, Kinds(row.kind), row.description,
                    row.has_one_target         ? read_one_target
                    : row.kind == Kind::Pytest ? read_pytest_targets
                                               : read_targets});
  }
  return keys;
}

// clang-format off
constexpr auto kKeys = std::to_array<Key>({
  {"list", Shape::Command, Level::Entry, Kinds(Kind::List),
   "A command that prints a JSON line for each shard.",
   APPLY { draft.list = required_command(in, value); }},
  {"run", Shape::Command, Level::Shard, kWithCommand, "The command of a shard.",
   APPLY { draft.spec.run = required_command(in, value); }},
  {"python", Shape::Text, Level::Shard, kMayRunPython,
   "The interpreter for pytest and for Python coverage.",
   APPLY { set(draft.spec.python, in.word(value)); }},
  {"args", Shape::Texts, Level::Shard, kWithArgs, "The framework's arguments.",
   APPLY { draft.spec.args = in.arguments(value); }},
  {"exclude", Shape::Texts, Level::Entry, kWithItems, "Globs of items to leave out.",
   APPLY { draft.exclude = in.list(value, &Reader::glob); }},
  {"matrix", Shape::Matrix, Level::Suite, kAllKinds,
   "Lists of values; the suite runs for each combination."},
  {"each", Shape::Text, Level::Entry, kAllKinds,
   "Runs the suite once on every node, gpu or pair of nodes.",
   APPLY { read_enum(in, value, draft.each); }},
  {"overrides", Shape::Overrides, Level::Suite, kAllKinds,
   "Rules that set other values for the shards or cases that their `match` picks."},

  {"cwd", Shape::Text, Level::Shard, kAllKinds, "The folder to run in.",
   APPLY { set(draft.spec.cwd, in.node_text(value)); }},
  {"env", Shape::Variables, Level::Shard, kAllKinds, "Environment variables.",
   APPLY { if (auto text = in.node_text(value)) draft.spec.env.emplace(in.key(), std::move(*text)); }},
  {"ports", Shape::Texts, Level::Shard, kAllKinds,
   "Names of environment variables that each get a free port.",
   read_ports},
  {"before", Shape::Command, Level::Shard, kAllKinds, "A command to run before each attempt.",
   APPLY { set(draft.spec.before, in.command(value)); }},
  {"after", Shape::Command, Level::Shard, kAllKinds, "A command to run after each attempt.",
   APPLY { set(draft.spec.after, in.command(value)); }},
  {"timeout", Shape::Duration, Level::Shard, kAllKinds, "The longest that an attempt may take.",
   APPLY {
     set(draft.spec.timeout, in.duration(value));
     if (draft.spec.timeout == Duration::zero()) {
       in.refuse(value, "a \"timeout\" of 0 would stop every test at once", "for no real limit, write 24h");
     }
   }},
  {"idle_timeout", Shape::Duration, Level::Shard, kAllKinds,
   "The longest that an attempt may go without output.",
   APPLY { draft.spec.idle_timeout = time_limit(in, value, "an \"idle_timeout\""); }},
  {"case_timeout", Shape::Duration, Level::Shard, kWithCases,
   "The longest that one case may take; the rest go on in a new process.",
   APPLY { draft.spec.case_timeout = time_limit(in, value, "a \"case_timeout\""); }},

  {"gpus", Shape::Text, Level::Shard, kAllKinds,
   "GPUs on each node: a number, a share like 0.25, or all.",
   read_gpus},
  {"gpu_memory", Shape::Text, Level::Shard, kAllKinds,
   "The memory that a shard needs on each GPU, so that other shards can use the rest: a size, auto or none.",
   read_gpu_memory},
  {"gpu_ids", Shape::Text, Level::Shard, kAllKinds,
   "How a test is told its GPUs: by index or by uuid.",
   APPLY { draft.spec.gpus_by_uuid = in.choice(value, {"index", "uuid"}) == 1; }},
  {"nodes", Shape::Integer, Level::Shard, kAllKinds,
   "The number of nodes. More than one needs a `launcher`.",
   APPLY { draft.nodes = in.integer(value, 1, kMaxCount); }},
  {"cpus", Shape::Integer, Level::Shard, kAllKinds, "CPU slots on each node.",
   APPLY { draft.cpus = in.integer(value, 0, kMaxCount); }},
  {"exclusive", Shape::Flag, Level::Shard, kAllKinds, "Nothing else runs on the shard's nodes.",
   APPLY { set(draft.spec.demand.exclusive, in.flag(value)); }},
  {"locks", Shape::Texts, Level::Shard, kAllKinds,
   "Names of locks. Shards that share a lock never run at the same time.",
   APPLY { draft.spec.demand.locks = in.list(value, &Reader::word); }},
  {"node_locks", Shape::Texts, Level::Shard, kAllKinds,
   "Like `locks`, but each node has its own.",
   APPLY { draft.spec.demand.node_locks = in.list(value, &Reader::word); }},
  {"requires", Shape::Group, Level::Shard, kAllKinds,
   "Conditions that a shard's GPUs and nodes must meet."},
  {"requires.model", Shape::Text, Level::Shard, kAllKinds, "A glob on the GPUs' model.",
   APPLY { set(draft.spec.demand.needs.model, in.word(value)); }},
  {"requires.memory", Shape::Text, Level::Shard, kAllKinds, "The least memory of each GPU.",
   read_memory},
  {"requires.capability", Shape::Text, Level::Shard, kAllKinds, "The least compute capability.",
   read_capability},
  {"requires.vendor", Shape::Text, Level::Shard, kAllKinds, "The GPUs' vendor: nvidia or amd.",
   read_vendor},
  {"requires.labels", Shape::Texts, Level::Shard, kAllKinds, "Labels that each node must have.",
   APPLY { draft.spec.demand.needs.labels = in.list(value, &Reader::word); }},
  {"requires.real_gpu", Shape::Flag, Level::Shard, kAllKinds, "Skips the shard on simulated GPUs.",
   APPLY { set(draft.spec.demand.needs.real_gpu, in.flag(value)); }},

  {"retry", Shape::Record, Level::Shard, kAllKinds, "Runs a failed shard again.", read_retry},
  {"retry.count", Shape::Integer, Level::Shard, kAllKinds, "How many times a failure is retried.",
   APPLY { set(draft.spec.retry.count, in.integer(value, 0, kMaxRetries)); }},
  {"retry.scope", Shape::Text, Level::Shard, kAllKinds,
   "What runs again: shard for all of it, or case for only the failed cases.",
   APPLY { read_enum(in, value, draft.spec.retry.scope); }},
  {"retry.delay", Shape::Duration, Level::Shard, kAllKinds, "The wait before each retry.",
   APPLY { set(draft.spec.retry.delay, in.duration(value)); }},
  {"retry.if", Shape::Texts, Level::Shard, kAllKinds,
   "Retries only if the output matches one of these patterns.",
   APPLY { draft.spec.retry.only_if = in.list(value, &Reader::pattern); }},
  {"retry.unless", Shape::Texts, Level::Shard, kAllKinds,
   "Doesn't retry if the output matches one of these patterns.",
   APPLY { draft.spec.retry.unless = in.list(value, &Reader::pattern); }},

  {"expect", Shape::Group, Level::Shard, kAllKinds, "What a pass needs besides exit code 0."},
  {"expect.output", Shape::Texts, Level::Shard, kAllKinds,
   "Patterns that must all appear in the output.",
   APPLY { draft.spec.expect.required = in.list(value, &Reader::pattern); }},
  {"expect.not_output", Shape::Texts, Level::Shard, kAllKinds,
   "Patterns that must not appear in the output.",
   APPLY { draft.spec.expect.forbidden = in.list(value, &Reader::pattern); }},
  {"expect.min_passed", Shape::Integer, Level::Suite, kAllKinds,
   "The fewest cases of the suite that must pass.",
   APPLY { set(draft.rules.min_passed, in.integer(value, 0, std::numeric_limits<int>::max())); }},
  {"expect.allow_empty", Shape::Flag, Level::Suite, kAllKinds, "The suite may have no cases, or only skipped ones.",
   APPLY { set(draft.rules.allow_empty, in.flag(value)); }},

  {"sanitizers", Shape::Text, Level::Shard, kAllKinds,
   "What a sanitizer's report in a passing test does: warn, fail or ignore.",
   APPLY { read_enum(in, value, draft.spec.sanitizers); }},
  {"logs", Shape::Group, Level::Shard, kAllKinds, "Which log files are kept and shown."},
  {"logs.collect", Shape::Texts, Level::Shard, kAllKinds,
   "Globs of files in `cwd`. Those that an attempt changed are copied to its output folder.",
   APPLY { draft.spec.logs.collect = log_globs(in, value); }},
  {"logs.show", Shape::Texts, Level::Shard, kAllKinds,
   "Globs of files in the output folder. Their last lines are printed after a failure.",
   APPLY { draft.spec.logs.show = log_globs(in, value); }},
  {"logs.drop", Shape::Texts, Level::Shard, kAllKinds,
   "Globs of files to delete from the output folder.",
   APPLY { draft.spec.logs.drop = log_globs(in, value); }},
  {"logs.grep", Shape::Text, Level::Shard, kAllKinds,
   "A pattern. The lines that match it are printed after a failure.",
   APPLY { set(draft.spec.logs.grep, in.pattern(value)); }},
  {"logs.max_size", Shape::Text, Level::Shard, kAllKinds,
   "The most that the artifacts of one attempt may take.", read_max_size},
  {"logs.keep", Shape::Text, Level::Shard, kAllKinds, "When files are kept: failed or always.",
   APPLY { draft.spec.logs.keep_always = in.choice(value, {"failed", "always"}) == 1; }},

  {"tags", Shape::Texts, Level::Shard, kAllKinds, "Labels for --tag and --skip-tag.",
   APPLY {
     draft.spec.tags = in.list(value, &Reader::word);
     draft.tags_need_item = in.met_pending();
   }},
  {"needs", Shape::Texts, Level::Suite, kAllKinds, "Suites that must pass first.",
   APPLY { draft.needs = placed_list(in, value, &Reader::word); }},
  {"optional", Shape::Flag, Level::Suite, kAllKinds,
   "The suite runs only when --suite or --tag names it, or another suite needs it.",
   APPLY { set(draft.is_optional, in.flag(value)); }},
  {"if_changed", Shape::Texts, Level::Shard, kAllKinds,
   "With --changed-since, a shard runs only if one of these globs matches a changed file. !GLOB leaves files out.",
   read_if_changed},
  {"skip", Shape::Text, Level::Shard, kAllKinds,
   "Skips the shard. The value is the reason, or true.", read_skip},
  {"soft_fail", Shape::Flag, Level::Shard, kAllKinds, "A failure doesn't fail the run.",
   APPLY { set(draft.spec.soft_fail, in.flag(value)); }},
});
// clang-format on

bool is_set_by_coord(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"COORD_GPU_UUIDS", "COORD_NODE", "COORD_SHARD", "COORD_ATTEMPT", "COORD_OUT", "TMPDIR"});
  return name.starts_with("COORD_VALUE_") ||
         std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

}  // namespace

std::size_t start_of_case(std::string_view target) {
  constexpr std::string_view kEndOfFile = ".py";
  const std::size_t end = target.find(".py::");
  return end == std::string_view::npos ? target.size() : end + kEndOfFile.size();
}

void read_record(Reader& in, const Value& value, Draft& draft) {
  const Names& names = key_names(in.key());
  const auto part = [&](std::string_view name) -> const Key& {
    return *find_key(fmt::format("{}.{}", in.key(), name));
  };
  if (!value.is(Value::Type::Map)) {
    part(names.front()).apply(in, value, draft);
    return;
  }
  for (const Member& member : in.members(value, names)) {
    const Key& key = part(member.key->text);
    Reader inner = in.for_key(key.name);
    key.apply(inner, *member.value, draft);
  }
}

std::span<const Key> suite_keys() {
  static const std::vector<Key> all = [] {
    std::vector<Key> keys = target_keys();
    keys.insert(keys.end(), kKeys.begin(), kKeys.end());
    for (const auto rows :
         {launch_keys(), service_keys(), metric_keys(), coverage_keys(), schedule_keys()})
      keys.insert(keys.end(), rows.begin(), rows.end());
    return keys;
  }();
  return all;
}

const Key* find_key(std::string_view name) {
  const std::span<const Key> keys = suite_keys();
  const auto key =
      std::find_if(keys.begin(), keys.end(), [&](const Key& each) { return each.name == name; });
  return key == keys.end() ? nullptr : &*key;
}

const Names& key_names(std::string_view parent) {
  static const auto names_by_parent = [] {
    std::map<std::string_view, Names> names;
    for (const Key& key : suite_keys()) {
      const std::size_t dot = key.name.find('.');
      const bool is_part = dot != std::string_view::npos;
      names[key.name.substr(0, is_part ? dot : 0)].push_back(
          key.name.substr(is_part ? dot + 1 : 0));
    }
    return names;
  }();
  return names_by_parent.at(parent);
}

bool check_variable_name(Reader& in, const Value& where, const std::string& name) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
  const auto is_letter_or_digit = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || !is_letter(name.front()) ||
      !std::all_of(name.begin(), name.end(), is_letter_or_digit)) {
    in.refuse(where, fmt::format("{} can't name a variable", quote(name)),
              in.key() == "ports" ? "list names like SERVER_PORT; coord picks a free port for each"
                                  : "use letters, digits and _, and start with a letter or _");
  } else if (name == kNvidia.visible_variable) {
    in.refuse(where, fmt::format("coord sets {} to the GPUs that it gives a shard", name),
              "say how many it needs with \"gpus\"; gpus: 0 hides them all");
  } else if (is_set_by_coord(name)) {
    in.refuse(where, fmt::format("coord sets {} for each attempt", name),
              "remove it, or export it in the command");
  } else {
    return true;
  }
  return false;
}

}  // namespace coord::manifest
