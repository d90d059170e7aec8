#include "coordinator/workspace/change.h"

#include <algorithm>

#include "common/base/pattern.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// "io" for tests/test_io.py, io_test.cc, src/_io.cu and io/__init__.py.
std::string subject_of(const fs::path& file) {
  static const Pattern kSubject =
      *Pattern::compile(R"(^(?i:tests?_)?_*(.+?)(?:_(?:unit)?tests?|Tests?)?$)");
  const fs::path name = file.stem() == "__init__" ? file.parent_path().filename() : file.stem();
  const std::vector<Strings> found = kSubject.all_matches(name.native());
  return found.empty() ? name.native() : found.front()[1];
}

template <class Visit>
void visit_words(std::string_view text, const Visit& visit) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  for (const char* at = text.begin(); at != text.end();) {
    const char* const start = std::find_if(at, text.end(), is_letter);
    at = std::find_if_not(start, text.end(), is_letter);
    visit(std::string_view(start, at));
  }
}

}  // namespace

TestSource TestSource::of(const fs::path& root, const ShardSpec& spec) {
  constexpr std::size_t kMostBytes = 1 << 20;
  TestSource source{spec.item};
  if (spec.item_is_file && spec.framework != Framework::Gtest && is_file(root / spec.item))
    source.text = read_file(root / spec.item, kMostBytes).value_or("");
  for (const NodeText& word : spec.run.argv) source.text += " " + word.encoded();
  return source;
}

Change::Change(const Strings& files) : files_(files.begin(), files.end()) {
  for (const fs::path file : files) {
    subjects_.insert(subject_of(file));
    words_.insert(file.stem() == "__init__" ? subject_of(file) : file.stem().native());
    if (file.has_parent_path()) folders_.insert(file.parent_path());
  }
  subjects_.erase("");
  words_.erase("");
}

Change Change::between(const fs::path& root, const std::string& from, const std::string& to) {
  const auto names = run_git(root, {"diff-tree", "-r", "--name-only", "-z", "--relative",
                                    "--end-of-options", from, to, "--"});
  return Change(git_names(names.value_or("")));
}

Change Change::since(const fs::path& root, const std::string& from) {
  constexpr std::size_t kMostFilesToRead = 200;
  Change change(changed_files(root, from).value_or(Strings{}));
  if (change.empty() || change.files_.size() > kMostFilesToRead) return change;
  // git heads each hunk with the last line before it that isn't indented.
  static const Pattern kDefinition = *Pattern::compile(R"(^@@ .*? @@ .*?(\w+)(?:\(|:$))");
  const auto patch = run_git(root, {"diff-index", "-U0", "--end-of-options", from, "--", "."});
  for (const Strings& match : kDefinition.all_matches(valid_utf8(patch.value_or(""))))
    change.words_.insert(match[1]);
  return change;
}

Change Change::shared_with(const Change& other) const {
  Strings files;
  std::ranges::set_intersection(files_, other.files_, std::back_inserter(files));
  return Change(files);
}

Closeness Change::closeness_of(const TestSource& test) const {
  if (empty()) return {};
  Closeness closeness{.is_edited = files_.contains(test.item),
                      .is_namesake = subjects_.contains(subject_of(test.item))};
  visit_words(test.text, [&](std::string_view word) {
    if (words_.contains(word)) closeness.links.emplace(word);
  });
  closeness.names_change = !closeness.links.empty();
  for (fs::path folder = test.item; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (folders_.contains(folder)) closeness.links.insert(folder.native() + "/");
    closeness.names_change |= files_.contains(folder / "conftest.py");
  }
  return closeness;
}

}  // namespace coord
