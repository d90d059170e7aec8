// The keys of metrics. Their `Reader::key` is a whole path, such as "metrics.busbw.min".
#include "coordinator/manifest/metric_keys.h"

#include <algorithm>
#include <cmath>

#include "coordinator/manifest/key_rows.h"
#include "coordinator/manifest/other_keys.h"

namespace coord::manifest {
namespace {

constexpr std::string_view kMetricsPrefix = "metrics.";
constexpr std::size_t kBytesForALook = 8;

std::string metric_name_in(std::string_view path) {
  return std::string(path.substr(0, path.rfind('.')).substr(kMetricsPrefix.size()));
}

MetricSpec& metric_of(const Reader& in, Draft& draft) {
  return draft.spec.metrics[metric_name_in(in.key())];
}

std::optional<double> parse_finite(std::string_view text) {
  const auto number = parse_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

// For these two, `none` takes back what a weaker layer has set.
std::optional<double> read_bound(Reader& in, const Value& value) {
  const auto text = in.text(value);
  if (!text || *text == "none") return std::nullopt;
  if (const auto number = parse_finite(trim(*text))) return number;
  return in.refuse_text(value, *text,
                        "it takes a number without a unit, like 120, 0.5 or 1e6, or none");
}

// A bare number from `too_much` on was surely meant as a percentage.
std::optional<double> read_fraction(Reader& in, const Value& value, double too_much) {
  const auto text = in.text(value);
  if (!text || *text == "none") return std::nullopt;
  std::string_view digits = trim(*text);
  const bool is_percentage = digits.ends_with('%');
  digits.remove_suffix(is_percentage ? 1 : 0);
  const auto number = parse_finite(trim(digits));
  if (number && *number >= 0 && (is_percentage || *number < too_much))
    return is_percentage ? *number / 100 : *number;
  return in.refuse_text(value, *text, "it takes a percentage like 20%, or a fraction like 0.2");
}

void read_tolerance(Reader& in, const Value& value, Draft& draft) {
  if (in.text(value) == "none") {
    in.refuse(value, fmt::format("{} can't be \"none\"", quote(in.key())),
              "write 0% to allow no loss, or a large percentage to allow any");
  }
  set(metric_of(in, draft).tolerance, read_fraction(in, value, 1));
}

void read_scaling(Reader& in, const Value& value, Draft& draft) {
  MetricSpec& metric = metric_of(in, draft);
  if (value.is(Value::Type::Text) && value.text == "none") return;
  ScalingRule rule;
  for (const auto& [key, part] : in.members(value, other_key_names("metrics.scaling"))) {
    Reader inner = in.for_key(key->text);
    if (key->text == "over") set(rule.over, inner.word(*part));
    if (key->text == "ideal") read_enum(inner, *part, rule.ideal);
    if (key->text == "min_efficiency") rule.min_efficiency = read_fraction(inner, *part, 2);
    if (key->text == "real_nodes") set(rule.real_nodes, inner.flag(*part));
  }
  if (value.find("over") == nullptr) {
    in.refuse(value, fmt::format("{} needs \"over\"", quote(in.key())),
              "name the matrix key that holds the size, like {over: nodes}");
  }
  if (!rule.over.empty()) metric.scaling = std::move(rule);
}

// clang-format off
constexpr auto kMetricKeys = std::to_array<Key>({
  {"metrics", Shape::Group, Level::Shard, kAllKinds, "Numbers that the test measures, by name.",
   [](Reader& in, const Value& /*value*/, Draft& draft) {
     draft.spec.metrics.try_emplace(std::string(in.key().substr(kMetricsPrefix.size())));
   }},
  {"metrics.regex", Shape::Text, Level::Shard, kAllKinds,
   "A pattern that captures the value in the output.",
   APPLY { set(metric_of(in, draft).regex, in.pattern(value)); }},
  {"metrics.unit", Shape::Text, Level::Shard, kAllKinds, "The metric's unit, for reports.",
   APPLY { set(metric_of(in, draft).unit, in.text(value)); }},
  {"metrics.better", Shape::Text, Level::Shard, kAllKinds, "Which way is good: higher or lower.",
   APPLY { read_enum(in, value, metric_of(in, draft).better); }},
  {"metrics.min", Shape::Text, Level::Shard, kAllKinds, "The lowest value that passes.",
   APPLY { metric_of(in, draft).min = read_bound(in, value); }},
  {"metrics.max", Shape::Text, Level::Shard, kAllKinds, "The highest value that passes.",
   APPLY { metric_of(in, draft).max = read_bound(in, value); }},
  {"metrics.tolerance", Shape::Text, Level::Shard, kAllKinds,
   "How much worse than the baseline the value may be, like 5%.", read_tolerance},
  {"metrics.max_lag", Shape::Text, Level::Shard, kAllKinds,
   "With `each`: how much worse than the others one node may be.",
   APPLY { metric_of(in, draft).max_lag = read_fraction(in, value, 1); }},
  {"metrics.scaling", Shape::Record, Level::Shard, kAllKinds,
   "Compares the metric across the values of a matrix key.", read_scaling},
});
// clang-format on

// Empty if the entry lacks the key.
std::string_view matrix_value_of(const MatrixEntry& entry, std::string_view key) {
  for (const Member& member : entry.values) {
    if (member.key->text == key) return name_of_value(*member.value);
  }
  return {};
}

// Where the value of `key` starts in "[op=all_reduce,nodes=2]".
std::optional<std::size_t> place_in_label(const MatrixEntry& entry, std::string_view key) {
  std::size_t at = 0;
  for (const Member& member : entry.values) {
    at += member.key->text.size() + 2;
    if (member.key->text == key) break;
    at += name_of_value(*member.value).size();
  }
  // The keys that `include` adds come last, and are not in the label.
  return at < entry.label.size() ? std::optional(at) : std::nullopt;
}

void find_sizes(const Value& written, const Scope& scope, Context& context, ScalingRule& rule) {
  const Position at = written.find("over")->at;
  const Names& keys = scope.matrix->keys;
  if (std::find(keys.begin(), keys.end(), rule.over) == keys.end()) {
    context.errors.add(
        at, fmt::format("{} is not a matrix key of {}", quote(rule.over), quote(scope.id)),
        keys.empty() ? "give the suite a \"matrix\" of sizes; for \"each\", use \"max_lag\" instead"
                     : suggest(rule.over, keys));
    return;
  }
  const std::string_view size = matrix_value_of(*scope.entry, rule.over);
  if (parse_finite(size).value_or(0) <= 0) {
    context.errors.add(at,
                       fmt::format("{} can't scale over {}: {} is not a size", quote(scope.id),
                                   quote(rule.over), quote(size)),
                       "every value of that matrix key must be a number above 0");
    return;
  }
  const std::optional<std::size_t> place = place_in_label(*scope.entry, rule.over);
  if (!place) {
    context.errors.add(at,
                       fmt::format("{} can't scale over {}, which \"include\" only adds to it",
                                   quote(scope.id), quote(rule.over)),
                       "scale over a key that stands in its id");
    return;
  }
  // Each shard looks at every entry, so that counts against the manifest's bounds.
  if (!context.spend(scope.matrix->entries.size() * kBytesForALook, at)) return;
  for (const MatrixEntry& entry : scope.matrix->entries) {
    const std::string_view other = matrix_value_of(entry, rule.over);
    if (entry.label == std::string(scope.entry->label).replace(*place, size.size(), other))
      rule.sizes.emplace_back(other);
  }
}

}  // namespace

std::span<const Key> metric_keys() { return kMetricKeys; }

void settle_metrics(const Winners& winners, const Scope& scope, Context& context, Draft& draft) {
  for (const Winner& winner : winners.all()) {
    const KeyValue& assignment = *winner.assignment;
    const std::string_view key = assignment.key->name;
    if (!key.starts_with(kMetricsPrefix) || context.exhausted()) continue;
    const std::string name = metric_name_in(assignment.path);
    MetricSpec& metric = draft.spec.metrics[name];
    if (key == "metrics.scaling" && metric.scaling) {
      find_sizes(*assignment.value, scope, context, *metric.scaling);
    } else if (key == "metrics.min" && scope.item != nullptr && metric.max &&
               metric.min > metric.max) {
      context.errors.add(assignment.value->at,
                         fmt::format("metric {} of {} has a \"min\" above its \"max\" of {}",
                                     quote(name), quote(scope.id), *metric.max),
                         "no value could pass; change one of them");
    } else if (key == "metrics.max_lag" && metric.max_lag && winners.find("each") == nullptr &&
               winner.from.layer->origin != Precedence::Defaults) {
      context.errors.add(assignment.name->at, "\"max_lag\" needs \"each\"",
                         "add each: node, so that there are other nodes to compare with");
    }
  }
}

}  // namespace coord::manifest
