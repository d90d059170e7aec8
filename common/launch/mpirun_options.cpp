#include "common/launch/mpirun_options.h"

#include <algorithm>
#include <span>

namespace coord::mpi {
namespace {

using Variables = std::map<std::string, std::string>;

// A flag with the values that follow it, or any other word.
struct Option {
  std::span<const std::string> words;

  // Both launchers take one dash or two.
  [[nodiscard]] std::string_view flag() const {
    const std::string_view word = words.front();
    const std::size_t dashes = std::min(word.find_first_not_of('-'), word.size());
    return dashes == 0 ? "" : word.substr(dashes, word.find('=') - dashes);
  }
  [[nodiscard]] std::string_view value(std::size_t place) const {
    return place + 1 < words.size() ? std::string_view(words[place + 1]) : "";
  }
  [[nodiscard]] bool sets_parameter() const { return flag().ends_with("mca"); }
  [[nodiscard]] bool is_hydras_variable() const { return flag() == "genv" || flag() == "env"; }
};

std::vector<Option> options_in(std::span<const std::string> words) {
  std::vector<Option> options;
  while (!words.empty()) {
    const Option rest{words};
    std::size_t values = rest.flag() == "x" ? 1 : rest.sets_parameter() ? 2 : 0;
    if (rest.is_hydras_variable()) values = contains(rest.value(0), "=") ? 1 : 2;
    options.push_back({words.first(std::min(values + 1, words.size()))});
    words = words.subspan(options.back().words.size());
  }
  return options;
}

void assign_variable(std::string_view setting, Variables& env) {
  if (const std::size_t equals = setting.find('='); equals != std::string_view::npos)
    env[std::string(setting.substr(0, equals))] = setting.substr(equals + 1);
}

void append_words(Strings& argv, std::span<const std::string> words) {
  argv.insert(argv.end(), words.begin(), words.end());
}

}  // namespace

Strings for_open_mpi(const Strings& given, bool is_on_one_host) {
  const std::vector<Option> options = options_in(given);
  Strings argv;
  const auto add_unless_given = [&](std::string_view flag, const Strings& words) {
    if (std::ranges::find(options, flag, &Option::flag) == options.end()) append_words(argv, words);
  };
  add_unless_given("oversubscribe", {"--oversubscribe"});
  // Unbound, or the ranks of attempts side by side would pile onto the same cores.
  add_unless_given("bind-to", {"--bind-to", "none"});
  add_unless_given("map-by", {"--map-by", "slot"});
  for (const Option& option : options) {
    const std::string_view name = option.value(0).substr(0, option.value(0).find('='));
    // On one host all traffic is on loopback, and Open MPI refuses to leave interfaces out then.
    const bool is_moot = is_on_one_host && name.ends_with("_tcp_if_exclude");
    const bool is_about_ssh =
        option.sets_parameter() && (name.starts_with("plm") || name == "routed");
    if (!is_moot && !is_about_ssh && !option.is_hydras_variable()) append_words(argv, option.words);
  }
  return argv;
}

Strings for_hydra(const Strings& given) {
  const Strings of_open_mpi{"x", "oversubscribe", "allow-run-as-root"};
  Strings argv;
  for (const Option& option : options_in(given)) {
    if (!option.sets_parameter() && !contains(of_open_mpi, option.flag()))
      append_words(argv, option.words);
  }
  return argv;
}

void export_arguments(const Strings& given, Variables& env) {
  const auto assign_all = [&](const std::string& list) {
    for (const std::string_view setting : split(list, ';')) assign_variable(setting, env);
  };
  if (const auto list = env.find("OMPI_MCA_mca_base_env_list"); list != env.end())
    assign_all(std::string(list->second));
  for (const Option& option : options_in(given)) {
    if (option.sets_parameter() && option.value(0) == "mca_base_env_list") {
      assign_all(std::string(option.value(1)));
    } else if (option.is_hydras_variable() && option.words.size() == 3) {
      env[option.words[1]] = option.words[2];
    } else if (option.is_hydras_variable() || option.flag() == "x") {
      assign_variable(option.value(0), env);
    }
  }
}

std::string_view explain_refusal(std::string_view line) {
  if (contains(line, kRefusalOfOpenMpi.second)) {
    return "The program was built with Open MPI, but mpirun is MPICH's: put the mpirun of Open MPI "
           "first on the PATH";
  }
  // MPICH 5 refuses by itself.
  if (contains(line, kRefusalOfMpich.second) || contains(line, "unsupported PMI version PMIx")) {
    return "The program was built with MPICH, but mpirun is Open MPI's: put the mpirun of MPICH "
           "first on the PATH";
  }
  return {};
}

}  // namespace coord::mpi
