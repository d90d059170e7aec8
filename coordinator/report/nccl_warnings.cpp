#include "coordinator/report/nccl_warnings.h"

#include <array>

#include "common/base/pattern.h"
#include "coordinator/report/rank_groups.h"

namespace coord {
namespace {

constexpr std::size_t kWarningsForALog = 20;
constexpr std::size_t kWarningBytes = 400;

struct SetUpFault {
  std::string_view pattern;  // NCCL's wordings, old and new.
  std::string_view meaning;
  std::string_view fix;
  bool has_advice = false;  // NCCL's own, which is worth quoting.
};

// A refused or closed connection is none of these: it mostly means that another rank has died.
constexpr std::array<SetUpFault, 10> kSetUpFaults{{
    {R"(NVLink SHARP \(NVLS\)|NVLS Multicast)", "NVLink SHARP (NVLS) doesn't work",
     "restart the fabric manager and reset the GPUs, or set NCCL_NVLS_ENABLE=0", true},
    {"MNNVL.* (not working|not supported|error)", "multi-node NVLink (MNNVL) doesn't work",
     "start nvidia-imex and give a container its IMEX channel, or set NCCL_MNNVL_ENABLE=0", true},
    {"system not yet initialized", "the NVSwitch fabric has not started",
     "start nvidia-fabricmanager, in the same version as the driver"},
    {"Duplicate GPU detected|Multiple Ranks are using the same GPU", "two ranks use one GPU",
     "have each rank select the device LOCAL_RANK, and start no more ranks than there are `gpus`"},
    {"failed to extend /dev/shm|posix_fallocate failed|"
     R"(Error while creating shared memory segment.*(\(size \d+\)\s*$|No space left))",
     "/dev/shm is too small", "enlarge it; give a container --shm-size=1g or --ipc=host"},
    {"no socket interface found|NET/Socket : no interface found|No usable listening interface|"
     "No IP interface found",
     "NCCL finds no network interface", "set NCCL_SOCKET_IFNAME to one that every node has"},
    {"(?i)connect to (172\\.17\\.0\\.1<|.*(No route to host|Network is unreachable|"
     "Connection timed out))",
     "NCCL can't reach a peer, so it may be on the wrong network interface",
     "set NCCL_SOCKET_IFNAME to the one that joins the nodes, and check the firewall"},
    {R"(Call to ibv_(reg_mr\w*|create_cq|create_qp) failed.*Cannot allocate memory)",
     "InfiniBand may not lock enough memory",
     "raise `ulimit -l`; give a container --ulimit memlock=-1"},
    {"Mismatched NCCL version detected", "the ranks have different versions of NCCL",
     "install the same one on every node"},
    {"CUDA driver version is insufficient", "the driver is missing, or too old for this NCCL",
     "update the driver, or use an NCCL for an older CUDA"},
}};

const std::vector<Pattern>& fault_patterns() {
  static const std::vector<Pattern> patterns = [] {
    std::vector<Pattern> compiled;
    for (const SetUpFault& fault : kSetUpFaults)
      compiled.push_back(Pattern::compile(fault.pattern).value());
    return compiled;
  }();
  return patterns;
}

}  // namespace

// The further lines of a warning have no mark.
void NcclWarnings::read_advice(std::optional<int> owner, std::string_view line) {
  static const Pattern kAdvice =
      *Pattern::compile(R"(NCCL_[A-Z_]+=|usually caused|Fabric Manager)");
  constexpr std::size_t kMostLines = 4;
  const auto log = logs_.find(owner);
  if (log == logs_.end() || !log->second.advised) return;
  if (!kAdvice.found_in(line)) return log->second.advised.reset();
  Strings& advice = advice_[*log->second.advised];
  if (std::string text = one_line(shorten(trim(line), kWarningBytes));
      advice.size() < kMostLines && !contains(advice, text))
    advice.push_back(std::move(text));
}

void NcclWarnings::read(std::optional<int> owner, std::string_view line) {
  constexpr std::string_view kMark = "NCCL WARN ";
  const std::size_t mark = line.find(kMark);
  if (mark == std::string_view::npos) return read_advice(owner, line);
  const std::string_view message = trim(line.substr(mark + kMark.size()));
  Log& log = logs_[owner];
  log.advised.reset();
  for (std::size_t kind = 0; kind < kSetUpFaults.size(); ++kind) {
    if (!fault_patterns()[kind].found_in(message)) continue;
    std::set<int>& owners = faults_[kind];
    if (owner) owners.insert(*owner);
    if (!kSetUpFaults.at(kind).has_advice) continue;
    log.advised = kind;
    advice_.try_emplace(kind, Strings{one_line(shorten(message, kWarningBytes))});
  }

  std::string warning = one_line(shorten(message, kWarningBytes));
  if (contains(log.warnings, warning)) return;
  if (log.warnings.size() < kWarningsForALog) {
    log.warnings.push_back(std::move(warning));
  } else {
    ++log.left_out;
  }
}

Strings NcclWarnings::set_up_faults() const {
  Strings lines;
  for (const auto& [kind, owners] : faults_) {
    lines.push_back(fmt::format("NCCL set-up fault{}: {}. Fix: {}",
                                owners.empty() ? "" : " on " + numbered(noun_, owners),
                                kSetUpFaults.at(kind).meaning, kSetUpFaults.at(kind).fix));
    if (!advice_.contains(kind)) continue;
    for (const std::string& advice : advice_.at(kind)) lines.push_back("  NCCL: " + advice);
  }
  return lines;
}

std::string NcclWarnings::text() const {
  std::string text;
  for (const auto& [owner, log] : logs_) {
    const std::string prefix = owner ? fmt::format("{} {}: ", noun_, *owner) : "";
    for (const std::string& warning : log.warnings) text += prefix + warning + "\n";
    if (log.left_out > 0) text += fmt::format("{}and {} more\n", prefix, log.left_out);
  }
  return text;
}

}  // namespace coord
