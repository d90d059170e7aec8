#include "tests/sim/disk.h"

#include <algorithm>

#include "coordinator/store/journal.h"

namespace coord::sim {

void Disk::append(std::vector<Entry> entries) {
  std::move(entries.begin(), entries.end(), std::back_inserter(entries_));
}

void Disk::sync(std::size_t length) {
  for (; synced_ < length; ++synced_) {
    const Event& event = entries_[synced_].event;
    if (const auto* added = std::get_if<ShardAdded>(&event)) {
      // A control or a census has the id of its test.
      ids_.push_back(added->spec.role == Role::Test ? added->spec.id : "");
    } else if (const auto* started = std::get_if<AttemptStarted>(&event)) {
      attempts_[started->attempt] = started->turn.shard;
      if (started->seats.size() == 1) single_node_attempts_[started->attempt] = started->turn.shard;
    } else if (const auto* ended = std::get_if<AttemptEnded>(&event)) {
      if (is_failure(ended->judgement.outcome)) stored_failures_.insert(ids_[ended->turn.shard]);
    } else if (const auto* failing = std::get_if<AttemptFailing>(&event)) {
      stored_failures_.insert(ids_[attempts_.at(failing->attempt)]);
    } else if (const auto* reported = std::get_if<NodeReported>(&event)) {
      // Of several nodes, one may fail only because another is lost.
      const auto shard = single_node_attempts_.find(reported->attempt);
      if (shard != single_node_attempts_.end() && reported->report.ending == Ending::Finished &&
          is_failure(reported->report.ranks.front().account.outcome))
        stored_failures_.insert(ids_[shard->second]);
    }
  }
}

void Disk::lose_power() {
  if (world_.sabotage == Sabotage::DiskForgets) {
    entries_.resize(synced_ = 1);
    ids_.clear();
    single_node_attempts_.clear();
  }
  entries_.resize(synced_ + world_.dice.below(entries_.size() - synced_ + 1));
}

State Disk::replay() const {
  Result<State> state = State{};
  if (as_text_) {
    const TempFolder folder = TempFolder::create_short().value();
    const fs::path file = folder.path() / kJournalFile;
    const std::string torn = journal_lines({&entries_.back(), 1});
    state =
        write_file(file, journal_lines(entries_) + torn.substr(0, torn.size() / 2)).and_then([&] {
          return replay_journal(file);
        });
  }
  for (auto entry = entries_.begin(); !as_text_ && state && entry != entries_.end(); ++entry) {
    if (const Result<> applied = apply(*state, *entry); !applied) state = fail(applied.error());
  }
  if (!state) world_.complain("the journal can't be replayed: " + state.error().message);
  return std::move(state).value_or(State{});
}

}  // namespace coord::sim
