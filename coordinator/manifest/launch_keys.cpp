// The keys that say how a shard's processes are started.
#include <algorithm>

#include "common/launch/gpu_vendors.h"
#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

ContainerSpec& container_of(Draft& draft) {
  return draft.spec.container ? *draft.spec.container : draft.spec.container.emplace();
}

void read_container(Reader& in, const Value& value, Draft& draft) {
  if (value.is(Value::Type::Map) && value.find("image") == nullptr) {
    in.refuse(value, "\"container\" has no \"image\"", "add one, like image: ubuntu:24.04");
  }
  read_record(in, value, draft);
  if (container_of(draft).image == "none") draft.spec.container.reset();
}

void read_image(Reader& in, const Value& value, Draft& draft) {
  const auto image = in.word(value);
  if (!image) return;
  if (image->starts_with('-') || contains(*image, " ") || one_line(*image) != *image) {
    in.refuse(value, fmt::format("{} can't name an image", quote(*image)),
              "write REGISTRY/NAME:TAG; the engine's flags go in \"container\": {args: [...]}");
  }
  container_of(draft).image = *image;
}

// SOURCE[:TARGET][:ro]
void read_mounts(Reader& in, const Value& value, Draft& draft) {
  for (const Value* element : elements_of(value)) {
    const auto text = in.node_text(*element);
    if (!text) continue;
    std::vector<std::string_view> parts = split(text->encoded(), ':');
    const bool read_only = parts.size() > 1 && parts.back() == "ro";
    if (read_only || (parts.size() > 1 && parts.back() == "rw")) parts.pop_back();
    if (parts.empty() || parts.size() > 2 || parts[0].empty() ||
        (parts.size() == 2 && !parts[1].starts_with('/') && !parts[1].starts_with("${"))) {
      in.refuse(*element, fmt::format("{} is not a valid mount", quote(element->text)),
                "write PATH or PATH:/PATH/INSIDE, and add :ro to make it read-only");
      continue;
    }
    parts.resize(2);
    container_of(draft).mounts.push_back({NodeText::from_encoded(std::string(parts[0])),
                                          NodeText::from_encoded(std::string(parts[1])),
                                          read_only});
  }
}

bool names_gpu_device(std::string_view arg) { return contains(arg, kNvidia.cdi_kind); }

void read_engine_args(Reader& in, const Value& value, Draft& draft) {
  const Strings own{"--name",       "--rm",  "--detach", "-d", "--restart",
                    "--entrypoint", "--tty", "-t",       "-it"};
  for (const Value* element : elements_of(value)) {
    NodeText arg = in.argument(*element).value_or(NodeText());
    const std::string flag = arg.encoded().substr(0, arg.encoded().find('='));
    if (flag == "--gpus" || names_gpu_device(arg.encoded())) {
      in.refuse(*element, "coord gives a container the GPUs of its shard",
                "remove this, and say how many it needs with \"gpus\"");
    } else if (contains(own, flag)) {
      in.refuse(*element, fmt::format("{} would keep coord from running the container", flag),
                "remove it: coord names, starts and removes the container itself");
    }
    container_of(draft).args.push_back(std::move(arg));
  }
}

// clang-format off
constexpr auto kLaunchKeys = std::to_array<Key>({
  {"launcher", Shape::Text, Level::Shard, kAllKinds,
   "What starts the ranks: none, mpi, per_rank or per_node.",
   APPLY { read_enum(in, value, draft.spec.launcher); }},
  {"ranks_per_node", Shape::Integer, Level::Shard, kAllKinds,
   "Ranks that the launcher starts on each node.",
   APPLY { draft.ranks_per_node = in.integer(value, 1, kMaxCount); }},
  {"launcher_args", Shape::Texts, Level::Shard, kAllKinds, "More arguments for mpirun.",
   APPLY { draft.spec.launcher_args = in.arguments(value); }},
  {"workers", Shape::Command, Level::Shard, kAllKinds,
   "With `launcher: per_node`, the command of all nodes but the first.",
   APPLY { set(draft.spec.workers, in.command(value)); }},

  {"container", Shape::Record, Level::Shard, kAllKinds, "The image to run in, or none.",
   read_container},
  {"container.image", Shape::Text, Level::Shard, kAllKinds, "The container's image.", read_image},
  {"container.engine", Shape::Text, Level::Shard, kAllKinds,
   "What runs the container: docker, podman or apptainer.",
   APPLY { read_enum(in, value, container_of(draft).engine.emplace()); }},
  {"container.mounts", Shape::Texts, Level::Shard, kAllKinds,
   "More of the node's paths to mount, as PATH[:INSIDE][:ro].", read_mounts},
  {"container.args", Shape::Texts, Level::Shard, kAllKinds,
   "More arguments for the engine's run or exec.",
   read_engine_args},
});
// clang-format on

}  // namespace

std::span<const Key> launch_keys() { return kLaunchKeys; }

}  // namespace coord::manifest
