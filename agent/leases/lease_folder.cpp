#include "agent/leases/lease_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/json_fields.h"
#include "common/os/host.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::string_view kTicketPrefix = "ticket-";

// Anyone may have put anything here. O_CREAT would be refused on another user's file.
Fd open_shared_file(const fs::path& file) {
  return Fd(open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

tl::unexpected<Error> unusable(const fs::path& path) {
  return fail(
      "can't use {} for leases: {}; COORD_LOCK_DIR may name another folder, the same for all users",
      one_line(path.native()), system_error_text());
}

}  // namespace

PostedTicket::~PostedTicket() { unlink(file_.c_str()); }

LeaseFolder::LeaseFolder() : folder_(lock_folder()), agent_(random_token()) {}

Result<> LeaseFolder::make() const {
  if (is_folder(folder_)) return {};
  COORD_TRY(make_folders(folder_.parent_path()));
  // Under another name first, so that no other user finds it before it is open to them.
  const auto draft = TempFolder::create(folder_.parent_path());
  COORD_TRY(draft);
  chmod(draft->path().c_str(), 01777);
  if (renameat2(AT_FDCWD, draft->path().c_str(), AT_FDCWD, folder_.c_str(), RENAME_NOREPLACE) !=
          0 &&
      errno == EINVAL) {
    rename(draft->path().c_str(), folder_.c_str());
  }
  if (!is_folder(folder_)) return unusable(folder_);
  return {};
}

Result<Fd> LeaseFolder::publish(const fs::path& file,
                                const std::function<Result<>(int)>& fill) const {
  COORD_TRY(make());
  std::string draft = folder_ / "draft-XXXXXX";
  Fd fd(mkostemp(draft.data(), O_CLOEXEC));
  if (!fd) return unusable(folder_);
  fchmod(fd.get(), 0444);
  Result<> done = fill(fd.get());
  // A link never replaces a file that someone else made, and has locked, meanwhile.
  if (done && link(draft.c_str(), file.c_str()) != 0 && errno != EEXIST) done = unusable(file);
  unlink(draft.c_str());
  COORD_TRY(done);
  return fd;
}

std::string LeaseFolder::next_name() const {
  // The monotonic clock is the same for all processes, and no ticket outlives a boot.
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return fmt::format("{}{:020}-{}", kTicketPrefix, now.count(), agent_);
}

Result<std::unique_ptr<PostedTicket>> LeaseFolder::post(const Ticket& ticket) const {
  const fs::path file = folder_ / ticket.name;
  auto fd = publish(file, [&](int draft) -> Result<> {
    if (flock(draft, LOCK_EX | LOCK_NB) != 0 || !write_all(draft, to_json_text(ticket)))
      return unusable(folder_);
    return {};
  });
  COORD_TRY(fd);
  return std::make_unique<PostedTicket>(file, std::move(*fd));
}

std::vector<Ticket> LeaseFolder::others() const {
  std::vector<Ticket> tickets;
  std::string buffer;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(kTicketPrefix) || name.ends_with(agent_)) continue;
    const Fd fd = open_shared_file(entry->path());
    if (!fd) continue;
    if (flock(fd.get(), LOCK_SH | LOCK_NB) == 0) {
      // The ticket's holder died. Another user's ticket stays, as does a file that is no ticket.
      if (contains(read_some(fd.get(), buffer).value_or(""), "\"holder\":"))
        unlink(entry->path().c_str());
    } else if (auto ticket = from_json_text<Ticket>(read_some(fd.get(), buffer).value_or(""))) {
      ticket->name = name;
      ticket->holder = one_line(shorten(ticket->holder, 300));
      tickets.push_back(std::move(*ticket));
    }
  }
  std::sort(tickets.begin(), tickets.end(),
            [](const Ticket& a, const Ticket& b) { return a.name < b.name; });
  return tickets;
}

fs::path LeaseFolder::file_of(std::string lease) const {
  std::replace(lease.begin(), lease.end(), '/', '_');  // Old MIG names have them.
  return folder_ / lease;
}

void LeaseFolder::guard() {
  if (is_still_at(guarded_, folder_)) return;
  // systemd-tmpfiles passes over a folder that is locked.
  guarded_ = Fd(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(guarded_.get(), LOCK_SH | LOCK_NB);
  if (!removals_) removals_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  inotify_add_watch(removals_.get(), folder_.c_str(), IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF);
}

void LeaseFolder::watch(Poller& poller, std::function<void()> on_removal) {
  if (!removals_) return;
  poller.watch(removals_.get(), [this, on_removal = std::move(on_removal)] {
    std::array<char, 4096> events{};
    if (read(removals_.get(), events.data(), events.size()) > 0) on_removal();
  });
}

bool LeaseFolder::restore(Lease& lease) {
  if (is_still_at(lease.lock, file_of(lease.name))) return true;
  const auto again = try_lease(lease.name, lease.is_shared);
  if (again && *again) lease = std::move(**again);
  return !again || *again;
}

Result<std::shared_ptr<Lease>> LeaseFolder::try_lease(const std::string& name, bool shared) {
  const fs::path file = file_of(name);
  Fd fd = open_shared_file(file);
  if (!fd && errno == ENOENT) {
    COORD_TRY(publish(file, [](int /*draft*/) -> Result<> { return {}; }));
    fd = open_shared_file(file);
  }
  if (!fd) return unusable(file);
  guard();
  if (flock(fd.get(), (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
    return std::make_shared<Lease>(Lease{name, shared, std::move(fd)});
  if (errno != EWOULDBLOCK) return unusable(file);
  return nullptr;
}

}  // namespace coord
