// How a manifest's text is read, and what is said of its mistakes.
#include "tests/unit/manifest/project.h"

namespace coord::manifest {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

struct Mistake {
  std::string text;
  std::string place;
  std::string words;
};

class Reading : public Project {
 protected:
  void expect_refused(const std::vector<Mistake>& cases) {
    for (const Mistake& mistake : cases) {
      EXPECT_THAT(mistakes(mistake.text),
                  AllOf(HasSubstr("m.yaml:" + mistake.place + ": error"), HasSubstr(mistake.words)))
          << mistake.text;
    }
  }

  // The keys start on line 3, in column 5.
  static std::string suite(const Strings& keys) {
    return "suites:\n  a:\n    " + join(keys, "\n    ") + "\n";
  }
};

TEST_F(Reading, AllMistakesComeTogetherWithLineCaretAndHint) {
  EXPECT_EQ(mistakes(suite({"run: x", "timeout: soon", "gpu: 2"})),
            "m.yaml:4:14: error: \"timeout\" can't be \"soon\"\n"
            "  4 |     timeout: soon\n"
            "    |              ^\n"
            "  hint: it takes a duration of up to ten years, like 90, 0.5s, 10m or 1h30m\n"
            "m.yaml:5:5: error: unknown key \"gpu\"\n"
            "  5 |     gpu: 2\n"
            "    |     ^\n"
            "  hint: did you mean \"gpus\"?");
}

TEST_F(Reading, WhatYamlCppLetsThroughOrMisnamesIsRefusedByItsCause) {
  expect_refused({
      {"", "1:1", "empty"},
      {",", "1:1", "unexpected text"},
      {"- a\n", "1:1", "a map of keys"},
      {suite({"run: x", "run: y"}), "4:5", "duplicate key \"run\": it is already set at m.yaml:3"},
      {suite({"run: \"x", "gpus: 0"}), "3:10", "never closed"},
      {suite({"run: \"x", "gpus: 0", "skip: \"y\""}), "3:10", "never closed"},
      {suite({"run: x"}) + "---\nsuites: {}\n", "4:1", "second YAML document"},
      {"{suites: {a: {run: x}}} junk\n", "1:25", "unexpected text"},
      {suite({"run: x", "env: {A: b} junk"}), "4:17", "remove what follows"},
      {suite({"run: !foo x"}), "3:10", "unknown YAML tag"},
      {suite({"run: ! grep -q error log"}), "3:10", "unknown YAML tag"},
      {suite({"run: x", "gpus:", "cpus: 1"}), "4:5", "\"gpus\" has an empty value"},
      {suite({"pytest:", "  -", "  - b"}), "4:7", "empty value"},
      {suite({"run: caf\xE9"}), "3:13", "not valid UTF-8"},
      {suite({"run: a\0b"s}), "3:11", "NUL"},
      {suite({R"(run: "a\0b")"}), "3:10", "NUL"},
      {"suites:\n\ta:\n\t\trun: x\n", "2:1", "tab"},
      {"suites:\n\xC2\xA0 a:\n    run: x\n", "2:1", "no-break space"},
      {suite({"files: *.py"}), "3:12", "put a glob in quotes"},
      {suite({"files: [a, **/*.py]"}), "3:16", "put a glob in quotes"},
      {suite({"run: [python, ${{ file }}]"}), "3:19", "needs quotes"},
      {suite({"run: x", "env: {A: x/${{ out }}}"}), "4:16", "needs quotes"},
      {suite({"run: echo a: b"}), "3:16", "in quotes"},
      {suite({"run: [a, b", "gpus: 0"}), "3:10", "bracket"},
      {suite({"run: x", R"(logs: {grep: "\d+"})"}), "4:21", "single quotes"},
      {"x-a: &a [*a]\n", "1:10", "inside the value that it names"},
      {"a: " + std::string(100, '[') + std::string(100, ']'), "1:67", "nested"},
      {suite({"<<: 3", "run: x"}), "3:5", "takes a map"},
  });
}

TEST_F(Reading, BadKeysAndValuesAreRefused) {
  expect_refused({
      {"suites: {}\n", "1:1", "no suites"},
      {"suits: {}\n", "1:1", "did you mean \"suites\"?"},
      {"version: 2\n" + suite({"run: x"}), "1:10", "version"},
      {"root: nowhere\n" + suite({"run: x"}), "1:7", "not a folder"},
      {"exit_codes: {failed: 0}\n" + suite({"run: x"}), "1:22", "green"},
      {"outputs: {junit: a/../../j.xml}\n" + suite({"run: x"}), "1:18", "not under the root"},
      {"outputs: {junit: m.yaml}\n" + suite({"run: x"}), "1:18", "is a manifest"},
      {"defaults: {gpus: x}\n" + suite({"run: x", "gpus: 1"}), "1:18", "whole number"},
      {"suites: {a/b: {run: x}}", "1:10", "can't name a suite"},
      {suite({"gpus: 1"}), "2:3", "nothing to run"},
      {suite({"run: ' '"}), "3:10", "holds no command"},
      {suite({"pytest: []"}), "3:13", "lists no path"},
      {suite({"run: x", "if_changed: ./../lib"}), "4:17", "no change is seen"},
      {suite({"run: x", "if_changed: '{src,..}'"}), "4:17", "no change is seen"},
      {suite({"run: x", "if_changed: [src, src/../lib]"}), "4:23", "no change is seen"},
      {suite({"files: a"}), "3:5", "needs \"run\""},
      {suite({"pytest: t", "run: x"}), "4:5", "can't be used in a \"pytest\" suite"},
      {suite({"run: x", "args: [-v]"}), "4:5", "can't be used in a \"run\" suite"},
      {suite({"run: x", "gpus: 1.5"}), "4:11", "whole number"},
      {suite({"run: x", "timeout: 0"}), "4:14", "at once"},
      {suite({"pytest: t", "nodes: 2"}), "4:12", "launcher"},
      {suite({"run: x", "ranks_per_node: 2"}), "4:5", "needs \"launcher\""},
      {suite({"run: x", "env: {CUDA_VISIBLE_DEVICES: 0}"}), "4:11", "\"gpus\""},
      {suite({"run: x", "env: {a-b: 0}"}), "4:11", "can't name a variable"},
      {suite({"run: x", "ports: [8080]"}), "4:13", "picks a free port"},
      {suite({"run: x", "expect: {output: '('}"}), "4:22", "RE2"},
      {suite({"run: x", "logs: {drop: ../x}"}), "4:18", "leaves the folder"},
      {suite({"run: x", "retry: {cuont: 2}"}), "4:13", "did you mean \"count\"?"},
      {suite({"run: x", "needs: b"}), "4:12", "unknown suite"},
      {"suites:\n  a: {run: x, needs: b}\n  b: {run: x, needs: a}", "3:22", "a -> b -> a"},
      {suite({"run: x", "matrix: {n: [1, 1]}"}), "4:21", "twice"},
      {suite({"run: x", "matrix: {n: []}"}), "4:17", "no values"},
      {suite({"run: x", "matrix: {n: [1], exclude: {n: 1}}"}), "4:13", "no entries"},
      {suite({"run: x", "matrix: {n: [1, z]}", "gpus: ${{ matrix.n }}"}), "5:11", "a[n=z]"},
  });
}

TEST_F(Reading, PlaceholdersAndOverridesAreCheckedWithoutItems) {
  const auto with_override = [](const std::string& rule) {
    return suite({"pytest: t", "overrides:", "- " + rule});
  };
  expect_refused({
      {suite({"run: |", "  a ${{ out }}", "  b ${{ fiel }}"}), "5:9", "did you mean \"file\"?"},
      {suite({"run: a ${{ file }}"}), "3:12", "has no value"},
      {suite({"run: a ${{ out"}), "3:12", "never closed"},
      {suite({"run: a ${{ vars.x }}"}), "3:12", "not declared"},
      {suite({"run: a ${{ matrix.x }}"}), "3:12", "no matrix key"},
      {suite({"pytest: ${{ root }}/t"}), "3:13", "relative path"},
      {with_override("{match: {contents: '(a)'}, gpus: '${{ match.2 }}'}"), "5:41", "1 group"},
      {with_override("{match: {path: x}, gpus: many}"), "5:32", "whole number"},
      {with_override("{match: {path: x}, nodes: 2}"), "5:33", "launcher"},
      {with_override("{match: {path: x}, needs: b}"), "5:26", "whole suite"},
      {with_override("{match: {path: x}}"), "5:7", "sets nothing"},
      {with_override("{gpus: 2}"), "5:7", "no \"match\""},
  });
}

TEST_F(Reading, AVariableMustBeDeclaredToBeSet) {
  options.vars = {{"modle", "x"}};
  EXPECT_THAT(mistakes("vars: {model: a}\n" + suite({"run: x"})), HasSubstr("mean \"model\"?"));
}

TEST_F(Reading, ManifestsAsPeopleSaveThemReadLikeCleanOnes) {
  const std::u16string wide = u"suites:\r\n  a:\r\n    run: [测😀]\r\n    gpus: 2\r\n";
  std::string little = "\xFF\xFE";
  std::string big;
  for (const char16_t unit : wide) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  const std::string clean = suite({"run: [测😀]", "gpus: '2'"});
  for (const std::string& text : {
           little,
           big,
           "\xEF\xBB\xBF---\n" + clean + "...\n",
           clean + "---\n# end\n",
           "{\n\t\"suites\": {\"a\": {\"run\": [\"测😀\"], \"gpus\": 2}}\n}"s,
           "x-a: &a {gpus: 2, run: no}\nx-b: &b {gpus: 3}\n" +
               suite({"run: [测😀]", "<<: [*a, *b]"}),
       }) {
    start(text);
    EXPECT_THAT(on_node(shard("a").run.argv), ElementsAre("测😀"));
    EXPECT_EQ(shard("a").demand.gpus, 2);
  }
}

TEST_F(Reading, AMessageIsShortAndSafeToPrint) {
  const std::string padding(100'000, 'x');
  const std::string message =
      mistakes("suites: {a: {run: " + padding + R"(, "\e[2J": 1, cwd: )" + padding + "}}");
  EXPECT_THAT(message, HasSubstr(R"(unknown key "\x1b[2J")"));
  EXPECT_LT(message.size(), 500);
}

TEST_F(Reading, BombsAreRefused) {
  std::string aliases = "x-0: &a0 [x, x]\n";
  Strings axes;
  for (int i = 1; i < 60; ++i) {
    aliases += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    axes.push_back(fmt::format("k{}: [1, 2, 3]", i));
  }
  EXPECT_THAT(mistakes(aliases), HasSubstr("aliases written out"));
  EXPECT_THAT(mistakes(suite({"run: x", "matrix: {" + join(axes, ", ") + "}"})),
              HasSubstr("more than 500000 shards"));
  options.max_shards = 10;
  EXPECT_THAT(mistakes(suite({"run: " + std::string(500'000, 'x'), "matrix: {n: [1, 2, 3]}"})),
              HasSubstr("settings of all shards"));
}

TEST_F(Reading, DefaultsOfIncludedSuitesDoNotLeak) {
  disk.add("ci/shared.yaml", "defaults: {gpus: 3, cpus: 3}\nvars: {v: low}");
  disk.add("ci/team.yaml",
           "root: /\ninclude: shared.yaml\ndefaults: {soft_fail: true}\nsuites: {t: {run: x}}");
  start(
      "include: [ci/shared.yaml, ci/team.yaml]\ndefaults: {cpus: 5, timeout: 1}\n"
      "vars: {v: top}\n" +
      suite({"run: ['${{ vars.v }}']"}));
  EXPECT_EQ(planner->rules().root, "/repo");
  EXPECT_TRUE(shard("t").soft_fail);
  EXPECT_EQ(shard("t").timeout, std::chrono::seconds(1));
  EXPECT_FALSE(shard("a").soft_fail);
  EXPECT_EQ(shard("a").demand.gpus, 3);
  EXPECT_EQ(shard("a").demand.cpus, 5);
  EXPECT_THAT(on_node(shard("a").run.argv), ElementsAre("top"));
}

TEST_F(Reading, BadIncludesAreRefused) {
  disk.add("loop.yaml", "include: m.yaml");
  disk.add("twin.yaml", suite({"run: x"}));
  EXPECT_THAT(mistakes("include: loop.yaml"), HasSubstr("loop.yaml:1:10: error: include cycle"));
  expect_refused({{"include: gone.yaml", "1:10", "no file"},
                  {"include: twin.yaml\n" + suite({"run: x"}), "3:3", "defined at twin.yaml:2"}});
}

TEST_F(Reading, OnARealDiskTheRootIsTheWorkTreeAndOnlyProgramsAreGtests) {
  const auto folder = TempFolder::create_short();
  ASSERT_TRUE(folder);
  const fs::path root = fs::canonical(folder->path());
  for (const char* name : {".git", "b/a_test", "b/b_test", "b/sub_test/x", ".venv/test_x.py"}) {
    ASSERT_TRUE(replace_file(root / name, ""));
  }
  fs::permissions(root / "b/a_test", fs::perms::owner_all);
  ASSERT_TRUE(replace_file(root / "ci/test_lost.py", ""));
  ASSERT_TRUE(replace_file(root / "ci/m.yaml", suite({"gtest: b/*_test"})));
  auto loaded = Planner::load(root / "ci/m.yaml", {});
  ASSERT_TRUE(loaded);
  EXPECT_EQ(loaded->rules().root, root);
  EXPECT_THAT(loaded->start().shards, ElementsAre(testing::Field(&ShardSpec::id, "a/b/a_test")));
  EXPECT_THAT(loaded->unclaimed_files(), ElementsAre("ci/test_lost.py"));

  fs::create_directory_symlink(root.parent_path(), root / "up");
  ASSERT_TRUE(replace_file(root / "m.yaml", "outputs: {junit: up/j.xml}\n" + suite({"run: x"})));
  EXPECT_THAT(Planner::load(root / "m.yaml", {}).error().message, HasSubstr("symbolic link"));
}

}  // namespace
}  // namespace coord::manifest
