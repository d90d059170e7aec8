// The run's data, and what all of its views are built from.
const run = JSON.parse(document.getElementById("data").textContent);

// A case's outcome is its place in this list, and so are the `counts`.
const CASE_OUTCOMES = ["skipped", "passed", "not_run", "failed"];
const TONES = {
  passed: "good", ok: "good",
  failed: "bad", crashed: "bad", timed_out: "bad", invalid: "bad", quarantined: "bad",
  skipped: "faint", waiting: "faint", running: "live",
};
const MARKS = { good: "✓", bad: "✕", warn: "!", faint: "–", live: "…" };
const toneOf = (outcome) => TONES[outcome] ?? "warn";
const words = (name) => name.replaceAll("_", " ");

run.shards.forEach((shard, place) => {
  shard.place = place;
  shard.attempts.reverse();
  shard.seconds = shard.attempts.reduce((sum, one) => sum + one.end - one.start, 0);
  shard.tone = shard.soft && toneOf(shard.outcome) === "bad" ? "warn" : toneOf(shard.outcome);
});
for (const cause of run.causes) for (const place of cause.shards) run.shards[place].cause ??= cause.text;
const tests = run.shards.filter((shard) => !shard.task);
const failures = tests.filter((shard) => toneOf(shard.outcome) === "bad" && !shard.known);
// A case is [id, outcome, seconds, message, details, the reason why it is known, whether it is flaky].
const isKnown = (one) => Boolean(one[5]);
const isFlaky = (one) => Boolean(one[6]);

// The view and its settings are in the address, so Back works and a link can be shared.
function address(view, settings = {}) {
  const query = new URLSearchParams(Object.entries(settings).filter(([, value]) => value));
  return `#${view}${`${query}` ? "?" : ""}${query}`;
}
const shardAddress = (shard, attempt) =>
  address("shard", { id: shard.id, task: shard.task && `${shard.place}`, attempt: attempt?.number });
const shardLink = (shard, text) => h("a.name", { href: shardAddress(shard) }, text ?? shard.id);

const badge = (outcome, tone = toneOf(outcome)) =>
  h(`span.badge.${tone}`, h("span", { "aria-hidden": true }, MARKS[tone], " "), words(outcome));
const mark = (outcome, tone = toneOf(outcome)) =>
  h(`span.mark.${tone}`, { role: "img", "aria-label": words(outcome), title: words(outcome) }, MARKS[tone]);
function placeOf(attempt) {
  const seats = attempt.seats.slice(0, 8).map(([node, gpus]) => {
    const ids = gpus.map((gpu) => run.nodes[node].gpus[gpu][0]);
    return run.nodes[node].name + (ids.length > 0 ? `:${ids.join(",")}` : "");
  });
  return seats.join(" ") + (attempt.seats.length > 8 ? ` and ${attempt.seats.length - 8} more` : "");
}

