// Placeholders in scripts, checked against bash itself.
#include <rapidcheck.h>

#include <cstdio>

#include "coordinator/manifest/glob_index.h"
#include "coordinator/manifest/script.h"
#include "tests/unit/manifest/project.h"

namespace coord::manifest {
namespace {

using testing::HasSubstr;

class Script : public Project {
 protected:
  // In `script`, @ stands for a placeholder.
  static std::string manifest_of(std::string_view script) {
    std::string text = "vars: {v: ''}\nsuites:\n  a:\n    run: |-\n      ";
    for (const char c : script) {
      text += c == '@' ? "${{ vars.v }}" : c == '\n' ? "\n      " : std::string(1, c);
    }
    return text;
  }

  std::string output_of(std::string_view script, const std::string& value) {
    options.vars["v"] = value;
    start(manifest_of(script));
    std::string line = "env";
    for (const auto& [name, text] : shard("a").run.values) {
      line += " " + shell_word(name + "=" + on_node(text));
    }
    for (const std::string& word : on_node(shard("a").run.argv)) line += " " + shell_word(word);
    FILE* pipe = popen(line.c_str(), "r");  // NOLINT(cert-env33-c): every word is quoted.
    std::string output;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    return pclose(pipe) == 0 ? output : "failed";
  }
};

TEST_F(Script, AValueIsOneWordInEveryKindOfQuotes) {
  const std::string value = "a  'b' \"c\" $(echo d) `echo e` $HOME \\ * \n 测试 ${{ out }}";
  for (const char* script : {
           "printf '<%s>' x@y",
           "printf '<%s>' \"x@y\"",
           "printf '<%s>' 'x@y'",
           "printf '<%s>' $'x@\\x79'",
           "printf '<%s>' \"$(printf %s 'x'@y)\"",
           "printf '<%s>' \"`printf %s x@y`\"",
           "printf '<%s>' \"$( (true); case a in a) printf %s x@y;; esac)\"",
           "printf '<%s>' \"${UNSET_NAME:-x@y}\"",
           "# it's @\n: \\' a#b \"'\"; printf '<%s>' x@y",
           ": <<-'E' $((1 << 2))\nit's\n\tE\n[[ a == \"]]\" ]] || printf '<%s>' x@y",
           "read -rd '' v <<< x@y || printf '<%s>' \"$v\"",
       }) {
    EXPECT_EQ(output_of(script, value), "<x" + value + "y>") << script;
  }
}

TEST_F(Script, AFailureInTheMiddleOrLeftOfAPipeFails) {
  EXPECT_EQ(output_of("false\ntrue", ""), "failed");
  EXPECT_EQ(output_of("false | cat", ""), "failed");
}

TEST_F(Script, APlaceholderIsRefusedWhereTheShellWouldEvaluateIt) {
  for (const char* script :
       {"echo $(( (1) + @ ))", "((@ > 1))", "for ((i = 0; i < @; i++)); do :; done", "echo $[@]",
        "if [[ \"@\" -gt 1 ]]; then :; fi", "echo \"${a[@]}\"", "echo ${a:@}", "a[@]=1",
        "echo $(( $(echo @) ))", "cat <<E\n@\nE", "cat <<'E' | cat\nx\n@\nE", "echo \\@"}) {
    EXPECT_THAT(mistakes(manifest_of(script)), HasSubstr("hint: set a variable with env"))
        << script;
  }
}

rc::Gen<std::string> text_from(const Strings& parts) {
  return rc::gen::map(rc::gen::container<Strings>(rc::gen::elementOf(parts)),
                      [](const Strings& chosen) { return join(chosen, ""); });
}

TEST(Properties, EveryHoleOfAnyScriptGetsASpot) {
  const Strings parts = {"'",  "\"", "$'", "$(", "((", ")",  "[[ ", " ]]", "${",   "}",
                         "<<", "\n", "#",  "\\", "`",  "a[", "]=",  " ",   {kHole}};
  EXPECT_TRUE(rc::check([&] {
    const std::string script = *text_from(parts);
    RC_ASSERT(std::ssize(find_spots(script)) == std::count(script.begin(), script.end(), kHole));
  }));
}

TEST(Properties, AnIndexFindsWhatTryingEveryGlobFinds) {
  const auto globs =
      text_from({"a", "b", "/", "/", "*", "**", "?", "{a,b/a}", ".", "abab", "[abab]", "\\abab"});
  const auto paths = text_from({"a", "b", "/", "a/", "*", "abab"});
  EXPECT_TRUE(rc::check([&] {
    const auto sources = *rc::gen::container<Strings>(20, rc::gen::resize(5, globs));
    const std::string path = *rc::gen::resize(6, paths);
    std::vector<std::size_t> covering;
    std::vector<std::size_t> matching;
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (const auto glob = PathGlob::compile(sources[i]); glob && glob->covers(path))
        covering.push_back(i);
      if (id_matches(sources[i], path)) matching.push_back(i);
    }
    RC_ASSERT(GlobIndex(GlobIndex::Style::Path, sources).matches(path) == covering);
    RC_ASSERT(GlobIndex(GlobIndex::Style::Id, sources).matches(path) == matching);
  }));
}

}  // namespace
}  // namespace coord::manifest
