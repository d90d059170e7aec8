#include "agent/process/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/json_fields.h"

namespace coord {
namespace {

// Opening a FIFO that nobody reads would wait for ever.
Result<Fd> open_output(const std::string& path) {
  auto fd = open_file(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK);
  if (fd) fcntl(fd->get(), F_SETFL, O_APPEND);
  return fd;
}

}  // namespace

Result<pid_t> start(const Launch& launch, bool new_group) {
  const auto output = open_output(launch.output);
  COORD_TRY(output);
  const auto capture = launch.capture.empty() ? Fd() : open_output(launch.capture);
  COORD_TRY(capture);
  return spawn({.argv = launch.argv,
                .cwd = launch.cwd,
                .fds = {{STDOUT_FILENO, (*capture ? *capture : *output).get()},
                        {STDERR_FILENO, output->get()}},
                .new_group = new_group,
                .debuggable = true},
               launch.env);
}

Result<> save_launch(const fs::path& file, const Launch& launch) {
  return write_file(file, to_json_text(launch));
}

Result<Launch> load_launch(const fs::path& file) {
  return read_file(file, 64 << 20).and_then(from_json_text<Launch>);
}

void prepend_path(Environment& env, const std::string& name, const fs::path& folder) {
  std::string& value = env[name];
  if (value == folder.native() || value.starts_with(folder.native() + ":")) return;
  value = value.empty() ? folder.native() : folder.native() + ":" + value;
}

}  // namespace coord
