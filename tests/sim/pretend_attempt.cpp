#include "tests/sim/pretend_attempt.h"

#include <algorithm>
#include <utility>

namespace coord::sim {

PretendAttempt::PretendAttempt(const AttemptHost& host, Assignment assignment,
                               std::string_view label)
    : host_(host),
      world_(host.world),
      assignment_(std::move(assignment)),
      blueprint_{.attempt = std::string(split(label, '\n').front()),
                 .turn = std::string(split(label, '\n').back()),
                 .locks = assignment_.spec.demand.locks,
                 .share = assignment_.spec.demand.share,
                 .ignores_sigterm = world_.cards.tests.empty() && world_.dice.percent(30)},
      has_harvest_(world_.dice.percent(10)),
      machine_({.assignment = assignment_,
                .send = [this](const Message& message) { host_.session.send(message); },
                .node = host.condition,
                .leases = host.leases.machine(),
                .harness = *this,
                .executor = *this},
               assignment_.spec.id, world_.now) {
  for (const Gpu& gpu : assignment_.gpus) {
    const bool errs = world_.sabotage == Sabotage::AgentsIgnoreGpus;
    blueprint_.gpus.push_back(errs ? fmt::format("n{}:0", host.node) : gpu.uuid);
  }
}

PretendAttempt::~PretendAttempt() {
  if (tree_) tree_->terminate(world_.now, kCancelGrace);
}

Duration PretendAttempt::advance() {
  while (!answers_.empty() && answers_.begin()->first <= world_.now)
    answers_.extract(answers_.begin()).mapped()();
  if (tree_) follow_tree();
  Duration wake = machine_.advance(world_.now).value_or(kNever);
  if (!answers_.empty()) wake = std::min(wake, answers_.begin()->first);
  if (!tree_) return wake;
  return std::min(
      {wake, tree_->gone_at(), stage_ends_at_ < tree_->deadline ? stage_ends_at_ : kNever});
}

void PretendAttempt::answer_within(Duration limit, std::function<void()> answer) {
  answers_.emplace(world_.now + world_.dice.up_to(limit), std::move(answer));
}

void PretendAttempt::reserve() {
  answer_within(25ms, [this] {
    machine_.reserved(world_.is_disk_full(host_.node) ? fail("no space") : Result<>());
  });
}

void PretendAttempt::prepare() {
  answer_within(25ms, [this] { machine_.prepared({}, world_.now); });
}

void PretendAttempt::warm_up() {
  answer_within(25ms, [this] { machine_.warmed_up(world_.now); });
}

void PretendAttempt::plan_harvest() {
  answer_within(500ms, [this] { machine_.harvest_planned(); });
}

Duration PretendAttempt::keeper_deadline() const {
  return world_.sabotage == Sabotage::KeepersIgnoreDeadlines ? kNever : host_.session.keep_until();
}

void PretendAttempt::run(const RunStage& order) {
  const bool is_server = assignment_.spec.role == Role::Service;
  // These run beside the server.
  if (is_server && (order.stage == Stage::Probe || order.stage == Stage::Inspect)) {
    return answer_within(300ms, [this, stage = order.stage] {
      machine_.stage_ended(stage, ExitStatus{world_.dice.below(2)}, world_.now);
    });
  }
  stage_ = order.stage;
  if (!tree_) {
    tree_ = std::make_shared<ProcessTree>(blueprint_);
    tree_->deadline = keeper_deadline();
    tree_->holds = host_.leases.holds_of(assignment_.attempt);
    if (stage_ >= Stage::Harvest) tree_->turn.clear();
    world_.start(tree_);
  }
  const bool is_long = stage_ == Stage::Main && world_.dice.percent(15);
  stage_ends_at_ = world_.now + world_.dice.up_to(is_long ? 3 * kNodeTimeout : 1s);
  if (stage_ != Stage::Main) return;
  if (assignment_.spec.item == kHangs || is_server) stage_ends_at_ = kNever;
  if (const auto use = world_.cards.tests.find(assignment_.spec.id);
      use != world_.cards.tests.end())
    start_program(use->second);
}

void PretendAttempt::start_program(const CardUse& use) {
  stage_ends_at_ = kNever;
  program_ = std::make_shared<CardProgram>(CardProgram{use, assignment_.attempt, blueprint_.gpus});
  if (const auto& footprint = assignment_.spec.demand.footprint)
    program_->reserved_mib = footprint->mib;
  world_.cards.start(program_, world_.now);
  for (const std::string& gpu : blueprint_.gpus) {
    std::int64_t reserved = 0;
    for (const auto& one : world_.cards.programs_on(gpu)) reserved += one->reserved_mib;
    if (reserved > Cards::kMib) world_.complain(fmt::format("GPU {} is overbooked", gpu));
  }
}

void PretendAttempt::end_program() {
  using enum CardProgram::End;
  const auto ended = std::exchange(program_, nullptr);
  skipped_ = ended->end == Skipped;
  passed_ = skipped_ || ended->end == Passed;
  if (ended->end != Passed) complaint_ = ended->end == Failed ? "wrong" : ended->use.refusal;
  machine_.stage_ended(Stage::Main, ExitStatus{*passed_ ? 0 : 1}, world_.now);
}

void PretendAttempt::clear(Duration grace) {
  stage_ends_at_ = kNever;
  program_.reset();
  if (tree_) return tree_->terminate(world_.now, grace);
  machine_.cleared({}, world_.now);
}

void PretendAttempt::follow_tree() {
  const Duration now = world_.now;
  if (now < tree_->deadline) tree_->deadline = keeper_deadline();
  if (now >= stage_ends_at_ && stage_ends_at_ < tree_->deadline) {
    stage_ends_at_ = kNever;
    stage_ == Stage::Main ? end_test() : machine_.stage_ended(stage_, ExitStatus{}, now);
  }
  if (program_ && program_->end) end_program();
  if (now < tree_->gone_at()) return;
  const auto gone = std::exchange(tree_, nullptr);
  stage_ends_at_ = kNever;
  if (gone->deadline < gone->killed_at) return machine_.keeper_gone(true, now);
  machine_.cleared({}, now);
}

void PretendAttempt::end_test() {
  const ShardSpec& spec = assignment_.spec;
  const bool is_test = spec.role == Role::Test;
  const bool is_on_bad_gpu = std::any_of(blueprint_.gpus.begin(), blueprint_.gpus.end(),
                                         [&](const auto& gpu) { return world_.is_broken(gpu); });
  if (world_.is_disk_full(host_.node)) complaint_ = "No space left on device";
  const bool is_hindered = is_on_bad_gpu || !complaint_.empty();
  const bool passed =
      !is_hindered && (!is_test || spec.item != kUnsteady || world_.dice.percent(50));
  passed_ = passed;
  if (is_on_bad_gpu) world_.met_bad_gpu.insert(spec.id);
  if (passed) ++world_.passes[blueprint_.turn][blueprint_.attempt];
  if (passed && is_test) {
    for (std::string& id : own_cases()) world_.passed_cases[spec.id].insert(std::move(id));
  }
  const ExitStatus exit{passed ? 0 : 1};
  if (spec.launcher != Launcher::None)
    return machine_.rank_ended(assignment_.seat, exit, world_.now);
  machine_.stage_ended(Stage::Main, exit, world_.now);
  if (passed || is_hindered || machine_.is_abandoned()) return;
  // Once this is stored, the coordinator could have known, whatever the machine has told it.
  host_.session.send(FileChunk{assignment_.attempt, std::string(kFailureLog)});
  if (world_.has_faults && world_.dice.percent(30))
    world_.ambush = {world_.now + world_.dice.up_to(300ms), host_.node};
}

std::optional<RankFailure> PretendAttempt::judge_rank(int /*rank*/, ExitStatus exit,
                                                      bool /*after_alarm*/) {
  is_judged_ = true;
  return exit.code == 0 ? std::nullopt : std::optional(RankFailure{});
}

void PretendAttempt::close() {
  if (tree_) world_.complain("a report leaves while its processes live");
  // The driver may be slow to take a test's memory back.
  if (passed_.has_value() && !blueprint_.gpus.empty() && world_.cards.tests.empty() &&
      world_.dice.percent(20))
    world_.hold_memory(blueprint_.gpus.front(), world_.dice.up_to(1s));
}

Strings PretendAttempt::own_cases() const {
  if (!assignment_.only_cases.empty()) return assignment_.only_cases;
  Strings ids = cases_in(assignment_.spec);
  if (const auto& share = assignment_.share)
    std::erase_if(ids,
                  [&](const auto& id) { return contains(share->units, id) == share->is_rest; });
  return ids;
}

Account PretendAttempt::account() const {
  if (!passed_.has_value()) return {Outcome::Failed};
  Account account{*passed_ ? Outcome::Passed : Outcome::Failed};
  CaseOutcome outcome = *passed_ ? CaseOutcome::Passed : CaseOutcome::Failed;
  if (assignment_.spec.role == Role::Census) outcome = CaseOutcome::NotRun;
  if (skipped_)
    std::tie(account.outcome, outcome) = std::pair(Outcome::Skipped, CaseOutcome::Skipped);
  account.blames_cases = !*passed_ && assignment_.spec.item == kOneCase;
  for (std::string& id : own_cases())
    account.cases.push_back({.id = std::move(id), .outcome = outcome, .message = complaint_});
  return account;
}

void PretendAttempt::conclude(Collect order, HangNotes /*notes*/) {
  NodeReport report = std::move(order.report);
  if (report.ending != Ending::Refused) {
    report.ranks.push_back(
        {.rank = assignment_.seat, .interrupted = !passed_.has_value(), .account = account()});
  }
  if (assignment_.spec.role == Role::Discovery && passed_.value_or(false)) {
    for (const std::string& name : assignment_.spec.targets)
      report.findings.items.push_back({name});
  }
  answer_within(200ms, [this, report = std::move(report)] { machine_.concluded(report, {}); });
}

}  // namespace coord::sim
