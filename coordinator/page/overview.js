// The first view: what went wrong, and then what is worth a look.
// `cases` are those of the shard that have this cause, each as [shard, id, attempt].
function failureView(shard, cases, open) {
  const ids = cases.map((one) => one[1]);
  const named = ids.slice(0, 5).join(", ") + (ids.length > 5 ? ", …" : "");
  const summary = [
    badge(shard.outcome, shard.tone),
    // The shard's remark is about all of its causes.
    h("span.grow", shardLink(shard), shardTags(run.labels ? { ...shard, remark: null } : shard),
      h("span.reason", named || shard.reason)),
    h("span.time", duration(shard.seconds)),
  ];
  return fold(".failure", summary, () => shardBody(shard, cases[0]?.[2], ids), open);
}

function causeView(cause, index) {
  const counts = [cause.case_count > cause.count && count(cause.case_count, "case"), count(cause.count, "shard")];
  const row = (place, i) => failureView(run.shards[place], cause.cases.filter((one) => one[0] === place),
    run.causes.length === 1 && index + i === 0);
  const isOld = cause.label === "known" || cause.label === "flaky";
  return h(`div.card.cause.${cause.soft || isOld ? "warn" : "bad"}`,
    h("h3", cause.label && h("span.badge", cause.label), h("span.grow.name", cause.text),
      h("span.tag", [...counts, cause.place].filter(Boolean).join(", "))),
    cause.origin && note(cause.origin),
    paged(h("div"), cause.shards, row, 5));
}

function casesSection(title, fits) {
  const found = tests.flatMap((shard) => shard.cases.filter(fits).map((one) => [shard, one]));
  const row = ([shard, one]) => caseView(one, false, one[0] !== shard.id && [" in ", shardLink(shard)]);
  return found.length > 0 && section(title, h("div.card", paged(h("div"), found, row, 10)));
}

function shardsWithReasons(title, shards) {
  const row = (shard) => h("div.row", badge(shard.outcome, shard.tone),
    h("span.grow", shardLink(shard), shardTags(shard), h("span.reason", shard.reason)),
    shard.outcome === "running" && h("span.time", duration(shard.seconds)));
  return shards.length > 0 && section(title, h("div.card", paged(h("div"), shards, row, 10)));
}

// Each item is [link, seconds].
function slowest(title, items) {
  const row = ([link, seconds]) =>
    h("div.row", h("span.grow", link), meter(seconds / items[0][1]), h("span.time", duration(seconds)));
  return items.length > 0 && section(title, h("div.card", items.map(row)));
}

function coverageView(coverage) {
  const row = (what, [hit, all] = [0, 0]) => all > 0 && h("div.row",
    h("span.grow", what, h("span.reason", `${WHOLE.format(hit)} of ${WHOLE.format(all)}`)),
    meter(hit / all, coverage.complete ? "good" : "warn"), h("strong.time", percent(hit / all)));
  const uncovered = ([file, total, lines]) => [h("span.name", file), lines.join(", ") + (total > lines.length ? ", …" : "")];
  return section("Coverage",
    !coverage.complete && h("p.callout.warn", "Incomplete",
      coverage.missing_count > 0 && `: data is missing from ${count(coverage.missing_count, "shard")}. `,
      coverage.missing.slice(0, 10).join(", ")),
    h("div.card",
      row("Lines", coverage.lines), row("Branches", coverage.branches),
      row(`Lines changed since ${coverage.base}`, coverage.changed),
      coverage.uncovered?.length > 0 && table(["File", "Changed lines that did not run"], coverage.uncovered, uncovered, 10),
      coverage.has_pages && h("div.row", h("a", { href: "coverage/index.html" }, "Each file, line by line"))));
}

function overviewPage() {
  const having = (...outcomes) => tests.filter((shard) => outcomes.includes(shard.outcome));
  const callouts = [
    run.stopped && ["warn", `The run was stopped: ${run.stopped}`],
    ...run.problems.map(([kind, text]) => [toneOf(kind), text]),
    run.problem_count > run.problems.length && ["warn", "results.json has further problems."],
    ...currentNodes.flatMap(troublesOf),
  ].filter(Boolean);
  const timed = tests.filter((shard) => shard.seconds > 0).sort((a, b) => b.seconds - a.seconds);
  const slowCases = run.slowest.filter(([place, id]) => id !== run.shards[place].id);
  const causes = run.cause_count !== failures.length ? `, from ${count(run.cause_count, "cause")}` : "";
  return [
    callouts.length > 0 && paged(h("div"), callouts, ([tone, text]) => h(`p.callout.${tone}`, text), 6),
    failures.length > 0 &&
      section(count(failures.length, "failed shard") + causes, run.labels && h("p.lead", run.labels),
        paged(h("div"), run.causes, causeView, 30)),
    shardsWithReasons("Running", having("running")),
    shardsWithReasons("Not run", having("not_run")),
    casesSection("Flaky", isFlaky),
    shardsWithReasons("Flaky shards", tests.filter((shard) =>
      (shard.often_flaky && !failures.includes(shard)) || (shard.outcome === "flaky" && !shard.cases.some(isFlaky)))),
    casesSection("Known failures", isKnown),
    run.stale_entries.length > 0 && section("Entries of known_failures to review",
      h("div.card", paged(h("div"), run.stale_entries, (text) => h("div.row", text), 10))),
    run.coverage && coverageView(run.coverage),
    h("div.beside",
      slowest("Slowest shards", timed.slice(0, 10).map((shard) => [shardLink(shard), shard.seconds])),
      slowest("Slowest cases", slowCases.map(([place, id, seconds]) => [shardLink(run.shards[place], id), seconds]))),
  ];
}

