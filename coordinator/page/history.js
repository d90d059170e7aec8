// The page of `coord history`: what is red, flaky or slower, and trends over the commits.

const past = JSON.parse(document.getElementById("data").textContent);
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const [LEFT, RIGHT, TOP, BOTTOM] = [56, 500, 12, 150];

const dayOf = (place) => new Date(past.runs[place][1] * 1000).toISOString().slice(0, 10);
const commitOf = (place) => past.runs[place][0].slice(0, 10) || `run ${place + 1}`;
const when = (place) => [h("span.name", { title: past.runs[place][0] }, commitOf(place)), h("span.reason", dayOf(place))];
const xOfRun = (place) => LEFT + 8 + (past.runs.length > 1 ? place / (past.runs.length - 1) : 0.5) * (RIGHT - LEFT - 16);

// `labels` are [x, text], and `draw` gets the function from a value to its height.
function plot(title, values, format, labels, draw, leastStep = 0) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const step = Math.max(leastStep, roundStep((most - least) / 4 || 1));
  const [low, high] = [Math.floor(least / step), Math.floor(most / step) + 1];
  const y = (value) => BOTTOM - ((value / step - low) / (high - low)) * (BOTTOM - TOP);
  const anchor = (x) => (x < LEFT + 30 ? "start" : x > RIGHT - 30 ? "end" : "middle");
  return svg("svg", { class: "plot", viewBox: "0 0 520 180", role: "img", "aria-label": title },
    Array.from({ length: high - low + 1 }, (_, i) => (low + i) * step).map((tick) => [
      svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
    ]),
    labels.map(([x, text]) => svg("text", { x, y: BOTTOM + 18, "text-anchor": text.length > 4 ? anchor(x) : "middle" }, text)),
    draw(y));
}

// Each point is [x, value, its tooltip].
const curve = (tone, points, y, opacity = 1) => svg("g", { class: tone, opacity },
  svg("polyline", { points: points.map(([x, value]) => `${x},${y(value)}`).join(" ") }),
  points.map(([x, value, tip]) =>
    svg("circle", { cx: x, cy: y(value), r: points.length > 60 ? 2 : 4, style: points.length > 60 && "stroke:none" }, svg("title", {}, tip))));

function plotOverCommits(title, runs, values, format, tickFormat, shifts = [], leastStep = 0) {
  const last = past.runs.length - 1;
  const labels = [...new Set([0, Math.round(last / 2), last])].map((place) => [xOfRun(place), commitOf(place)]);
  const points = runs.map((place, i) => [xOfRun(place), values[i], `${format(values[i])} at ${commitOf(place)}, ${dayOf(place)}`]);
  return plot(title, values, tickFormat, labels, (y) => [
    shifts.map(({ run, worse }) =>
      svg("line", { class: worse ? "limit" : "ideal", x1: xOfRun(run), x2: xOfRun(run), y1: TOP, y2: BOTTOM })),
    curve("measured", points, y),
  ], leastStep);
}

function trendView(series) {
  const format = series.metric ? (value) => amount(value, series.unit) : duration;
  const shiftText = ({ run, from, to, worse }) => h(`p.callout.${worse ? "bad" : "good"}`,
    `From ${format(from)} to ${format(to)} at `, h("span.name", commitOf(run)), `, ${dayOf(run)}`);
  const facts = [series.unit, series.metric && `${series.better} is better`, series.model];
  return h("div.card",
    h("h3", series.metric, h("span.name", series.shard)),
    facts.some(Boolean) && note(facts.filter(Boolean).join(" · ")),
    series.shifts.map(shiftText),
    plotOverCommits(series.shard, series.runs, series.values, format, series.metric ? BRIEF.format : duration, series.shifts));
}

