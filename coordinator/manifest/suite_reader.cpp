#include "coordinator/manifest/suite_reader.h"

#include <algorithm>
#include <array>

#include "coordinator/manifest/shard_maker.h"

namespace coord::manifest {
namespace {

bool is_suite_name(std::string_view name) {
  return !name.empty() && name == trim(name) && name != "." && name != ".." &&
         name.find_first_of("/[]*?") == std::string_view::npos && one_line(name) == name;
}

// The first layer that says anything about the kind decides. A suite's own `run` can go with the
// `files` or `list` of the defaults, but turns their frameworks off.
std::optional<Kind> find_kind(const std::vector<BoundLayer>& layers) {
  bool has_command = false;
  for (const BoundLayer& bound : layers) {
    for (const KindRow& row : kKindRows) {
      if (!kWithItems.has(row.kind) || (has_command && !kWithCommand.has(row.kind))) continue;
      if (bound.layer->find(name_of(row.kind)) != nullptr) return row.kind;
    }
    has_command = has_command || bound.layer->find("run") != nullptr;
  }
  return has_command ? std::optional(Kind::Run) : std::nullopt;
}

// Whether any shard of the suite can get a value for `key`.
bool may_have(const Suite& suite, const Winners& winners, std::string_view key) {
  return winners.find(key) != nullptr || suite.is_overridden(key) || suite.kind == Kind::List;
}

class SuiteReader {
 public:
  SuiteReader(Suites& suites, Context& context) : suites_(suites), context_(context) {}

  void read(const Documents& documents) {
    for (const Document& document : documents.list) {
      std::vector<BoundLayer> defaults;
      for (const Value* map : document.defaults) defaults.push_back({read_defaults(*map)});
      const Value* map = document.top->find("suites");
      if (map == nullptr || !Reader(context_, {}, "suites").expect(*map, Value::Type::Map))
        continue;
      for (const Member& member : map->members) {
        if (context_.exhausted() || entry_count_ > context_.max_shards) return;
        add_suite(*member.key, *member.value, defaults);
      }
    }
    if (names_.empty() && context_.errors.reports() == 0) {
      context_.errors.add(documents.list.back().top->at, "the manifest has no suites",
                          "add one, like suites: {unit: {pytest: tests}}");
    }
    check_needs();
  }

 private:
  // Checks values also where every suite replaces them.
  const Layer* read_defaults(const Value& map) {
    const Layer*& layer = defaults_[&map];
    if (layer != nullptr) return layer;
    Reader(context_, {}, "defaults").expect(map, Value::Type::Map);
    layer = &suites_.layers.emplace_back(read_layer(map, Precedence::Defaults, context_));
    const Winners winners({{layer}}, std::nullopt);
    Draft draft;
    for (const Level level : {Level::Suite, Level::Entry, Level::Shard}) {
      winners.apply(level, {}, context_, draft);
    }
    if (const KeyValue* overrides = layer->find("overrides")) read_overrides(*overrides->value);
    return layer;
  }

  const Overrides* read_overrides(const Value& list) {
    const Overrides*& overrides = overrides_[&list];
    if (overrides != nullptr) return overrides;
    overrides = &suites_.overrides.emplace_back(list, context_);
    for (const Override& rule : overrides->all()) check_values(rule, {});
    return overrides;
  }

  Draft check_values(const Override& rule, const Scope& scope) {
    Draft draft;
    const Value* match = rule.written->find("match");
    if (match != nullptr && match->find("contents") != nullptr && !rule.contents) return draft;
    Winners({rule.bound()}, scope.kind).apply(Level::Shard, scope, context_, draft);
    return draft;
  }

  bool claim_name(const Value& name, const Value& body) {
    if (is_extension(name)) {
      if (!body.anchored) {
        context_.warnings.push_back(
            {name.at, fmt::format("{} is not a suite, and won't run", quote(name.text)),
             "names that start with \"x-\" only hold YAML anchors"});
      }
      return false;
    }
    if (!is_suite_name(name.text)) {
      context_.errors.add(name.at, fmt::format("{} can't name a suite", quote(name.text)),
                          "the name starts the ids of its shards: leave out / [ ] * ?");
    }
    const auto [first, fresh] = names_.emplace(name.text, name.at);
    if (!fresh) {
      context_.errors.add(name.at,
                          fmt::format("suite {} is already defined at {}", quote(name.text),
                                      file_and_line(first->second)),
                          "rename one of them");
    }
    return fresh;
  }

