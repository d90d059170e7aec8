#include "coordinator/plan/own_files.h"

#include <algorithm>

#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/shard_maker.h"

namespace coord::manifest {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_in_test_folder(const fs::path& file) {
  const fs::path folder = file.parent_path();
  return std::any_of(folder.begin(), folder.end(), [](const fs::path& name) {
    return is_one_of(name.native(), {"test", "tests", "testing"});
  });
}

bool is_pytest_module(const fs::path& file) {
  const std::string name = file.filename();
  return name_matches("test_*.py", name) || name_matches("*_test.py", name);
}

bool is_native_test_source(const fs::path& file) {
  return is_one_of(file.extension().native(), {".c", ".cc", ".cpp", ".cxx", ".cu"}) &&
         (contains(file.stem().native(), "test") || contains(file.stem().native(), "Test") ||
          is_in_test_folder(file));
}

// Whether a match of `glob` may lie in `folder` or below it.
bool may_lie_in(const PathGlob& glob, const fs::path& folder) {
  const auto leads_there = [&](const Strings& names) {
    auto name = names.begin();
    for (const fs::path& part : folder) {
      if (name != names.end() && *name == "**") return true;
      if (name == names.end() || !name_matches(*name++, part)) return false;
    }
    return true;
  };
  return std::any_of(glob.alternatives().begin(), glob.alternatives().end(), leads_there);
}

bool belongs_to_pytest_target(const PathGlob& target, const fs::path& file) {
  const bool is_python = file.extension() == ".py";
  const bool governs =
      is_one_of(file.filename().native(),
                {"conftest.py", "__init__.py", "pytest.ini", ".pytest.ini", "pytest.toml",
                 ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"});
  const bool is_helper = is_python && is_in_test_folder(file) && !is_pytest_module(file);
  if ((governs || is_helper) && may_lie_in(target, file.parent_path())) return true;
  // The root holds much else than tests and their data.
  if (target.source() == ".") return is_python || is_in_test_folder(file);
  return target.covers(file.native());
}

// git doesn't see a program that is built, but it sees the source of the same name.
bool belongs_to_gtest_target(const PathGlob& target, const fs::path& file) {
  const auto is_built_from_it = [&](const Strings& names) {
    return !names.empty() && name_matches(names.back(), file.stem());
  };
  return target.matches(file.native()) ||
         (is_native_test_source(file) &&
          std::any_of(target.alternatives().begin(), target.alternatives().end(),
                      is_built_from_it));
}

// Or it goes with an item, as tests/a.in.golden and tests/a.out do with tests/a.in.
bool belongs_to_files_target(const PathGlob& target, const fs::path& file) {
  const fs::path bare = fs::path(file).replace_extension();
  return target.matches(file.native()) || target.matches(bare.native()) ||
         (is_in_test_folder(file) &&
          target.matches(bare.native() + fs::path(target.source()).extension().native()));
}

bool belongs_to_target(Kind kind, const PathGlob& target, const fs::path& file) {
  if (kind == Kind::Pytest) return belongs_to_pytest_target(target, file);
  if (kind == Kind::Gtest) return belongs_to_gtest_target(target, file);
  if (kind == Kind::Ctest) {
    return file.filename() == "CMakeLists.txt" || file.extension() == ".cmake" ||
           is_native_test_source(file);
  }
  if (kWithFiles.has(kind)) return belongs_to_files_target(target, file);
  // A command has no targets. Of a framework without a rule here, every file is in doubt.
  return !kWithCommand.has(kind);
}

std::vector<std::string_view> split_at_any(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

// The words of a script that may be paths which it reads.
void add_path_words(std::string_view script, Strings& words) {
  for (const std::string_view command : split_at_any(script, "\n;&|()`")) {
    const std::string_view input = command.substr(0, command.find('>'));
    const auto parts = split_at_any(input, " \t\"'<=:,");
    if (parts.empty() || is_one_of(parts.front(), {"echo", "printf", "touch", "mkdir", "rm"}))
      continue;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      words.emplace_back(parts[i]);
      // As in "$PWD/a.sh" and "$(pwd)/a.sh".
      if (parts[i].starts_with('$') || (i == 0 && parts[i].starts_with('/')))
        words.emplace_back(parts[i].substr(parts[i].find('/') + 1));
      // A variable may stand for any folder.
      if (const std::size_t slash = parts[i].find('/');
          parts[i].starts_with('$') && slash != std::string_view::npos &&
          !contains(parts[i].substr(0, slash), "PWD") && !parts[i].starts_with("$COORD_"))
        words.push_back(fmt::format("**{}", parts[i].substr(slash)));
    }
    // A name with spaces or commas is in quotes, or an element of a list.
    if (parts.size() == 1) continue;
    for (const std::string_view quoted : split_at_any(input, "\"'")) words.emplace_back(quoted);
  }
}

// What `make`, `python -m`, `pytest -p` and unittest's discovery load.
void add_implied_paths(Strings& words) {
  if (contains(words, "make")) words.emplace_back("Makefile");
  if (contains(words, "unittest") && (words.back() == "unittest" || contains(words, "discover")))
    words.emplace_back("**/test*.py");
  for (std::size_t i = 1, count = words.size(); i < count; ++i) {
    if (!is_one_of(words[i - 1], {"-m", "-p", "unittest"})) continue;
    std::string path = words[i];
    std::replace(path.begin(), path.end(), '.', '/');
    words.push_back(path + "{,.py}");
  }
}

}  // namespace

bool OwnFiles::any_changed(const Suite& suite, const MatrixEntry& entry) {
  context_.bytes_spent = 0;  // No entry's text is kept.
  const Draft draft = ShardMaker(suite, entry, context_).settle_entry();
  if (is_target(suite.kind, draft)) return true;

  const Scope scope{Level::Shard, suite.kind, &suite.matrix, &entry};
  const fs::path cwd = draft.spec.cwd.resolve({".", "."});
  const Winners winners(suite.layers, suite.kind);
  for (const Winner& winner : winners.all()) {
    if (is_named_in(*winner.assignment, scope, cwd)) return true;
  }
  if (suite.overrides == nullptr) return false;
  for (const Override& rule : suite.overrides->all()) {
    for (const KeyValue& assignment : rule.layer.assignments) {
      if (assignment.key->kinds.has(suite.kind) && is_named_in(assignment, scope, cwd)) return true;
    }
  }
  return false;
}

bool OwnFiles::any_named_by_hook(const Value& command) {
  Strings words;
  add_words_of(command, {}, words);
  return is_named_by(words, {}, Reach::Files);
}

bool OwnFiles::is_target(Kind kind, const Draft& entry) {
  Strings targets;
  for (const Placed& target : entry.targets) targets.push_back(target.text);
  const auto [known, fresh] = targeted_.try_emplace({kind, targets, entry.exclude});
  if (!fresh) return known->second;
  const GlobIndex excluded(GlobIndex::Style::Path,
                           kWithFiles.has(kind) ? entry.exclude : Strings());
  for (const std::string& target : targets) {
    for (const PathGlob& glob : globs_for(target)) {
      for (const std::string& file : changed_) {
        // A helper among the excluded tests may serve the others too.
        const bool is_item = kind != Kind::Pytest || is_pytest_module(file);
        if (belongs_to_target(kind, glob, file) && (!is_item || excluded.matches(file).empty()))
          return known->second = true;
      }
      if (kind == Kind::Pytest && links_to_a_change(glob)) return known->second = true;
    }
  }
  return false;
}

bool OwnFiles::links_to_a_change(const PathGlob& target) const {
  for (const PathGlob& modules : compile_globs({target.source(), target.source() + "/**/*.py"})) {
    for (const std::string& file : context_.disk.find(context_.root, modules)) {
      const std::string real =
          relative_if_under(context_.disk.resolve(context_.root / file), context_.root);
      if (real != file && contains(changed_, real)) return true;
    }
  }
  return false;
}

bool OwnFiles::is_named_in(const KeyValue& assignment, const Scope& scope, const fs::path& cwd) {
  const std::string_view key = assignment.key->name;
  const bool runs_tests = is_one_of(key, {"run", "list", "workers", "args"});
  if (!runs_tests &&
      !is_one_of(key, {"before", "after", "env", "python", "launcher_args", "service"}))
    return false;
  Strings words;
  add_words_of(*assignment.value, scope, words);
  add_implied_paths(words);
  if (runs_tests && contains(words, "pytest") && is_collected_by_pytest(words, cwd)) return true;
  return is_named_by(words, cwd, runs_tests ? Reach::Folders : Reach::Files) ||
         (key == "list" && is_named_by(words_behind(words, cwd), cwd, Reach::Folders));
}

bool OwnFiles::is_collected_by_pytest(const Strings& words, const fs::path& cwd) {
  Draft draft;
  for (auto word = std::find(words.begin(), words.end(), "pytest") + 1; word != words.end();
       ++word) {
    if (context_.disk.type_of(context_.root / cwd / *word) != Disk::Type::Missing)
      draft.targets.push_back({cwd / *word});
  }
  if (draft.targets.empty()) draft.targets.push_back({cwd / "."});
  return is_target(Kind::Pytest, draft);
}

bool OwnFiles::is_named_by(const Strings& words, const fs::path& cwd, Reach reach) {
  const auto names_a_change = [&](const fs::path& path) {
    const auto [known, fresh] = named_.try_emplace({path, reach});
    if (!fresh) return known->second;
    for (const PathGlob& glob : globs_for(path)) {
      if (glob.source().find_first_not_of("*./") == std::string::npos) continue;
      known->second |= std::any_of(changed_.begin(), changed_.end(), [&](const std::string& file) {
        return reach == Reach::Folders ? glob.covers(file) : glob.matches(file);
      });
    }
    return known->second;
  };
  return std::any_of(words.begin(), words.end(), [&](const std::string& word) {
    return names_a_change(word) || names_a_change(cwd / word);
  });
}

Strings OwnFiles::words_behind(const Strings& words, const fs::path& cwd) const {
  Strings behind;
  for (const std::string& word : words) {
    const fs::path file = context_.root / cwd / word;
    const Disk::Type type = context_.disk.type_of(file);
    if (type != Disk::Type::File && type != Disk::Type::Program) continue;
    const std::string text = context_.disk.read(file, kMiB).value_or("");
    if (text.find('\0') == std::string::npos) add_path_words(text, behind);
  }
  return behind;
}

void OwnFiles::add_words_of(const Value& value, const Scope& scope, Strings& words) {
  for (const Value* element : value.elements) add_words_of(*element, scope, words);
  for (const Member& member : value.members) add_words_of(*member.value, scope, words);
  std::string text;
  for (const Piece& piece : split_placeholders(value.text)) {
    const Meaning meaning = piece.is_placeholder ? meaning_of(piece, value, scope, context_)
                                                 : Meaning{Meaning::Type::Written, piece.text};
    if (meaning.type == Meaning::Type::Written) {
      text += meaning.text;
    } else {
      text += meaning.type == Meaning::Type::Root ? "." : "*";
    }
  }
  add_path_words(text, words);
}

std::vector<PathGlob> OwnFiles::globs_for(const fs::path& path) const {
  Strings forms;
  for (const fs::path& form : {path, context_.disk.resolve(context_.root / path)}) {
    std::string relative = relative_if_under(form, context_.root);
    if (relative.ends_with('/')) relative.pop_back();
    if (!relative.empty() && !relative.starts_with('/') && !contains(forms, relative))
      forms.push_back(std::move(relative));
  }
  return compile_globs(forms);
}

}  // namespace coord::manifest
