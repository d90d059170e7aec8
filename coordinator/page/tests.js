// All shards and cases, with search and filters.
const FILTERS = [
  ["", "All", () => true],
  ["failed", "Failed", (one) => one[1] === 3 && !isKnown(one)],
  ...(run.known_count > 0 ? [["known", "Known", isKnown]] : []),
  ["flaky", "Flaky", (one, shard) => isFlaky(one) || (shard.outcome === "flaky" && !shard.cases.some(isFlaky))],
  ["not_run", "Not run", (one) => one[1] === 2],
  ["passed", "Passed", (one) => one[1] === 1],
  ["skipped", "Skipped", (one) => one[1] === 0],
];

// Each shard that matches, with its cases that do.
function search({ q, outcome, suite, node, sort }) {
  const terms = q.toLowerCase().split(/\s+/).filter(Boolean);
  const fits = (FILTERS.find(([name]) => name === outcome) ?? FILTERS[0])[2];
  const ranOn = (attempt) => attempt.seats.some((seat) => run.nodes[seat[0]].name === node);
  const found = [];
  for (const shard of tests) {
    if ((suite && shard.suite !== suite) || (node && !shard.attempts.some(ranOn))) continue;
    const own = `${shard.id}\n${shard.reason ?? ""}\n${shard.cases.length > 1 ? "" : shard.cause ?? ""}`.toLowerCase();
    const left = terms.filter((term) => !own.includes(term));
    const holdsTerms = (one) => {
      const text = `${one[0]}\n${one[3] ?? ""}`.toLowerCase();
      return left.every((term) => text.includes(term));
    };
    const cases = shard.cases.filter((one) => fits(one, shard) && (left.length === 0 || holdsTerms(one)));
    // Its cases may have been left out of the page, or it may have none.
    const counted = !outcome || (!shard.known && (shard.outcome === outcome ||
      (shard.outcome !== "running" && shard.outcome !== "waiting" && shard.counts[CASE_OUTCOMES.indexOf(outcome)] > 0)));
    if (cases.length > 0 || (left.length === 0 && counted)) found.push({ shard, cases });
  }
  if (sort === "name") found.sort((a, b) => (a.shard.id < b.shard.id ? -1 : 1));
  if (sort === "time") found.sort((a, b) => b.shard.seconds - a.shard.seconds);
  return found;
}

function shardRow({ shard, cases }, sort, open) {
  const hasOwnCases = cases.some((one) => one[0] !== shard.id);
  const summary = [
    mark(shard.outcome, shard.tone),
    h("span.grow", shardLink(shard), shardTags(shard), shard.tone !== "good" && h("span.reason", (!hasOwnCases && shard.cause) || shard.reason)),
    h("span.time", hasOwnCases && count(cases.length, "case")),
    h("span.time", shard.attempts.length > 0 && duration(shard.seconds)),
  ];
  if (!hasOwnCases) return h("div.shard.row", summary);
  const order = { time: (a, b) => b[2] - a[2], name: (a, b) => (a[0] < b[0] ? -1 : 1) };
  const sorted = () => [...cases].sort(sort === "time" || sort === "name" ? order[sort] : (a, b) => b[1] - a[1]);
  return fold(".shard", summary, () => h("div.inset", paged(h("div"), sorted(), (one) => caseView(one))), open);
}

function testsPage(given) {
  const settings = Object.fromEntries(
    ["q", "outcome", "suite", "node", "sort"].map((name) => [name, given.get(name) ?? ""]));
  const results = h("div.card.results");
  const status = h("p.note.found", { role: "status" });
  const chips = FILTERS.map(([name, label]) =>
    h("button.chip", { "data-outcome": name, onclick: () => change("outcome", name) }, label));

  function show() {
    const found = search(settings);
    const cases = found.reduce((sum, one) => sum + one.cases.length, 0);
    status.textContent = `${count(cases, "case")} in ${count(found.length, "shard")}`;
    for (const chip of chips) chip.setAttribute("aria-pressed", chip.dataset.outcome === settings.outcome);
    const opens = found.length === 1 || (cases <= 300 && Boolean(settings.q || settings.outcome));
    results.replaceChildren(found.length === 0
      ? h("p.row", "Nothing matches.")
      : paged(h("div"), found, (one) => shardRow(one, settings.sort, opens)));
  }
  function change(name, value) {
    settings[name] = value;
    history.replaceState(null, "", address("tests", settings));
    show();
  }
  const choice = (name, label, options) => options.length > 2 && h("select",
    { name, "aria-label": label, onchange: ({ target }) => change(name, target.value) },
    options.map(([value, text]) => h("option", { value, selected: value === settings[name] }, text)));
  const among = (all, names) => [["", all], ...[...new Set(names)].sort().map((name) => [name, name])];

  show();
  const listed = tests.reduce((sum, shard) => sum + shard.cases.length, 0);
  const total = run.counts.reduce((sum, number) => sum + number);
  return [
    h("div.toolbar",
      h("input", {
        type: "search", id: "search", value: settings.q, "aria-label": "Search",
        placeholder: "Search names and messages  ( / )",
        oninput: ({ target }) => change("q", target.value),
      }),
      h("span.chips", { role: "group", "aria-label": "Outcome" }, chips),
      choice("suite", "Suite", among("All suites", tests.map((shard) => shard.suite))),
      choice("node", "Node", among("All nodes", run.nodes.map((node) => node.name))),
      choice("sort", "Order", [["", "Failures first"], ["time", "Slowest first"], ["name", "By name"]])),
    run.status !== "running" && (listed < total || tests.length < run.shard_count) && h("p.callout.warn",
      `This page lists ${WHOLE.format(listed)} of ${count(total, "case")} and ${WHOLE.format(tests.length)} of `,
      `${count(run.shard_count, "shard")}, failures first. results.json has them all.`),
    status,
    results,
  ];
}