  void add_suite(const Value& name, const Value& body, const std::vector<BoundLayer>& defaults) {
    if (!claim_name(name, body)) return;
    if (!body.is(Value::Type::Map)) {
      context_.errors.add(
          name.at,
          fmt::format("suite {} has {}", quote(name.text),
                      body.is(Value::Type::Empty) ? "an empty value" : "no keys"),
          find_key(name.text) != nullptr
              ? "this is a suite key: indent it under the name of a suite"
              : "indent keys under it, like \"pytest: tests\" or \"run: ./test.sh\"");
      return;
    }
    const std::size_t reports = context_.errors.reports();
    Suite suite{name.text, name.at};
    const Layer& own = suites_.layers.emplace_back(read_layer(body, Precedence::Suite, context_));
    const bool keys_known = context_.errors.reports() == reports;
    suite.layers.push_back({&own});
    suite.layers.insert(suite.layers.end(), defaults.begin(), defaults.end());
    const std::optional<Kind> kind = find_kind(suite.layers);
    if (!kind) {
      if (keys_known) {
        context_.errors.add(name.at, fmt::format("suite {} has nothing to run", quote(name.text)),
                            "give it one of \"pytest\", \"gtest\", \"ctest\" and \"run\"");
      }
      Draft draft;
      Winners({{&own}}, std::nullopt).apply(Level::Shard, {}, context_, draft);
      return;
    }
    suite.kind = *kind;
    check_kind(own, suite.kind, context_);
    const Winners winners(suite.layers, suite.kind);
    suite.kind_at = winners.find(name_of(suite.kind))->assignment->value->at;
    read_suite_keys(suite, winners);
    check_overrides(suite, winners);
    if (keys_known) check_partners(suite, winners);
    suites_.index_of.emplace(suite.name, suites_.list.size());
    suites_.list.push_back(std::move(suite));
  }

  void read_suite_keys(Suite& suite, const Winners& winners) {
    Draft draft;
    winners.apply(Level::Suite, {}, context_, draft);
    suite.rules = draft.rules;
    suite.is_optional = draft.is_optional;
    std::vector<Position>& places = need_places_.emplace_back();
    std::unordered_set<std::string_view> seen;
    // `needs: build` in the defaults is meant for the other suites.
    if (suite.layers.front().layer->find("needs") == nullptr) seen.insert(suite.name);
    for (const Placed& need : draft.needs) {
      if (!seen.insert(need.text).second) continue;
      suite.needs.push_back(need.text);
      places.push_back(need.at);
    }
    const Winner* matrix = winners.find("matrix");
    suite.matrix = matrix != nullptr ? expand_matrix(*matrix->assignment->value, context_)
                                     : Matrix{{}, {MatrixEntry()}};
    entry_count_ += suite.matrix.entries.size();
    if (entry_count_ > context_.max_shards) context_.refuse_shard_count(suite.at);
  }

  void check_overrides(Suite& suite, const Winners& winners) {
    const Winner* winner = winners.find("overrides");
    if (winner == nullptr) return;
    suite.overrides = read_overrides(*winner->assignment->value);
    const bool inherited = winner->from.layer->origin == Precedence::Defaults;
    Scope scope{.kind = suite.kind, .id = suite.name};
    if (!suite.matrix.entries.empty()) scope.matrix = &suite.matrix;
    // What holds in one plain suite holds in all of its kind.
    const bool plain = inherited && suite.matrix.keys.empty();
    if (plain && !checked_.emplace(suite.overrides, suite.kind).second) return;
    for (const Override& rule : suite.overrides->all()) {
      const std::string_view key = rule.unmatchable_key(suite.kind);
      if (!inherited) check_kind(rule.layer, suite.kind, context_);
      if (key.empty()) {
        const bool spans_nodes = check_values(rule, scope).nodes > 1;
        if (spans_nodes && !inherited && !may_have(suite, winners, "launcher")) {
          refuse_nodes_without_launcher(*rule.layer.find("nodes"), suite.name, context_);
        }
      } else if (!inherited) {
        context_.errors.add(
            rule.written->find("match")->find(key)->at,
            fmt::format("{} can't match in a {} suite", quote(key), quote(name_of(suite.kind))),
            "match on \"id\" instead");
      }
    }
  }

