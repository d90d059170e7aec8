#include "common/wire/keys.h"

#include <fcntl.h>
#include <zmq.h>

#include <array>
#include <map>

#include "common/base/text.h"

namespace coord {
namespace {

constexpr std::size_t kKeyLength = 40;
using KeyText = std::array<char, kKeyLength + 1>;

fs::path key_file(const fs::path& folder, Side side) {
  return folder / fmt::format("{}.key", name_of(side));
}

Result<> write_keys(const fs::path& folder, Side side, const KeyText& secret, const KeyText& peer) {
  const auto file = open_file(key_file(folder, side), O_WRONLY | O_CREAT | O_EXCL, 0600);
  COORD_TRY(file);
  return write_all(file->get(), fmt::format("coord-key 1\nside {}\nsecret {}\npeer {}\n",
                                            name_of(side), secret.data(), peer.data()));
}

bool is_key(const std::string& text) {
  std::array<std::uint8_t, 32> bytes{};
  return text.size() == kKeyLength && !contains(text, {"\0", 1}) &&
         zmq_z85_decode(bytes.data(), text.c_str()) != nullptr;
}

}  // namespace

Result<> generate_keys(const fs::path& folder) {
  for (const Side side : {Side::Coordinator, Side::Agent}) {
    if (path_exists(key_file(folder, side))) {
      return fail("{} exists\n  hint: to replace a cluster's keys, remove both files first",
                  one_line(key_file(folder, side).native()));
    }
  }
  KeyText coordinator_public{};
  KeyText coordinator_secret{};
  KeyText agent_public{};
  KeyText agent_secret{};
  if (zmq_curve_keypair(coordinator_public.data(), coordinator_secret.data()) != 0 ||
      zmq_curve_keypair(agent_public.data(), agent_secret.data()) != 0) {
    return fail("this libzmq was built without CURVE");
  }
  COORD_TRY(make_folders(folder));
  COORD_TRY(write_keys(folder, Side::Coordinator, coordinator_secret, agent_public));
  return write_keys(folder, Side::Agent, agent_secret, coordinator_public);
}

Result<Keys> load_keys(const fs::path& file, Side side) {
  const auto text = read_file(file, 4096);
  if (!text) return fail("{}\n  hint: `coord keygen DIR` writes the keys", text.error().message);
  std::map<std::string_view, std::string> values;
  for (const std::string_view line : split(*text, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() == 2) values[words[0]] = words[1];
  }
  const std::string name = one_line(file.native());
  KeyText derived{};
  if (values["coord-key"] != "1" || !is_key(values["secret"]) || !is_key(values["peer"]) ||
      zmq_curve_public(derived.data(), values["secret"].c_str()) != 0) {
    return fail("{} is not a key file of coord\n  hint: `coord keygen DIR` writes the keys", name);
  }
  if (values["side"] != name_of(side)) {
    return fail("{} is the {}'s key\n  hint: give the {} {}.key", name, one_line(values["side"]),
                name_of(side), name_of(side));
  }
  return Keys{values["secret"], derived.data(), values["peer"]};
}

}  // namespace coord
