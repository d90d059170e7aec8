#include "agent/containers/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace coord {
namespace {

constexpr std::size_t kNameField = 0;
constexpr std::size_t kIdField = 2;
using EntryBuffer = std::array<char, 64 << 10>;

bool has_entry(std::string_view list, std::size_t field, std::string_view value) {
  return std::ranges::any_of(split(list, '\n'), [&](std::string_view line) {
    const auto fields = split(line, ':');
    return fields.size() > field && fields[field] == value;
  });
}

// `name` is this node's for the id. The image may have given it to another.
void add_entry(std::string& list, const char* name, const std::string& id, std::string_view rest) {
  if (has_entry(list, kIdField, id)) return;
  const bool is_free = name != nullptr && !has_entry(list, kNameField, name);
  if (!list.empty() && !list.ends_with('\n')) list += '\n';
  list += fmt::format("{}:x:{}:{}\n", is_free ? name : "coord" + id, id, rest);
}

}  // namespace

bool Accounts::has_own_user() const {
  return has_entry(users, kIdField, std::to_string(geteuid()));
}

Accounts Accounts::with_own_user(const fs::path& home) const {
  Accounts all = *this;
  EntryBuffer buffer{};
  passwd user{};
  passwd* found_user = nullptr;
  getpwuid_r(geteuid(), &user, buffer.data(), buffer.size(), &found_user);
  add_entry(all.users, found_user != nullptr ? user.pw_name : nullptr, std::to_string(geteuid()),
            fmt::format("{}::{}:/bin/sh", getegid(), home.native()));
  Strings ids = own_groups();
  ids.push_back(std::to_string(getegid()));
  for (const std::string& id : ids) {
    group entry{};
    group* found = nullptr;
    getgrgid_r(parse_number<gid_t>(id).value_or(0), &entry, buffer.data(), buffer.size(), &found);
    add_entry(all.groups, found != nullptr ? entry.gr_name : nullptr, id, "");
  }
  return all;
}

Strings own_groups() {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  Strings ids;
  for (const gid_t group : groups) {
    if (group != getegid()) ids.push_back(std::to_string(group));
  }
  return ids;
}

}  // namespace coord
