#include "common/base/duration.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/base/text.h"

namespace coord {
namespace {

struct Unit {
  std::string_view suffix;
  double seconds;
};
constexpr std::array<Unit, 5> kUnits{
    {{"d", 86400}, {"h", 3600}, {"m", 60}, {"s", 1}, {"ms", 1e-3}}};

std::string_view take_while(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text = trim(text.substr(taken.size()));
  return taken;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto refuse = [&] {
    return fail("{} is not a duration: write it like 90, 0.5s, 10m or 1h30m", quote(text));
  };
  std::string_view rest = trim(text);
  const auto* allowed = kUnits.begin();  // Units must descend.
  double total = 0;
  do {
    const std::string_view digits = take_while(rest, "0123456789.");
    double number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc{} || end != digits.end()) return refuse();
    std::string_view suffix = take_while(rest, "dhms");
    if (suffix.empty() && allowed == kUnits.begin()) suffix = "s";
    allowed = std::find_if(allowed, kUnits.end(), [&](Unit unit) { return unit.suffix == suffix; });
    if (allowed == kUnits.end()) return refuse();
    total += number * (allowed++)->seconds;
  } while (!rest.empty());
  if (total > to_seconds(kLongestDuration)) return fail("{} is over ten years", quote(text));
  return from_seconds(total);
}

std::string format_duration(Duration duration) {
  const double seconds = to_seconds(duration);
  const long whole = std::lround(seconds);
  if (seconds < 59.95) {
    if (seconds == static_cast<double>(whole)) return fmt::format("{}s", whole);
    return fmt::format("{:.{}f}s", seconds, seconds < 10 ? 2 : 1);
  }
  const auto two_units = [](long large, char large_unit, long small, char small_unit) {
    if (small == 0) return fmt::format("{}{}", large, large_unit);
    return fmt::format("{}{}{:02}{}", large, large_unit, small, small_unit);
  };
  if (whole < 3600) return two_units(whole / 60, 'm', whole % 60, 's');
  return two_units(whole / 3600, 'h', whole / 60 % 60, 'm');
}

Duration from_seconds(double seconds) {
  if (!(seconds > 0)) return {};
  return Duration(std::llround(std::min(seconds, to_seconds(kLongestDuration)) * 1e6));
}

}  // namespace coord
