// Scaling plots against the ideal, sweeps over the hardware, and every value.
const withSpread = ({ value, low, high }, unit) =>
  [amount(value, unit), low < high && h("span.reason", `${NUMBER.format(low)} to ${NUMBER.format(high)}`)];
const maybeLink = (place, text) => (place == null ? text : shardLink(run.shards[place], text));

function measureTable(measures) {
  const change = ({ value, baseline }) => {
    const fraction = (value - baseline) / Math.abs(baseline);
    return Number.isFinite(fraction) && h("span.reason", `${fraction < 0 ? "" : "+"}${(100 * fraction).toFixed(1)}% now`);
  };
  const sorted = [...measures].sort((a, b) => Boolean(b.breach) - Boolean(a.breach));
  const hasBaseline = measures.some((one) => one.baseline != null);
  return table(["Shard", "Metric", ">Value", hasBaseline ? ">Baseline" : ""], sorted, (one) => [
    [shardLink(run.shards[one.shard]), one.breach && h("span.reason.bad", one.breach)],
    one.metric,
    withSpread(one, one.unit),
    one.baseline != null && [amount(one.baseline, one.unit), change(one)],
  ]);
}

// What a point would measure at this efficiency. NaN if the smallest has no value.
function valueAt(series, point, efficiency) {
  const [smallest] = series.points;
  const speedup = efficiency * (series.ideal === "linear" ? point.size / smallest.size : 1);
  return series.better === "higher" ? smallest.value * speedup : smallest.value / speedup;
}

function scalingPlot(series) {
  const { points } = series;
  const [left, right, top, bottom] = [60, 500, 26, 240];
  const lines = {
    ideal: points.map((point) => valueAt(series, point, 1)),
    limit: points.map((point) => valueAt(series, point, point.min_efficiency ?? NaN)),
    measured: points.map((point) => point.value),
  };
  const values = [0, ...Object.values(lines).flat(), ...points.flatMap((one) => [one.low, one.high])].filter(Number.isFinite);
  const step = roundStep((Math.max(...values) - Math.min(...values)) / 5 || 1);
  const [low, high] = [Math.floor(Math.min(...values) / step), Math.floor(Math.max(...values) / step) + 1];
  const y = (value) => bottom - ((value / step - low) / (high - low)) * (bottom - top);
  // Where the ideal is linear, so is the axis, and the ideal is a straight line.
  const scale = series.ideal === "linear" && series.better === "higher" ? Number : Math.log;
  const [first, last] = [scale(points[0].size), scale(points.at(-1).size)];
  const x = (point) => left + 16 + (last > first ? (scale(point.size) - first) / (last - first) : 0.5) * (right - left - 32);
  const path = (name) => svg("polyline", {
    class: name,
    points: points.map((point, i) => (Number.isFinite(lines[name][i]) ? `${x(point)},${y(lines[name][i])}` : "")).join(" "),
  });
  const ticks = Array.from({ length: Number.isFinite(high - low) ? high - low + 1 : 0 }, (_, i) => (low + i) * step);
  const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  let labelled = -Infinity;
  const hasRoom = (point) => x(point) - labelled >= 22 && Boolean((labelled = x(point)));
  return svg("svg", { class: "plot", viewBox: "0 0 520 284", role: "img", "aria-label": `${series.metric} over ${series.over}` },
    ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, brief.format(tick)),
    ]),
    points.filter(hasRoom).map((point) => svg("text", { x: x(point), y: bottom + 18, "text-anchor": "middle" }, point.size)),
    svg("text", { x: (left + right) / 2, y: bottom + 38, "text-anchor": "middle" }, series.over),
    svg("text", { x: left, y: 14 }, `${series.unit || series.metric}, ${series.better} is better`),
    Object.keys(lines).map(path),
    points.filter((point) => point.value != null).map((point) => [
      svg("line", { class: "measured", x1: x(point), x2: x(point), y1: y(point.low), y2: y(point.high) }),
      svg("circle", { class: point.short ? "bad" : "live", cx: x(point), cy: y(point.value), r: 5 },
        svg("title", {}, amount(point.value, series.unit))),
    ]));
}

function seriesView(series) {
  const key = (name, text) => h("span.key", h(`b.${name}`), text);
  const cells = (point) => [
    maybeLink(point.shard, point.size),
    point.value != null && withSpread(point, series.unit),
    point.speedup != null && `${point.speedup.toFixed(2)}×`,
    point.efficiency == null ? point.gap : [
      h(point.short ? "strong.bad" : "span", percent(point.efficiency)),
      point.short && h("span.reason.bad", `below ${percent(point.min_efficiency)}`),
    ],
  ];
  return h("div.card.series",
    h("h3", series.metric, " ", h("span.name", series.label)),
    h("div.beside",
      h("div", scalingPlot(series), h("p.legend",
        key("measured", "measured"), key("ideal", `ideal (${series.ideal})`),
        series.points.some((point) => point.min_efficiency != null) && key("limit", "least allowed"))),
      table([series.over, ">Value", ">Speed-up", ">Efficiency"], series.points, cells)),
    series.pretend && note("Measured on pretend nodes, so this says nothing about a real cluster.",
      series.waived && " Its min_efficiency was not applied."));
}

function sweepView(sweep) {
  const most = Math.max(...sweep.stops.map((stop) => stop.value), sweep.typical);
  const cells = (stop) => [
    maybeLink(stop.shard, stop.members.join(" ↔ ")),
    meter(stop.value / most || 0, stop.slow ? "bad" : "live"),
    withSpread(stop, sweep.unit),
    stop.lag > 0.0005 && h(stop.slow ? "strong.bad" : "span", `${percent(stop.lag)} worse`),
  ];
  return h("div.card.sweep",
    h("h3", sweep.metric, " ", h("span.name", sweep.label)),
    note(`Typically ${amount(sweep.typical, sweep.unit)}. The slowest of ${WHOLE.format(sweep.count)} come first.`),
    table([sweep.each, "", ">Value", ">Against the typical"], sweep.stops, cells, 16));
}

const metricsPage = () => [
  run.metrics_are_cut && h("p.callout.warn", "This run has more metrics than the page holds. metrics.csv has them all."),
  run.series.length > 0 && section("Scaling", run.series.map(seriesView)),
  run.sweeps.length > 0 && section("Across the hardware", run.sweeps.map(sweepView)),
  run.measures.length > 0 && section("All values", h("div.card", measureTable(run.measures))),
];

