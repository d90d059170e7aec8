// The files that some commits changed, and how close a test is to them. It goes by names alone, so
// it serves every language, and is only ever a hint.
#pragma once

#include <set>

#include "common/model/shard.h"
#include "common/os/files.h"

namespace coord {

// What a test is called, and the words of its file or its command.
struct TestSource {
  std::string item;
  std::string text;

  static TestSource of(const fs::path& root, const ShardSpec& spec);
};

struct Closeness {
  bool is_edited = false;
  bool is_namesake = false;  // As test_io.py is of io.py.
  // The changed files and functions that it names, and the changed files' folders that hold it.
  std::set<std::string> links;
  bool names_change = false;

  [[nodiscard]] bool is_close() const { return is_edited || is_namesake || names_change; }
};

class Change {
 public:
  Change() = default;
  // `files` are relative to the root.
  explicit Change(const Strings& files);
  // Both block, and give an empty change if the clone lacks a commit.
  static Change between(const fs::path& root, const std::string& from, const std::string& to);
  // Up to the work tree, with the names of the functions that were edited.
  static Change since(const fs::path& root, const std::string& from);

  [[nodiscard]] bool empty() const { return files_.empty(); }
  // The files that both have changed.
  [[nodiscard]] Change shared_with(const Change& other) const;
  [[nodiscard]] Closeness closeness_of(const TestSource& test) const;

 private:
  std::set<std::string> files_;
  std::set<std::string, std::less<>> subjects_;  // The files' names, without "test" or a suffix.
  std::set<std::string, std::less<>> words_;
  std::set<std::string> folders_;
};

}  // namespace coord
