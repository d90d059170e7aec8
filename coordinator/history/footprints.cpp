#include "coordinator/history/footprints.h"

#include "common/base/hash.h"
#include "common/base/json_fields.h"
#include "common/os/contents.h"
#include "coordinator/state/crowding.h"
#include "coordinator/state/rounds.h"

namespace coord {
namespace {

constexpr const char* kFootprintSchema = R"(
  CREATE TABLE IF NOT EXISTS footprints(
    id BLOB, model TEXT, digest TEXT, peaks TEXT, card_mib INTEGER, host_mib INTEGER, load INTEGER,
    run TEXT, PRIMARY KEY(id, model)) WITHOUT ROWID;
)";

// `peaks` are the last five, of ten characters each. The other figures fade by a tenth in each run,
// so that a shard that once seemed heavy gets another chance.
constexpr const char* kAddFootprint = R"(
  INSERT INTO footprints VALUES(?1, ?2, ?3, printf('%9d ', ?4), ?5, ?6, ?7, ?8)
  ON CONFLICT(id, model) DO UPDATE SET
    peaks = substr(iif(digest = ?3, peaks, '') || excluded.peaks, -50), card_mib = ?5,
    host_mib = max(?6, (digest = ?3) * host_mib * 9 / 10),
    load = max(?7, (digest = ?3) * load * 9 / 10), digest = ?3, run = ?8
  WHERE run != ?8
)";

// Of what decides how much it needs: its file, its command and its GPUs. Of a long file, such as a
// program, the start and the size will do.
std::string digest_of(const fs::path& root, const ShardSpec& spec) {
  constexpr std::uintmax_t kMostBytes = 4 << 20;
  std::string bytes;
  if (spec.item_is_file) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(root / spec.item, error);
    bytes =
        hash_file(root / spec.item, std::min(size, kMostBytes)).value_or("") + std::to_string(size);
  }
  return short_hash(
      fmt::format("{}{}{}{}{} {}", bytes, to_json_text(spec.run), to_json_text(spec.args),
                  to_json_text(spec.env), spec.demand.gpus, spec.ranks_per_node),
      16);
}

// A process that broke off may not have come to its peak.
bool has_run_to_its_end(const State& state, const Shard& shard) {
  for (int part = 0; part < parts_of(state, shard); ++part) {
    const PartResult result = result_of(shard, part);
    const Outcome outcome = result.judgement.outcome;
    const bool failed_in_cases =
        outcome == Outcome::Failed && result.only_cases_failed && !is_one_case(shard.spec);
    if (!is_green(outcome) && !failed_in_cases) return false;
  }
  return true;
}

}  // namespace

Result<> Footprints::read(Database& database) {
  return database.select(
      "SELECT id, model, digest, peaks, card_mib, host_mib, load FROM footprints",
      [&](Database::Row row) {
        static constexpr std::int64_t kMostMib = 1 << 30;
        const auto mib = [](std::int64_t any) {
          return std::clamp<std::int64_t>(any, 0, kMostMib);
        };
        Measure measure{
            .model = std::string(row.bytes(1)),
            .digest = std::string(row.bytes(2)),
            .card_mib = mib(row.number(4)),
            .host_mib = mib(row.number(5)),
            .load = static_cast<int>(std::clamp<std::int64_t>(row.number(6), 0, kFullLoad))};
        for (const std::string_view peak : split(row.bytes(3), ' ')) {
          measure.peak_mib =
              std::max(measure.peak_mib, mib(parse_number<std::int64_t>(peak).value_or(0)));
        }
        by_shard_[std::string(row.bytes(0))].push_back(std::move(measure));
      });
}

void Footprints::inform(ShardSpec& spec) const {
  const auto found = by_shard_.find(spec.id);
  if (found == by_shard_.end()) return;
  const std::string digest = spec.demand.footprint ? digest_of(root_, spec) : "";
  Footprint learnt{.is_learnt = true};
  bool grabs = false;
  for (const Measure& one : found->second) {
    if (!digest.empty() && one.digest != digest) continue;
    spec.forecast.peak_gpu_mib = std::max(spec.forecast.peak_gpu_mib.value_or(0), one.peak_mib);
    const bool grabs_this = grabs_card(one.peak_mib, one.card_mib);
    grabs |= grabs_this;
    learnt.mib_on[one.model] = grabs_this ? 0 : reservation_for(one.peak_mib);
    learnt.mib = std::max(learnt.mib, learnt.mib_on[one.model]);
    learnt.host_mib = std::max(learnt.host_mib, one.host_mib);
    learnt.load = std::max(learnt.load, one.load);
  }
  // It may take as much of any other card.
  if (grabs) learnt.mib = 0;
  spec.forecast.gpu_load = learnt.load;

  const auto complete = [&](std::optional<Footprint>& own) {
    if (own && own->is_learnt) own = learnt;
    if (own) std::tie(own->load, own->host_mib) = std::pair(learnt.load, learnt.host_mib);
  };
  complete(spec.demand.footprint);
  for (ShardSpec& part : spec.apart) complete(part.demand.footprint);
}

Result<> Footprints::record(Database& database, const State& state) {
  COORD_TRY(database.execute(kFootprintSchema));
  std::map<std::string, Crowding> suites = crowding_in(state);
  std::deque<std::string> digests;
  std::vector<std::vector<Database::Value>> rows;
  for (const Shard& shard : state.shards) {
    Usage usage;
    Crowding crowding;
    const Gpu* card = nullptr;
    for (const Attempt& attempt : shard.attempts) {
      const Seat& seat = attempt.seats.front();
      if (seat.gpus.empty()) continue;
      card = &state.nodes[seat.node].info.inventory.gpus[seat.gpus.front()];
      usage.add(attempt.usage());
      crowding.add(state, attempt);
    }
    if (shard.spec.role != Role::Test || card == nullptr || !usage.peak_gpu_mib ||
        !shard.spec.runs_all_cases() || !state.run.request.args.empty() ||
        !has_run_to_its_end(state, shard))
      continue;
    // A load of 1 says that it has kept its speed beside others.
    const int shown =
        std::max({suites[shard.spec.suite].load(), crowding.load(), crowding.empty() ? 0 : 1});
    rows.push_back({Database::Blob{shard.spec.id}, card->model,
                    digests.emplace_back(digest_of(state.run.rules.root, shard.spec)),
                    *usage.peak_gpu_mib, card->memory_mib, usage.peak_host_mib,
                    std::int64_t{std::max(usage.gpu_load, shown)}, state.run.request.name});
  }
  COORD_TRY(database.insert(kAddFootprint, rows));
  return database.execute("DELETE FROM footprints WHERE id NOT IN (SELECT id FROM timings)");
}

}  // namespace coord
