// Reads host lists, arguments for ssh, salloc and mpirun, the answers of Slurm and Kubernetes, pod
// templates, and the frames of a tunnel.
#include <cstdint>

#include "common/base/check.h"
#include "common/launch/mpirun_options.h"
#include "common/wire/tunnel.h"
#include "coordinator/nodes/host_list.h"
#include "coordinator/nodes/pod.h"
#include "coordinator/nodes/slurm_output.h"

namespace coord {
namespace {

void read(std::string_view text) {
  const Strings hosts = parse_host_list(text).value_or(Strings{});
  COORD_CHECK(hosts.size() <= kMaxHosts, "too many hosts");
  for (const std::string& host : hosts) {
    COORD_CHECK(!host.starts_with('-') && !host_of(host).starts_with('-'), "a host is an option");
    COORD_CHECK(shell_word(host) == host, "a host means something to a shell");
  }
  COORD_CHECK(split_shell_words(shell_word(text)) == Strings{std::string(text)},
              "a quoted word came back changed");
  const Strings words = split_shell_words(text).value_or(Strings{});
  std::map<std::string, std::string> env;
  mpi::export_arguments(words, env);
  COORD_CHECK(mpi::for_hydra(words).size() <= words.size(), "Hydra gets words that nobody gave");
  (void)mpi::for_open_mpi(words, /*is_on_one_host=*/true);
  (void)read_pod_list(text);
  if (const auto pod = complete_pod(text, {.gpus = 1}, "run")) {
    (void)namespace_of_pod(*pod);
    (void)named_pods(*pod, {"a"});
  }
  for (const auto& [node, gpus] : parse_granted_gpus(text))
    COORD_CHECK(gpus > 0, "a grant of no GPU");
  COORD_CHECK(parse_slurm_time(text).value_or(Duration{}) >= Duration{}, "a time is negative");
  while (const auto frame = take_frame(text).value_or(std::nullopt)) {
    const std::string encoded = encode_frame(*frame);
    std::string_view again = encoded;
    COORD_CHECK(take_frame(again)->value().bytes == frame->bytes, "a frame came back changed");
  }
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
