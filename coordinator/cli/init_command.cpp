// The commands that help to set coord up.
#include <fcntl.h>
#include <unistd.h>

#include "coordinator/cli/commands.h"
#include "coordinator/init/first_manifest.h"

namespace coord {
namespace {

Result<> create_manifest(const std::string& text) {
  // O_EXCL also refuses a link, and a file that appeared while the project was being read.
  const auto file = open_file(kDefaultManifest, O_WRONLY | O_CREAT | O_EXCL);
  COORD_TRY(file);
  const auto written = write_all(file->get(), text);
  if (written) return {};
  unlink(kDefaultManifest);
  return fail("can't write {}: {}", kDefaultManifest, written.error().message);
}

Result<int> init_project(const InitCommand& command) {
  std::error_code error;
  if (!command.print && fs::exists(fs::symlink_status(kDefaultManifest, error))) {
    return fail("{} exists already\n  hint: `coord init --print` shows what would be written",
                kDefaultManifest);
  }
  const fs::path root = fs::current_path(error);
  if (error) return fail("can't find the current folder: {}", error.message());
  const auto manifest = draft_manifest(root);
  COORD_TRY(manifest);
  for (const std::string& text : manifest->warnings) fmt::print(stderr, "warning: {}\n", text);
  if (command.print) return execute(PrintCommand{manifest->text});

  COORD_TRY(create_manifest(manifest->text));
  fmt::print("Wrote {}, for\n  {}\n", kDefaultManifest, join(manifest->suites, "\n  "));
  fmt::print("{}", manifest->uses_gpus
                       ? "Each shard gets a GPU of its own. Next:\n  coord run\n"
                         "  coord run --simulate 1x2    # on a machine without GPUs\n"
                       : "The sources show no use of GPUs, so the shards get none. Next:\n"
                         "  coord run\n");
  return 0;
}

}  // namespace

int execute(const InitCommand& command) {
  const Result<int> code = init_project(command);
  return code ? *code : refuse(code.error());
}

int execute(const PrintCommand& command) {
  const auto written = write_all(STDOUT_FILENO, command.text);
  return written ? 0 : refuse({"can't write the output: " + written.error().message});
}

}  // namespace coord
