#include "coordinator/manifest/matrix.h"

#include <algorithm>
#include <unordered_map>

#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/reader.h"

namespace coord::manifest {
namespace {

struct Axis {
  const Value* key = nullptr;
  std::vector<const Value*> values;
  std::unordered_map<std::string_view, std::size_t> index_of;
};

bool is_key_name(std::string_view name) {
  return !name.empty() && name.find_first_of(" \t\n.,=[]{}") == std::string_view::npos;
}

std::string label_of(const std::vector<Member>& values) {
  std::string label;
  for (const Member& member : values) {
    label.append(label.empty() ? "[" : ",").append(member.key->text).append("=");
    label.append(name_of_value(*member.value));
  }
  return label + "]";
}

// Combinations are numbered like the digits of a number, with the last axis changing fastest. So
// a rule visits only the combinations that it matches.
class Expander {
 public:
  Expander(const Value& matrix, Context& context) : matrix_(matrix), context_(context) {}

  Matrix expand() {
    const std::size_t reports = context_.errors.reports();
    read_axes();
    const std::vector<const Value*> excludes = read_rules("exclude");
    const std::vector<const Value*> includes = read_rules("include");
    if (context_.errors.reports() > reports || !combine()) return {};
    for (const Value* rule : excludes) exclude(*rule);
    for (const Value* rule : includes) include(*rule);
    std::erase_if(result_.entries, [](const MatrixEntry& entry) { return entry.values.empty(); });
    if (context_.errors.reports() > reports || context_.exhausted()) return {};
    if (result_.entries.empty()) {
      context_.errors.add(matrix_.at, "this matrix has no entries, so its suite would run nothing",
                          "add values or narrow \"exclude\"; to leave the suite out, use \"skip\"");
    }
    return std::move(result_);
  }

 private:
  void add_key(const Value& key) {
    Names& keys = result_.keys;
    if (std::find(keys.begin(), keys.end(), key.text) != keys.end()) return;
    if (!is_key_name(key.text)) {
      context_.errors.add(key.at, fmt::format("{} can't name a matrix key", quote(key.text)),
                          "use letters, digits, _ and -");
    } else if (keys.size() == kMaxMatrixKeys) {
      context_.errors.add(matrix_.at,
                          fmt::format("a matrix may have at most {} keys", kMaxMatrixKeys),
                          "group settings in values that are maps with a \"name\"");
    } else {
      keys.emplace_back(key.text);
    }
  }

  bool check_value(const Value& key, const Value& value) {
    Reader in(context_, {}, key.text);
    if (!value.is(Value::Type::Map)) return in.expect(value, Value::Type::Text);
    if (value.find("name") == nullptr) {
      in.refuse(value, "a matrix value that is a map needs a \"name\"",
                "the name stands for the value in the ids of shards");
      return false;
    }
    return std::all_of(value.members.begin(), value.members.end(), [&](const Member& field) {
      return Reader(context_, {}, field.key->text).expect(*field.value, Value::Type::Text);
    });
  }

  void read_axes() {
    if (!Reader(context_, {}, "matrix").expect(matrix_, Value::Type::Map)) return;
    for (const auto& [key, list] : matrix_.members) {
      if (key->text == "include" || key->text == "exclude") continue;
      add_key(*key);
      Axis& axis = axes_.emplace_back(Axis{key});
      for (const Value* value : elements_of(*list)) {
        if (!context_.spend(0, value->at) || !check_value(*key, *value)) continue;
        if (axis.index_of.emplace(name_of_value(*value), axis.values.size()).second) {
          axis.values.push_back(value);
        } else {
          context_.errors.add(value->at,
                              fmt::format("{} is listed twice, so two shards would have one id",
                                          quote(name_of_value(*value))),
                              "remove one of them");
        }
      }
      if (list->is(Value::Type::List) && list->elements.empty()) {
        context_.errors.add(list->at, fmt::format("matrix key {} has no values", quote(key->text)),
                            "list at least one, or the suite would run nothing");
      }
    }
  }

  std::vector<const Value*> read_rules(std::string_view name) {
    const Value* list = matrix_.find(name);
    if (list == nullptr) return {};
    std::vector<const Value*> rules = elements_of(*list);
    for (const Value* rule : rules) {
      if (!Reader(context_, {}, name).expect(*rule, Value::Type::Map)) continue;
      if (rule->members.empty()) {
        context_.errors.add(rule->at, "this rule names no matrix key", "remove it");
      }
      for (const auto& [key, value] : rule->members) {
        if (!context_.spend(0, key->at)) return {};
        check_value(*key, *value);
        if (name == "include") {
          add_key(*key);
        } else if (find_axis(key->text) == nullptr) {
          context_.errors.add(key->at, fmt::format("the matrix has no key {}", quote(key->text)),
                              suggest(key->text, result_.keys));
        }
      }
    }
    return rules;
  }

