// The user's kubectl, for the pods of one run. Its calls block, and may be made from any thread.
#pragma once

#include "common/os/process.h"
#include "coordinator/nodes/pod.h"

namespace coord {

class Kubectl {
 public:
  // Reads the template and the current context. It doesn't call the cluster.
  static Result<Kubectl> open(const PodOptions& options, const std::string& run);

  // kubectl keeps `held` open while it works.
  [[nodiscard]] Result<> create_pods(const Strings& names, const Fd& held) const;
  [[nodiscard]] Result<> delete_pods(const Strings& names) const;
  [[nodiscard]] Result<std::map<std::string, PodStatus>> list_pods() const;

  // Runs `argv` in the pod's agent container.
  [[nodiscard]] Strings exec_command(const std::string& pod, const Strings& argv) const;
  // Waits for the end of its input, and then deletes all of the run's pods.
  [[nodiscard]] Strings clean_up_command() const;
  // What a user types for the same.
  [[nodiscard]] std::string clean_up_line() const;

 private:
  [[nodiscard]] Strings command(const Strings& arguments) const;
  [[nodiscard]] Result<std::string> call(const Strings& arguments, std::string_view input = {},
                                         std::map<int, int> fds = {}) const;
  [[nodiscard]] Result<std::string> read_template(const std::string& file) const;
  void pin_context();

  Strings arguments_;
  std::string selector_;
  std::string pod_;
};

}  // namespace coord