// A few runs' curves, the latest strongest.
function scalingView(points) {
  const [{ metric, curve: label, over, unit, better }] = points.sort((a, b) => a.size - b.size);
  const all = [...new Set(points.flatMap((one) => one.runs))].sort((a, b) => a - b);
  const shown = [...new Set([0, 0.5, 1].map((part) => all[Math.round(part * (all.length - 1))]))];
  const x = (i) => LEFT + 16 + (points.length > 1 ? i / (points.length - 1) : 0.5) * (RIGHT - LEFT - 32);
  const tones = ["faint", "warn", "measured"].slice(-shown.length);
  const curveAt = (place) => points.flatMap((one, i) => {
    const value = one.values[one.runs.indexOf(place)];
    return value == null ? [] : [[x(i), value, `${amount(value, unit)} at ${commitOf(place)}`]];
  });
  const curves = shown.map(curveAt);
  return h("div.card",
    h("h3", metric, h("span.name", label)),
    note([`${unit || metric} over ${over}`, `${better} is better`].join(" · ")),
    plot(`${metric} over ${over}`, curves.flat().map((one) => one[1]), BRIEF.format,
      points.map((one, i) => [x(i), one.size]), (y) => curves.map((one, i) => curve(tones[i], one, y))),
    h("p.legend", shown.map((place, i) => h("span.key", h(`b.${tones[i]}`), commitOf(place)))));
}

function scalingCurves() {
  const curves = new Map();
  for (const one of past.metrics.filter((series) => series.curve)) {
    const key = JSON.stringify([one.curve, one.metric, one.model]);
    curves.set(key, [...(curves.get(key) ?? []), one]);
  }
  return [...curves.values()];
}

const cards = (title, items, view) => items.length > 0 && section(title, paged(h("div.beside.plots"), items, view, 12));

const caseTable = (title, { count: all, cases }, headings, cells) => all > 0 && section(title,
  h("div.card", table(headings, cases, (one) => [h("span.name", one.name), ...cells(one)], 15)),
  all > cases.length && note("coord history --json has them all."));

function showHistory() {
  const hasGotWorse = (series) => series.shifts.some((shift) => shift.worse);
  const tally = (tone, number, text) => h(`span.tally.${number > 0 ? tone : "faint"}`, h("strong", WHOLE.format(number)), " ", text);
  const last = past.runs.length - 1;
  const title = past.runs[last]?.[0] ? `History of ${past.base}` : "History";
  const facts = [count(past.case_count, "case"), count(past.runs.length, "run"),
    last >= 0 && `${dayOf(0)} to ${dayOf(last)}`, past.simulated && "simulated GPUs"];
  document.title = `${title} · coord`;
  document.getElementById("tabs").hidden = true;
  fill(document.getElementById("summary"), {}, [
    h("div.headline", h("h1", title), h("div.tallies",
      tally("bad", past.red.count, "red"), tally("warn", past.flaky.count, "flaky"), tally("warn", past.slower_count, "slower"),
      past.metrics.length > 0 && tally("warn", past.metrics.filter(hasGotWorse).length, "with a worse metric"))),
    h("p.facts", facts.filter(Boolean).map((fact) => h("span", fact))),
  ]);
  const failures = h("div.card", h("h3", "Failed cases in each run"),
    plotOverCommits("Failed cases", [...past.runs.keys()], past.failures, WHOLE.format, BRIEF.format, [], 1));
  document.getElementById("view").replaceChildren(last < 0 ? note(`The history has no run of ${past.base}.`) : h("div",
    caseTable("Red", past.red, ["Case", ">Runs", "Since", "Last passed"],
      (one) => [one.red_runs, when(one.first_fail), one.last_pass == null ? "never" : when(one.last_pass)]),
    caseTable("Flaky", past.flaky, ["Case", ">Flaky runs", ">GPU time of its failures"],
      (one) => [`${one.flaky} of ${one.runs}`, duration(one.wasted)]),
    cards("Slower", past.durations.filter(hasGotWorse), trendView),
    cards("Scaling", scalingCurves(), scalingView),
    cards("Metrics", past.metrics, trendView),
    section("Failures, and the longest shards",
      h("div.beside.plots", failures, past.durations.filter((one) => !hasGotWorse(one)).map(trendView)))));
}

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
showHistory();