  [[nodiscard]] const Axis* find_axis(std::string_view name) const {
    const auto axis = std::find_if(axes_.begin(), axes_.end(),
                                   [&](const Axis& each) { return each.key->text == name; });
    return axis == axes_.end() ? nullptr : &*axis;
  }

  bool add_entry(std::vector<Member> values) {
    std::string label = label_of(values);
    if (!context_.spend(label.size(), matrix_.at)) return false;
    result_.entries.push_back({std::move(label), std::move(values)});
    return true;
  }

  bool combine() {
    std::size_t count = axes_.empty() ? 0 : 1;
    for (const Axis& axis : axes_) {
      count *= axis.values.size();
      if (count > context_.max_shards) {
        context_.refuse_shard_count(matrix_.at);
        return false;
      }
    }
    for (std::size_t number = 0; number < count; ++number) {
      std::vector<Member> values(axes_.size());
      for (std::size_t i = axes_.size(), rest = number; i-- > 0;) {
        values[i] = {axes_[i].key, axes_[i].values[rest % axes_[i].values.size()]};
        rest /= axes_[i].values.size();
      }
      if (!add_entry(std::move(values))) return false;
    }
    return true;
  }

  // The numbers of the combinations that agree with `rule` on every axis that it names.
  std::vector<std::size_t> agreeing(const Value& rule) {
    if (axes_.empty() || context_.exhausted()) return {};
    std::vector<std::size_t> numbers{0};
    for (const Axis& axis : axes_) {
      std::size_t begin = 0;
      std::size_t end = axis.values.size();
      if (const Value* value = rule.find(axis.key->text)) {
        const auto index = axis.index_of.find(name_of_value(*value));
        if (index == axis.index_of.end()) return {};
        begin = index->second;
        end = begin + 1;
      }
      std::vector<std::size_t> longer;
      for (const std::size_t number : numbers) {
        for (std::size_t i = begin; i < end; ++i) longer.push_back(number * axis.values.size() + i);
      }
      numbers = std::move(longer);
    }
    context_.spend(numbers.size() * rule.members.size() * sizeof(Member), rule.at);
    return numbers;
  }

  // An excluded entry keeps its number until the end, without values.
  void exclude(const Value& rule) {
    const std::vector<std::size_t> numbers = agreeing(rule);
    for (const std::size_t number : numbers) result_.entries[number].values.clear();
    if (numbers.empty()) {
      context_.warnings.push_back({rule.at, "this rule excludes no entry of the matrix",
                                   "values are compared as text, so 3.10 is not 3.1"});
    }
  }

  void include(const Value& rule) {
    std::vector<Member> extras;
    std::vector<Member> whole;
    for (Member member : rule.members) {
      if (const Axis* axis = find_axis(member.key->text); axis == nullptr) {
        extras.push_back(member);
      } else if (const auto index = axis->index_of.find(member.value->text);
                 member.value->is(Value::Type::Text) && index != axis->index_of.end()) {
        member.value = axis->values[index->second];  // A name brings the fields of its map.
      }
      whole.push_back(member);
    }
    bool extended = false;
    for (const std::size_t number : agreeing(rule)) {
      std::vector<Member>& values = result_.entries[number].values;
      if (values.empty()) continue;
      extended = true;
      for (const Member& extra : extras) {
        std::erase_if(values, [&](const Member& old) { return old.key->text == extra.key->text; });
        values.push_back(extra);
      }
    }
    if (extended) return;
    // One order for all ids, however the rule was written.
    const auto rank = [&](const Member& member) {
      return std::find(result_.keys.begin(), result_.keys.end(), member.key->text);
    };
    std::sort(whole.begin(), whole.end(),
              [&](const Member& a, const Member& b) { return rank(a) < rank(b); });
    if (add_entry(std::move(whole)) && !added_labels_.insert(result_.entries.back().label).second) {
      context_.errors.add(rule.at, "this entry is listed twice, so two shards would have one id",
                          "remove one of them");
    }
  }

  const Value& matrix_;
  Context& context_;
  std::vector<Axis> axes_;
  std::unordered_set<std::string> added_labels_;
  Matrix result_;
};

}  // namespace

const std::string& name_of_value(const Value& value) {
  const Value* name = value.find("name");
  return name != nullptr ? name->text : value.text;
}

Matrix expand_matrix(const Value& matrix, Context& context) {
  return Expander(matrix, context).expand();
}

}  // namespace coord::manifest
