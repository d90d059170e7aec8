// The verdict, the tabs, and the view that the address names.
const VERDICTS = {
  passed: ["Passed"],
  failed: ["Failed", !failures.some((shard) => !shard.soft) && "No test failed the run, but a rule of the manifest did."],
  incomplete: ["Incomplete", "No test failed, but not everything could run."],
  empty: ["Empty", "A suite or a filter tested nothing."],
  cancelled: ["Cancelled", "A signal stopped the run."],
  running: ["Still running", "This is a snapshot. Use coord report to take a new one."],
  broken_off: ["Broke off", "The coordinator ended before the run did. Use coord resume to finish the run."],
};
const VIEWS = new Map([
  ["overview", { label: "Overview", page: overviewPage }],
  ["tests", { label: "Tests", page: testsPage }],
  ["timeline", { label: "Timeline", page: timelinePage }],
  ["metrics", { label: run.measures.length + run.series.length > 0 && "Metrics", page: metricsPage }],
  ["gpus", { label: "GPUs", page: machinesPage }],
  ["shard", { page: shardPage }],
]);

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  document.querySelector(".timeline")?.redraw();
}

function showSummary() {
  // The manifest that --pytest stands for is named by a hash.
  const subject = /(^|\/)manifests\/[0-9a-f]{12}\.yaml$/.test(run.manifest) ? "no manifest" : run.manifest;
  const [verdict, meaning] = VERDICTS[run.status];
  const tone = toneOf(run.status);
  const gpus = currentNodes.reduce((sum, node) => sum + node.gpus.length, 0);
  const facts = [
    subject,
    run.commit && `commit ${run.commit.slice(0, 10)}${run.branch && ` on ${run.branch}`}`,
    run.started_at.replace("T", " ").replace("Z", " UTC"),
    duration(run.seconds),
    `${count(gpus, run.simulated ? "simulated GPU" : "GPU")} on ${count(currentNodes.length, "node")}`,
    run.gpu_use != null && `${Math.round(100 * run.gpu_use)}% busy`,
    `coord ${run.coord_version}`,
  ];
  const [skipped, passed, not_run, failed] = run.counts;
  const cases = Object.entries({ failed: failed - run.known_count, known: run.known_count, not_run, passed, skipped });
  const flaky = tests.filter((shard) => shard.outcome === "flaky").length;
  const tally = ([name, number]) => number > 0 && h(`a.tally.${toneOf(name)}`,
    { href: address("tests", { outcome: name }) }, h("strong", WHOLE.format(number)), " ",
    name === "flaky" ? `flaky shard${number === 1 ? "" : "s"}` : words(name));
  const problems = run.problems.filter(([kind]) => toneOf(kind) === "bad").length;
  document.title = `${verdict} · ${subject} · coord`;
  fill(document.getElementById("summary"), {}, [
    h("div.headline",
      h(`h1.${tone}`, h("span.seal", { "aria-hidden": true }, MARKS[tone]), verdict),
      h("div.tallies",
        problems > 0 && h("a.tally.bad", { href: "#overview" }, h("strong", problems), problems === 1 ? " problem" : " problems"),
        [...cases, ["flaky", flaky]].map(tally))),
    meaning && h("p.lead", meaning),
    h("p.facts", facts.filter(Boolean).map((fact) => h("span", fact))),
    // Green cases alone must not paint a run green that isn't.
    h("div.shares", { "aria-hidden": true },
      tone !== "good" && not_run + failed === run.known_count &&
        h(`span.${tone}`, { style: `flex-grow:${Math.max(1, run.counts[1])}` }),
      cases.map(([name, number]) => number > 0 && h(`span.${toneOf(name)}`, { style: `flex-grow:${number}` }))),
  ]);
  fill(document.getElementById("tabs"), {}, [
    [...VIEWS].map(([name, { label }]) => label && h("a", { href: `#${name}` }, label)),
    h("button", { id: "theme", onclick: switchTheme }, "Light / dark"),
  ]);
}

function showView() {
  const [wanted, ...query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(wanted) ? wanted : "overview";
  for (const tab of document.querySelectorAll("#tabs a")) {
    tab.setAttribute("aria-current", tab.hash === `#${name}` ? "page" : "false");
  }
  const view = document.getElementById("view");
  document.getElementById("tip").hidden = true;
  view.replaceChildren(h("div", VIEWS.get(name).page(new URLSearchParams(query.join("?")))));
  view.dataset.name = name;
  // The link that had the focus may have gone with the old view.
  if (document.activeElement === document.body) (view.querySelector("canvas") ?? view).focus({ preventScroll: true });
}

addEventListener("hashchange", () => {
  showView();
  scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  if (!document.getElementById("search")) {
    history.pushState(null, "", "#tests");
    showView();
  }
  document.getElementById("search").focus();
});
document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
showSummary();
showView();
