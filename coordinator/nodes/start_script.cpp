#include "coordinator/nodes/start_script.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "common/os/agent_files.h"
#include "common/wire/tunnel.h"

namespace coord {
namespace {

constexpr std::string_view kStartFunctions = R"sh(
say() { printf '%s%s\n' "$mark" "$*"; }

give_up() {
  say failed "$(printf %s "$*" | tr '\n' ' ')"
  exit 1
}

# Sets $agent if the folder holds this very build, whole and able to run.
try_folder() {
  [ "$("$1/coord-agent" "$identity_flag" 2>/dev/null </dev/null)" = "$identity" ] &&
    agent=$1/coord-agent
}

# Under /tmp, say, another user of the node could have made that path.
has_our_owners() {
  step=$own_folder/coord-agent found=
  while [ -n "$step" ]; do
    found="$found$(stat -c %u "$step" 2>/dev/null) "
    step=${step%/*}
  done
  [ "$found" = "$owners" ]
}

# For a node that can't run this build. The coordinator checks the version. A login without a
# terminal often lacks ~/.local/bin, where pip and the manual put coord.
use_installed_or_give_up() {
  agent=$(command -v coord-agent) && return
  agent=$(PATH=$PATH:$HOME/.local/bin && command -v coord) && subcommand=agent ||
    give_up "$1. Install the same version of coord there, on its PATH or in ~/.local/bin"
}

runs_programs() {
  trial=$(mktemp "$1/.new.XXXXXX") && echo '#!/bin/sh' >"$trial" && chmod u+x "$trial" && "$trial"
  set -- $?
  rm -f "$trial"
  return "$1"
}

# Programs are run from it, so nobody else may own it.
choose_cache() {
  obstacles= noexec=
  for cache in "${XDG_CACHE_HOME:-$HOME/.cache}/coord/agents" \
    "${TMPDIR:-/tmp}/coord-agents-$(id -u)" "/var/tmp/coord-agents-$(id -u)" \
    "/dev/shm/coord-agents-$(id -u)"; do
    if ! (umask 077 && mkdir -p "$cache") 2>/dev/null ||
      [ -L "$cache" ] || [ ! -O "$cache" ] || [ ! -w "$cache" ]; then
      obstacles="$obstacles; $cache can't be written"
    elif ! runs_programs "$cache" 2>/dev/null </dev/null; then
      noexec=${noexec:-$cache}
      obstacles="$obstacles; $cache is mounted noexec"
    else
      [ -z "$noexec" ] || say "$noexec is mounted noexec, so the agent goes in $cache"
      return
    fi
  done
  give_up "it has no folder for the agent:${obstacles#;}"
}

# Keeps the three that were last used, and any that is in use.
evict() {
  ls -t "$cache" | tail -n +4 | while read -r old; do
    flock -n "$cache/$old/$in_use" rm -rf "${cache:?}/$old"
  done
  find "$cache" -maxdepth 1 -name '.new.*' -mmin +60 -exec rm -rf {} +
}

receive() {
  new=$(mktemp -d "$cache/.new.XXXXXX" 2>&1) || give_up "can't copy the agent: $new"
  trap 'rm -rf "$new"' EXIT
  trap 'exit 1' HUP PIPE TERM
  say lacks
  read -r size || exit 1
  words=$(head -c "$size" | tar -xzmof - -C "$new" 2>&1) ||
    give_up "can't unpack the agent in $cache: $(printf '%s\n' "$words" | head -n 1)"
  if ! words=$("$new/coord-agent" "$identity_flag" 2>&1 </dev/null); then
    use_installed_or_give_up "the agent, built with $libc, can't run with this node's $(
      getconf GNU_LIBC_VERSION 2>/dev/null || echo C library
    ): $(printf '%s\n' "$words" | head -n 1)"
  elif [ "$words" != "$identity" ]; then
    give_up "coord's own files changed while it was starting"
  # A rename, which fails if another run was first. A copy that is there may also be damaged.
  elif ! mv -T "$new" "$copy" 2>/dev/null && ! try_folder "$copy"; then
    mv -T "$copy" "$new.old" && rm -rf "$new.old"
    mv -T "$new" "$copy"
  fi
  rm -rf "$new"
  trap - EXIT HUP PIPE TERM
  [ -n "$agent" ] || try_folder "$copy" || give_up "can't put the agent in $copy"
}

find_agent() {
  agent= subcommand=
  if [ "$(uname -sm)" != "$system" ]; then
    use_installed_or_give_up "it is $(uname -sm), and this coord is built for $system"
    return
  fi
  has_our_owners && try_folder "$own_folder" && return
  installed=$(command -v coord-agent || command -v coord) && installed=$(readlink -f "$installed") &&
    try_folder "${installed%/*}" && return
  choose_cache
  copy=$cache/$identity
  touch -c "$copy"
  try_folder "$copy" && return
  receive
  evict >/dev/null 2>&1 </dev/null
}
)sh";

std::string own_libc() {
  std::array<char, 64> name{};
  confstr(_CS_GNU_LIBC_VERSION, name.data(), name.size());
  return name.data();
}

// Of the agent and of each folder above it.
std::string own_owners() {
  std::string owners;
  for (fs::path path = program_folder() / "coord-agent"; path.has_relative_path();
       path = path.parent_path()) {
    struct stat status {};
    lstat(path.c_str(), &status);
    owners += fmt::format("{} ", status.st_uid);
  }
  return owners;
}

std::string own_system() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {}", system.sysname, system.machine);
}

}  // namespace

std::string start_script(const std::string& identity, const Strings& agent_flags,
                         std::string_view prelude) {
  // In braces, so that nothing runs if only a part arrives.
  std::string script = "{\n";
  const auto set = [&](std::string_view name, std::string_view value) {
    script += fmt::format("{}={}\n", name, shell_word(value));
  };
  set("mark", kStartUpMark);
  set("identity", identity);
  set("identity_flag", kIdentityArgument);
  set("in_use", kInUseFile);
  set("own_folder", program_folder().native());
  set("owners", own_owners());
  set("system", own_system());
  set("libc", own_libc());
  Strings flags;
  for (const std::string& flag : agent_flags) flags.push_back(shell_word(flag));
  return script +
         fmt::format(
             "{}\nsay here\nset -- {}\n{}\nfind_agent\nexec \"$agent\" $subcommand \"$@\"\n}}\n",
             kStartFunctions, join(flags, " "), prelude);
}

Strings script_reader(std::size_t script_bytes) {
  return {"/bin/sh", "-c", fmt::format(R"sh(eval "$(head -c {})")sh", script_bytes)};
}

}  // namespace coord
