#include "common/model/xid.h"

#include <algorithm>

#include "common/base/text.h"

namespace coord {
namespace {

// The Xids for which NVIDIA's catalogue asks for a reset or a repair, except 109: a program can
// cause that timeout. After 63, 92 and 94 the GPU goes on working.
constexpr auto kHardwareXids =
    std::to_array<unsigned>({46,  48,  54,  62,  64,  74,  79,  95,  110, 119, 120, 136,
                             140, 143, 144, 145, 146, 147, 148, 149, 150, 155, 156, 158});

constexpr auto kXidMeanings = std::to_array<std::pair<unsigned, std::string_view>>({
    {8, "the GPU stopped processing, as under a display's watchdog"},
    {13, "an exception in a kernel"},
    {31, "a kernel read or wrote a bad address"},
    {32, "an invalid stream of commands"},
    {43, "a program's fault stopped its work on the GPU"},
    {45, "clean-up after a program was ended"},
    {46, "the GPU stopped processing"},
    {48, "double-bit ECC error"},
    {54, "its auxiliary power is not connected"},
    {62, "one of its micro-controllers halted"},
    {63, "a row of its memory was remapped"},
    {64, "remapping a row of its memory failed"},
    {68, "an exception in the video decoder"},
    {69, "an illegal command to the graphics engine"},
    {74, "NVLink error"},
    {79, "fallen off the bus"},
    {92, "many single-bit ECC errors"},
    {94, "contained ECC error"},
    {95, "uncontained ECC error"},
    {109, "a context switch timed out"},
    {119, "GSP timeout"},
    {120, "GSP error"},
    {137, "an illegal access to a peer over NVLink"},
    {140, "an ECC error that it could not recover from"},
    {143, "the GPU failed to start"},
});

}  // namespace

Result<XidRule> XidRule::parse(std::string_view text) {
  const auto parts = split(text, '=');
  const auto code = parse_number<unsigned>(parts.front());
  if (parts.size() != 2 || !code || (parts[1] != "hardware" && parts[1] != "test"))
    return fail("{} is not CODE=hardware or CODE=test, such as 109=hardware", quote(text));
  return XidRule{*code, parts[1] == "hardware"};
}

bool is_hardware_xid(unsigned code, const XidRules& rules) {
  const auto rule = std::find_if(rules.rbegin(), rules.rend(),
                                 [&](const XidRule& one) { return one.code == code; });
  if (rule != rules.rend()) return rule->is_hardware;
  return std::find(kHardwareXids.begin(), kHardwareXids.end(), code) != kHardwareXids.end();
}

std::string describe_xid(unsigned code) {
  for (const auto& [known, meaning] : kXidMeanings) {
    if (known == code) return fmt::format("Xid {}: {}", code, meaning);
  }
  if (code >= 144 && code <= 150) return fmt::format("Xid {}: NVLink error", code);
  return fmt::format("Xid {}", code);
}

}  // namespace coord
