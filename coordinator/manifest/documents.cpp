#include "coordinator/manifest/documents.h"

#include <algorithm>

#include "coordinator/manifest/keys.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/other_keys.h"
#include "coordinator/manifest/yaml.h"

namespace coord::manifest {
namespace {

void append_new(std::vector<const Value*>& list, const std::vector<const Value*>& more) {
  for (const Value* value : more) {
    if (std::find(list.begin(), list.end(), value) == list.end()) list.push_back(value);
  }
}

// Defaults flow down to included manifests. They flow up only from one that has no suites, so that
// one team's `soft_fail` can't reach another's tests.
class Includer {
 public:
  Includer(Documents& documents, Context& context) : documents_(documents), context_(context) {}

  Result<> read_top(const fs::path& path) {
    const auto bytes = context_.disk.read(path, kMaxManifestBytes);
    COORD_TRY(bytes);
    const Value* top = parse(path, *bytes);
    if (top == nullptr) return {};
    find_root(path, *top);
    add(path, *top);
    return {};
  }

 private:
  static constexpr Scope kNoPlaceholders{Level::Manifest};

  const Value* parse(const fs::path& path, std::string_view bytes) {
    text_bytes_left_ -= bytes.size();
    const Source& source = documents_.sources.emplace_back(path, decode_text(bytes));
    const Value* top = parse_yaml(source, documents_.values, tree_bytes_left_, context_.errors);
    if (top != nullptr && top->is(Value::Type::Map)) {
      check_keys(*top);
      return top;
    }
    if (top != nullptr) {
      context_.errors.add(top->at, "a manifest is a map of keys",
                          "the smallest one reads: suites: {unit: {pytest: tests}}");
    }
    documents_.complete = false;
    return nullptr;
  }

  void check_keys(const Value& top) {
    for (const Member& member : top.members) {
      if (find_key(member.key->text) == nullptr) continue;
      context_.errors.add(member.key->at,
                          fmt::format("unknown key {} at the top level", quote(member.key->text)),
                          "it is a suite key: indent it under a suite or under \"defaults\"");
    }
    Reader in(context_, kNoPlaceholders, {});
    in.members(top, other_key_names({}));
    const Value* version = top.find("version");
    const auto text = version != nullptr ? in.for_key("version").text(*version) : std::nullopt;
    if (text && *text != "1") {
      in.refuse(*version, fmt::format("unknown manifest version {}", quote(*text)),
                "this coord reads version 1");
    }
  }

  void find_root(const fs::path& manifest, const Value& top) {
    const Disk& disk = context_.disk;
    const fs::path folder = disk.resolve(manifest.parent_path() / ".");
    context_.root = folder;
    if (const Value* value = top.find("root")) {
      Reader in(context_, kNoPlaceholders, "root");
      context_.root = disk.resolve(folder / in.word(*value).value_or("."));
      if (disk.type_of(context_.root) != Disk::Type::Folder) {
        in.refuse(*value, fmt::format("the root {} is not a folder", quote(context_.root.native())),
                  "\"root\" is relative to the folder of the manifest");
      }
      return;
    }
    for (fs::path above = folder;; above = above.parent_path()) {
      if (disk.type_of(above / ".git") != Disk::Type::Missing) {
        context_.root = above;
        return;
      }
      if (!above.has_relative_path()) return;
    }
  }

  // Returns the defaults that the manifest lends to the one that includes it.
  std::vector<const Value*> add(const fs::path& path, const Value& top) {
    Document document{context_.disk.resolve(path), &top};
    if (const Value* own = top.find("defaults")) document.defaults.push_back(own);
    const std::size_t first_included = documents_.list.size();
    chain_.push_back(document.path);
    std::vector<const Value*> borrowed;  // From a later file first.
    if (const Value* list = top.find("include")) {
      for (const Value* element : elements_of(*list)) {
        std::vector<const Value*> lent = include(path, *element);
        append_new(lent, borrowed);
        borrowed = std::move(lent);
      }
    }
    chain_.pop_back();
    append_new(document.defaults, borrowed);
    bool has_suites = top.find("suites") != nullptr;
    for (std::size_t i = first_included; i < documents_.list.size(); ++i) {
      Document& included = documents_.list[i];
      if (included.top->find("suites") == nullptr) continue;
      has_suites = true;
      append_new(included.defaults, document.defaults);
    }
    std::vector<const Value*>& lent = lent_by_[document.path];
    if (!has_suites) lent = document.defaults;
    documents_.list.push_back(std::move(document));
    return lent;
  }

  std::vector<const Value*> include(const fs::path& includer, const Value& value) {
    Reader in(context_, kNoPlaceholders, "include");
    const auto refuse = [&](std::string what, std::string hint) {
      in.refuse(value, std::move(what), std::move(hint));
      documents_.complete = false;
      return std::vector<const Value*>();
    };
    const auto name = in.word(value);
    if (!name) return {};
    const Disk& disk = context_.disk;
    fs::path path = includer.parent_path() / *name;
    if (disk.type_of(path) == Disk::Type::Missing) path = context_.root / *name;
    if (const Disk::Type type = disk.type_of(path);
        type == Disk::Type::Missing || type == Disk::Type::Folder) {
      return refuse(fmt::format("there is no file {} to include", quote(*name)),
                    "it is looked for beside this manifest, and then under the root");
    }
    const fs::path resolved = disk.resolve(path);
    if (std::find(chain_.begin(), chain_.end(), resolved) != chain_.end()) {
      return refuse(fmt::format("include cycle: {} leads back to this manifest", quote(*name)),
                    "move what both need into a third file");
    }
    if (const auto known = lent_by_.find(resolved); known != lent_by_.end()) return known->second;
    if (chain_.size() >= kMaxDepth || documents_.sources.size() >= kMaxManifestFiles) {
      return refuse("too many includes",
                    fmt::format("the limits are {} files, {} deep", kMaxManifestFiles, kMaxDepth));
    }
    lent_by_[resolved];  // A broken file is read once, too.
    const auto bytes = disk.read(path, text_bytes_left_);
    if (!bytes) {
      return refuse(bytes.error().message, fmt::format("all manifests together may have {} MiB",
                                                       kMaxManifestBytes / kMiB));
    }
    const Value* top = parse(path, *bytes);
    return top != nullptr ? add(path, *top) : std::vector<const Value*>();
  }

  Documents& documents_;
  Context& context_;
  std::vector<fs::path> chain_;
  std::map<fs::path, std::vector<const Value*>> lent_by_;
  std::size_t text_bytes_left_ = kMaxManifestBytes;
  std::size_t tree_bytes_left_ = kMaxTreeBytes;
};

}  // namespace

Result<> read_documents(const fs::path& manifest, Documents& documents, Context& context) {
  return Includer(documents, context).read_top(manifest);
}

}  // namespace coord::manifest
