#include "coordinator/plan/edits.h"

#include <algorithm>

#include "common/base/hash.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/suite_reader.h"
#include "coordinator/manifest/top_keys.h"
#include "coordinator/plan/own_files.h"

namespace coord::manifest {
namespace {

// One version of a manifest.
class Edition {
 public:
  Edition(const fs::path& manifest, std::map<std::string, std::string> vars, const Disk& disk)
      : context(disk, kMaxShards) {
    if (!read_documents(manifest, documents_, context) || !documents_.complete) return;
    read_vars(documents_, {}, context);
    // An older one need not declare them all.
    std::erase_if(vars, [&](const auto& given) { return !context.vars.contains(given.first); });
    read_vars(documents_, vars, context);
    read_suites(documents_, suites, context);
    for (const char* key : {"setup", "teardown", "pass_env", "secrets", "ship"}) {
      for (const Value* value : top_values(key)) shared_ += key + digest_of(*value);
    }
    shared_ = short_hash(shared_ + context.root.native(), 32);
  }

  [[nodiscard]] std::vector<const Value*> top_values(std::string_view key) const {
    std::vector<const Value*> values;
    for (const Document& document : documents_.list) {
      if (const Value* value = document.top->find(key)) values.push_back(value);
    }
    return values;
  }

  // Of all that holds for the suite, wherever it is written. Empty if there is no such suite.
  std::string digest_of_suite(const std::string& name) {
    const auto index = suites.index_of.find(name);
    if (index == suites.index_of.end()) return {};
    const Suite& suite = suites.list[index->second];
    const Winners winners(suite.layers, suite.kind);
    Strings keys;
    for (const Winner& winner : winners.all()) {
      const KeyValue& set = *winner.assignment;
      keys.push_back(fmt::format("{} {} {} {}", set.key->name, set.path, set.name->text,
                                 digest_of(*set.value)));
    }
    std::sort(keys.begin(), keys.end());
    return shared_ + join(keys, "\n");
  }

  Context context;
  Suites suites;

 private:
  // Of what it says, with `vars` filled in. Comments, quotes and anchors make no difference.
  std::string digest_of(const Value& value) {
    if (const auto known = digests_.find(&value); known != digests_.end()) return known->second;
    std::string text = std::to_string(static_cast<int>(value.type));
    for (const Piece& piece : split_placeholders(value.text)) {
      const Meaning meaning =
          piece.is_placeholder ? meaning_of(piece, value, {Level::Shard}, context) : Meaning();
      text += piece.text;
      if (meaning.type == Meaning::Type::Written) text += short_hash(meaning.text, 32);
    }
    for (const Value* element : value.elements) text += digest_of(*element);
    for (const Member& member : value.members)
      text += digest_of(*member.key) + digest_of(*member.value);
    return digests_[&value] = short_hash(text, 32);
  }

  Documents documents_;
  std::string shared_;  // What holds for every suite.
  std::unordered_map<const Value*, std::string> digests_;
};

}  // namespace

Strings edited_suites(const fs::path& manifest, const std::map<std::string, std::string>& vars,
                      const Strings& changed, const Disk& now, const Disk& before) {
  Edition current(manifest, vars, now);
  Edition old(manifest, vars, before);
  OwnFiles files(changed, current.context);
  bool is_hook_edited = false;
  for (const char* key : {"setup", "teardown"}) {
    for (const Value* hook : current.top_values(key))
      is_hook_edited = is_hook_edited || files.any_named_by_hook(*hook);
  }
  Strings edited;
  for (const Suite& suite : current.suites.list) {
    if (is_hook_edited || current.digest_of_suite(suite.name) != old.digest_of_suite(suite.name)) {
      edited.push_back(suite.name);
      continue;
    }
    for (const MatrixEntry& entry : suite.matrix.entries) {
      if (files.any_changed(suite, entry)) edited.push_back(suite.id_of(entry));
    }
  }
  return edited;
}

}  // namespace coord::manifest
