// The health of nodes and GPUs, and what failed on each.
const currentNodes = run.nodes.filter((node) => !node.replaced);

// Each as [tone, text].
function troublesOf(node) {
  return [
    node.lost && ["bad", `${node.name} was lost: ${node.lost}`],
    node.quarantined && ["bad", `${node.name} is quarantined: ${node.quarantined}`],
    ...node.gpus.map(([id, , , , state, reason]) =>
      state !== "ok" && [toneOf(state), `${node.name}:${id} is ${state}: ${reason}`]),
  ].filter(Boolean);
}

function machinesPage() {
  const lanes = new Map(allLanes().map((lane) => [lane.name, lane]));
  const nodeView = (node) => {
    const cells = ([id, uuid, model, memory, state, reason]) => {
      const { bars, busy } = lanes.get(`${node.name}:${id}`);
      const failed = bars.filter((bar) => toneOf(bar.attempt.outcome) === "bad").length;
      const use = busy / (run.seconds || 1);
      return [
        id,
        [model, h("span.reason", uuid)],
        memory > 0 && amount(memory / 1024, "GiB"),
        [badge(node.lost ? "lost" : node.quarantined ? "quarantined" : state), h("span.reason", reason)],
        timelineIsWhole() && [meter(use), ` ${Math.round(100 * use)}%`],
        WHOLE.format(bars.length),
        h(failed > 0 ? "strong.bad" : "span", WHOLE.format(failed)),
      ];
    };
    const facts = [count(node.cpus, "CPU slot"), node.driver && `driver ${node.driver}`, ...node.labels];
    return h("div.card.node",
      h("h3", h("a", { href: address("tests", { node: node.name }) }, node.name), h("span.tag", facts.filter(Boolean).join(" · "))),
      node.lost && h("p.callout.bad", `Lost: ${node.lost}`),
      node.quarantined && h("p.callout.bad", `Quarantined: ${node.quarantined}`),
      node.note && note(node.note),
      node.gpus.length > 0 && table(["GPU", "Model", ">Memory", "State", "Busy", ">Attempts", ">Failed"], node.gpus, cells));
  };
  const order = new Intl.Collator("en", { numeric: true }).compare;
  const isTroubled = (node) => troublesOf(node).length > 0;
  const nodes = [...currentNodes].sort((a, b) => isTroubled(b) - isTroubled(a) || order(a.name, b.name));
  return nodes.length > 0 ? paged(h("div"), nodes, nodeView, 32) : note("No node has joined.");
}

