#include <fmt/core.h>

#include "common/base/version.h"
#include "coordinator/cli/usage.h"

namespace coord {
namespace {

constexpr std::string_view kManEnd = R"(.SH EXIT STATUS
A manifest's exit_codes may change 1, 3 and 4.
.TP
.B 0
Everything that was selected ran, and nothing failed.
.TP
.B 1
A test, a metric or a gate failed.
.TP
.B 2
The usage or the manifest is wrong, and no test ran.
.TP
.B 3
Nothing failed, but something could not run.
.TP
.B 4
A filter or a path matched nothing, or a suite had no case that ran.
.TP
.B 130, 143
The run was cancelled by SIGINT or SIGTERM.
.SH ENVIRONMENT
.TP
.B COORD_NODES
Default flags that say where to run, such as \-\-ssh gpu[1\-4].
.TP
.B COORD_LOCK_DIR
The folder in which the runs on a node lease its GPUs.
.TP
.B NO_COLOR
Turns colours off.
.SH SEE ALSO
The manual is in share/doc/coord/docs under the prefix of the installation.
)";

// One line of text, which roff can't take for a request.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      case '`': escaped += "\\(ga"; break;
      case '"': escaped += "\\(dq"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string roff_examples(const Strings& examples) {
  if (examples.empty()) return "";
  std::string text = ".PP\n.RS 4\n.EX\n";
  for (const std::string& example : examples) text += roff(example) + "\n";
  return text + ".EE\n.RE\n";
}

std::string roff_flag(const FlagUsage& flag) {
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(flag.names, ", ")),
                     roff(flag.value), roff(flag.help));
}

std::string roff_command(const CommandUsage& command) {
  std::string heading = command.name;
  std::string body;
  for (const FlagUsage& argument : command.arguments) {
    heading += argument.required ? " " + argument.names[0] : " [" + argument.names[0] + "]";
    body += roff_flag(argument);
  }
  Strings groups;
  for (const FlagUsage& flag : command.flags) {
    if (!contains(groups, flag.group)) groups.push_back(flag.group);
  }
  for (const std::string& group : groups) {
    if (group != groups.front()) body += fmt::format(".PP\n{}:\n", roff(group));
    for (const FlagUsage& flag : command.flags) {
      if (flag.group == group && !contains(flag.names, "--help")) body += roff_flag(flag);
    }
  }
  return fmt::format(".SS \"{}\"\n{}\n{}{}", roff(heading), roff(command.help),
                     roff_examples(command.examples), body);
}

}  // namespace

std::string man_page(const CommandUsage& top) {
  std::string page = fmt::format(R"(.TH COORD 1 "" "coord {}"
.nh
.ad l
.SH NAME
coord \- a test runner for GPU clusters
.SH SYNOPSIS
\fBcoord\fR \fICOMMAND\fR [\fIFLAGS\fR]
.br
\fBcoord\fR [\fICOMMAND\fR] \fB\-\-help\fR
.br
\fBcoord \-\-version\fR
.SH DESCRIPTION
{}
{}.SH COMMANDS
)",
                                 version(), roff(top.help), roff_examples(top.examples));
  for (const CommandUsage* command : all_commands(top)) {
    if (command->commands.empty()) page += roff_command(*command);
  }
  return page.append(kManEnd);
}

}  // namespace coord
