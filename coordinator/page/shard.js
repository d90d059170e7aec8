// One shard: its failed cases, its attempts with their ranks and logs, and how to repeat it.
const ALARMING_LINE = /^E {2,}|^>|(error|exception)\b|\b(failed|failure|fatal|traceback)\b|NCCL WARN/i;

function logText(text) {
  const pre = h("pre", { tabindex: 0 });
  for (const line of text.split("\n")) {
    pre.append(ALARMING_LINE.test(line) ? h("span.alarm", line) : line, "\n");
  }
  return pre;
}

const shellWord = (text) =>
  /^[\w+=.,/:@%-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

// Where the page lies, if that is a folder of this machine.
function runFolder() {
  try {
    if (location.protocol !== "file:") return "RUN";
    return shellWord(decodeURIComponent(location.pathname.replace(/\/[^/]*$/, "")));
  } catch {
    return "RUN";
  }
}

function commandLine(text) {
  const code = h("code", text);
  async function copy({ target }) {
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected";
  }
  return h("div.command", code, h("button", { onclick: copy }, "Copy"));
}

function caseView([id, outcome, seconds, message, details, known, flaky], open = false, link = null) {
  const summary = [
    mark(known ? "known" : flaky ? "flaky" : CASE_OUTCOMES[outcome]),
    h("span.grow", h("span.name", id), link, known && h("span.tag", `known: ${known}`), flaky && h("span.tag", "flaky"),
      message && h("span.reason", message)),
    h("span.time", seconds > 0 && duration(seconds)),
  ];
  return details ? fold(".case", summary, () => logText(details), open) : h("div.case.row", summary);
}

function fileLink(attempt, name, text = name) {
  const path = `${attempt.folder}/${name}`.split("/").map(encodeURIComponent).join("/");
  return h("a", { href: `./${path}` }, text);
}

function ranksView(attempt) {
  const isFirst = (rank) => Number(rank[0] === attempt.first_failed);
  const ranks = [...attempt.ranks].sort((a, b) => isFirst(b) - isFirst(a));
  const cells = ([rank, node, outcome, reason]) => [
    attempt.files?.includes(`rank-${rank}.log`) ? fileLink(attempt, `rank-${rank}.log`, `${rank}`) : rank,
    run.nodes[node].name,
    badge(outcome, outcome === "cancelled" ? "faint" : undefined),
    [rank === attempt.first_failed && h("strong", "failed first: "), reason],
  ];
  return h("div.ranks", table(["Rank", "Node", "Outcome", "Why"], ranks, cells, 16));
}

function attemptView(shard, attempt, open, opensLog) {
  const summary = [
    mark(attempt.outcome),
    h("span.grow", h("strong", `Attempt ${attempt.number}`), ` ${words(attempt.outcome)} on ${placeOf(attempt)}`),
    h("span.time", duration(attempt.end - attempt.start)),
  ];
  const excerpts = attempt.excerpts ?? [];
  const isOfOtherRank = ([title]) => /^end of rank-\d+\.log$/.test(title);
  const excerptView = (title, text, isOpen) => fold(".excerpt", title, () => logText(text), isOpen);
  const inTimeline = address("timeline", { shard: `${shard.place}`, attempt: attempt.number });
  const content = () => h("div.inset",
    h("p",
      attempt.reason && attempt.reason !== shard.reason && `${attempt.reason}. `,
      `Began after ${duration(attempt.start)}. `,
      attempt.peak_mib != null && `Used up to ${WHOLE.format(attempt.peak_mib)} MiB of a GPU. `,
      h("a", { href: inTimeline }, "Show in the timeline")),
    [...(attempt.findings ?? []), ...(attempt.notes ?? [])].map((text) => h("p.callout.warn", text)),
    excerpts.filter((one) => !isOfOtherRank(one)).map(([title, text], i) =>
      excerptView(title, text, (opensLog && i === 0) || /stacks|hang-report/.test(title))),
    excerpts.some(isOfOtherRank) && fold(".excerpt", "each rank's log", () =>
      h("div.inset", excerpts.filter(isOfOtherRank).map(([title, text]) => excerptView(title, text)))),
    attempt.ranks?.length > 1 && ranksView(attempt),
    attempt.files?.length > 0 && h("p.files", "Files: ", attempt.files.map((name) => [fileLink(attempt, name), " "])),
    attempt.files?.length === 0 && note("It left no output."),
    !attempt.files && !shard.task && note("Its output is not in this page; coord logs prints it."));
  return fold(".attempt", summary, content, open);
}

// The cases with the ids in `first` lead, and known failures come last.
function shardBody(shard, wanted, first = []) {
  const rank = (one) => (first.includes(one[0]) ? 0 : isKnown(one) ? 2 : 1);
  const bad = shard.cases.filter((one) => one[1] === 3 && (one[4] || one[0] !== shard.id))
    .sort((a, b) => rank(a) - rank(b));
  const reversed = [...shard.attempts].reverse();
  const shown =
    reversed.find((one) => one.number === wanted) ??
    reversed.find((one) => one.number === shard.telling) ??
    reversed.find((one) => toneOf(one.outcome) === "bad") ?? reversed[0];
  const opensLog = !bad.some((one) => one[4]);
  const id = shellWord(shard.id);
  return h("div.body",
    bad.length > 0 && paged(h("div"), bad, (one, i) => caseView(one, i < 3 && rank(one) === rank(bad[0])), 20),
    paged(h("div"), shard.attempts, (one) => attemptView(shard, one, one === shown, opensLog), 200),
    shard.attempt_count > shard.attempts.length &&
      note(`${count(shard.attempt_count - shard.attempts.length, "earlier attempt")}: see results.json.`),
    !shard.task && h("div.commands",
      shard.attempt_count > 0 && commandLine(`coord logs ${runFolder()} ${id}`),
      commandLine(shard.rerun ?? `coord repro ${runFolder()} ${id}`)));
}

const shardTags = (shard) => [
  shard.task && h("span.tag", `coord's ${shard.task}`),
  shard.soft && shard.tone === "warn" && h("span.tag", shard.known ? "known" : "may fail"),
  shard.remark && h("span.tag", shard.remark),
];

function shardPage(settings) {
  const shard = settings.has("task")
    ? run.shards[Number(settings.get("task"))]
    : tests.find((one) => one.id === settings.get("id"));
  if (!shard) return note("This run has no such shard.");
  const measures = run.measures.filter((one) => one.shard === shard.place);
  const cases = [...shard.cases].sort((a, b) => b[1] - a[1]);
  return [
    h("h2.title", badge(shard.outcome, shard.tone), h("span.name", shard.id), shardTags(shard)),
    shard.reason && h("p.lead", shard.reason),
    h("div.card", shardBody(shard, Number(settings.get("attempt")))),
    measures.length > 0 && section("Metrics", h("div.card", measureTable(measures))),
    cases.some((one) => one[0] !== shard.id) &&
      section("Cases", h("div.card", paged(h("div"), cases, (one) => caseView(one)))),
  ];
}