  // Keys that would do nothing, or can't work, without another one.
  void check_partners(const Suite& suite, const Winners& winners) {
    const auto refuse = [&](const KeyValue* assignment, std::string_view partner,
                            std::string hint) {
      if (assignment == nullptr || may_have(suite, winners, partner)) return;
      context_.errors.add(assignment->name->at,
                          fmt::format("{} needs {}", quote(assignment->key->name), quote(partner)),
                          std::move(hint));
    };
    const Layer& own = *suite.layers.front().layer;
    if (suite.kind == Kind::Files) {
      refuse(winners.find("files")->assignment, "run", "add one, like run: bash ${{ file }}");
    }
    if (suite.kind != Kind::Pytest) {
      refuse(own.find("python"), "coverage",
             "outside pytest suites it only serves coverage; name the interpreter in the command");
    }
    refuse(own.find("ranks_per_node"), "launcher", "add launcher: mpi or per_rank");
    refuse(own.find("launcher_args"), "launcher", "add launcher: mpi");
    refuse(own.find("workers"), "launcher", "add launcher: per_node");
  }

  // A depth-first search, without recursion since a chain may be as long as the manifest.
  void check_needs() {
    enum class Mark { New, Open, Done };
    std::vector<Mark> marks(suites_.list.size(), Mark::New);
    for (std::size_t start = 0; start < marks.size(); ++start) {
      if (marks[start] != Mark::New) continue;
      std::vector<std::pair<std::size_t, std::size_t>> path{{start, 0}};
      while (!path.empty()) {
        const auto [index, next] = path.back();
        const Suite& suite = suites_.list[index];
        marks[index] = next < suite.needs.size() ? Mark::Open : Mark::Done;
        if (marks[index] == Mark::Done) {
          path.pop_back();
          continue;
        }
        ++path.back().second;
        const std::string& name = suite.needs[next];
        const Position at = need_places_[index][next];
        const auto needed = suites_.index_of.find(name);
        if (needed == suites_.index_of.end()) {
          if (!names_.contains(name)) refuse_unknown_need(name, at);
        } else if (marks[needed->second] == Mark::New) {
          path.emplace_back(needed->second, 0);
        } else if (marks[needed->second] == Mark::Open) {
          refuse_cycle(path, needed->second, at);
        }
      }
    }
  }

  void refuse_unknown_need(const std::string& name, Position at) {
    const std::string hint = context_.errors.would_show(at) ? suggest(name, suites_.names()) : "";
    context_.errors.add(at, fmt::format("\"needs\" names an unknown suite {}", quote(name)),
                        hint.empty() ? "name a key of \"suites\"" : hint);
  }

  void refuse_cycle(const std::vector<std::pair<std::size_t, std::size_t>>& path, std::size_t first,
                    Position at) {
    Strings names;
    for (std::size_t i = 0; context_.errors.would_show(at) && i < path.size(); ++i) {
      if (path[i].first == first || !names.empty())
        names.push_back(suites_.list[path[i].first].name);
    }
    names.push_back(suites_.list[first].name);
    context_.errors.add(at, "\"needs\" makes a cycle: " + shorten(join(names, " -> "), 300),
                        "none of these could start; remove one of the links");
  }

  Suites& suites_;
  Context& context_;
  std::unordered_map<std::string_view, Position> names_;  // Also of suites with mistakes.
  std::unordered_map<const Value*, const Layer*> defaults_;
  std::unordered_map<const Value*, const Overrides*> overrides_;
  std::set<std::pair<const Overrides*, Kind>> checked_;
  std::vector<std::vector<Position>> need_places_;
  std::size_t entry_count_ = 0;
};

}  // namespace

Names Suites::names() const {
  Names all;
  for (const Suite& suite : list) all.emplace_back(suite.name);
  return all;
}

void read_suites(const Documents& documents, Suites& suites, Context& context) {
  SuiteReader(suites, context).read(documents);
}

}  // namespace coord::manifest
