// A lane for each GPU, for its memory, and for work without a GPU. Only what is in sight is drawn.
const LANE_HEIGHT = 24;
const AXIS_HEIGHT = 26;

// Bars that overlap, such as those with a share of a GPU, get tracks of their own.
function packTracks(lane) {
  lane.bars.sort((a, b) => a.attempt.start - b.attempt.start);
  const ends = [];
  for (const bar of lane.bars) {
    const free = ends.findIndex((end) => end <= bar.attempt.start);
    bar.track = free < 0 ? ends.length : free;
    ends[bar.track] = bar.attempt.end;
    lane.busy += (bar.attempt.end - bar.attempt.start) * bar.share;
  }
  for (const bar of lane.bars) {
    bar.height = lane.isGpu && bar.share === 1 && bar.track === 0 ? 1 : 1 / ends.length;
    bar.top = bar.track * bar.height;
  }
}

// The lane is the card, and each attempt is as high as its peak. At each moment the peaks lie on top
// of each other, so an attempt has a bar for each stretch between two starts or ends.
function memoryLane(lane) {
  const holders = lane.bars.filter((bar) => bar.attempt.peak_mib > 0);
  if (holders.length === 0 || !lane.cardMib) return [];
  const times = [...new Set(holders.flatMap(({ attempt }) => [attempt.start, attempt.end]))].sort((a, b) => a - b);
  const bars = [];
  let present = [];
  let next = 0;
  times.slice(0, -1).forEach((start, i) => {
    for (; next < holders.length && holders[next].attempt.start <= start; ++next) present.push({ holder: holders[next] });
    present = present.filter(({ holder }) => holder.attempt.end > start);
    let top = 1;
    for (const one of present) {
      const height = Math.min(top, one.holder.attempt.peak_mib / lane.cardMib);
      top -= height;
      if (one.bar?.top !== top) bars.push((one.bar = { ...one.holder, start, top, height }));
      one.bar.end = times[i + 1];
    }
  });
  return { name: `${lane.name} memory`, node: lane.node, cardMib: lane.cardMib, isMemory: true, bars };
}

// A node that joined again keeps its lanes.
function makeLanes() {
  const byNode = new Map(run.nodes.map((node) => [node.name, new Map()]));
  const laneOf = (node, gpu) => {
    const lanes = byNode.get(node.name);
    const name = gpu ? `${node.name}:${gpu[0]}` : `${node.name} CPU`;
    if (!lanes.has(name)) lanes.set(name, { name, node: node.name, isGpu: Boolean(gpu), cardMib: gpu?.[3], bars: [], busy: 0 });
    return lanes.get(name);
  };
  for (const node of run.nodes) {
    for (const gpu of node.gpus) laneOf(node, gpu).isOut = Boolean(gpu[4] === "quarantined" || node.quarantined || node.lost);
  }
  for (const shard of run.shards) {
    for (const attempt of shard.attempts) {
      for (const [index, gpus, share] of attempt.seats) {
        const node = run.nodes[index];
        for (const gpu of gpus.length > 0 ? gpus : [-1]) laneOf(node, node.gpus[gpu]).bars.push({ shard, attempt, share, start: attempt.start, end: attempt.end });
      }
    }
  }
  const names = [...byNode.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const lanes = names.flatMap((name) => [...byNode.get(name).values()]);
  lanes.forEach(packTracks);
  return lanes.flatMap((lane) => [lane].concat(memoryLane(lane)));
}
let madeLanes;
const allLanes = () => (madeLanes ??= makeLanes());
const timelineIsWhole = () =>
  tests.length === run.shard_count && run.shards.every((shard) => shard.attempts.length === shard.attempt_count);

function timeStep(rough) {
  if (rough <= 10) return roundStep(rough);
  return [15, 30, 60, 120, 300, 600, 900, 1800, 3600].find((step) => step >= rough) ?? 3600 * roundStep(rough / 3600);
}

class Timeline {
  constructor(lanes, selection) {
    this.lanes = lanes;
    this.selection = selection; // {row, bar}, or undefined.
    this.total = Math.max(run.seconds, 0.001);
    this.from = 0;
    this.span = this.total;
    this.canvas = h("canvas", {
      tabindex: 0, role: "application",
      "aria-label": "Timeline. The arrow keys choose an attempt, Enter opens it, plus and minus zoom.",
      onkeydown: (event) => this.onKey(event),
      onpointerdown: (event) => (this.drag = { x: event.offsetX, from: this.from, moved: false }),
      onpointermove: (event) => this.onMove(event),
      onpointerleave: () => (document.getElementById("tip").hidden = true),
      onclick: (event) => this.drag?.moved || this.open(this.barAt(event)),
      onwheel: (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        this.zoom(event.deltaY < 0 ? 0.8 : 1.25, this.timeAt(event.offsetX));
      },
    });
    const height = AXIS_HEIGHT + lanes.length * LANE_HEIGHT;
    this.element = h("div.timeline", { onscroll: () => this.draw() }, h("div", { style: `height:${height}px` }, this.canvas));
    this.caption = h("p.chosen", { role: "status" }, "Click an attempt, or use the arrow keys and Enter.");
    this.element.redraw = () => this.draw();
    new ResizeObserver(() => {
      this.draw();
      if (this.selection) this.select(this.selection);
    }).observe(this.element);
  }

  xAt(time) { return this.left + ((time - this.from) / this.span) * this.width; }
  timeAt(x) { return this.from + ((x - this.left) / this.width) * this.span; }
  yAt(row) { return AXIS_HEIGHT + row * LANE_HEIGHT - this.element.scrollTop; }

  moveTo(from) {
    this.from = Math.max(0, Math.min(from, this.total - this.span));
    this.draw();
  }

  zoom(factor, around = this.selection?.bar.attempt.start ?? this.from + this.span / 2) {
    const place = (around - this.from) / this.span;
    this.span = Math.min(this.total, Math.max(0.001, this.span * factor));
    this.moveTo(around - place * this.span);
  }

  barAt({ offsetX, offsetY }) {
    const row = (offsetY + this.element.scrollTop - AXIS_HEIGHT) / LANE_HEIGHT;
    const lane = this.lanes[Math.floor(row)];
    if (!lane || offsetY < AXIS_HEIGHT || offsetX < this.left || offsetX > this.left + this.width) return;
    const within = (slack) => lane.bars.find((bar) =>
      row % 1 >= bar.top && row % 1 < bar.top + bar.height &&
      bar.start <= this.timeAt(offsetX + slack) && bar.end >= this.timeAt(offsetX - slack));
    return within(0) ?? within(3);
  }

  describe({ shard, attempt, share }) {
    return [
      badge(attempt.outcome), " ", h("a.name", { href: shardAddress(shard, attempt) }, shard.id), shardTags(shard),
      h("span.reason", `attempt ${attempt.number} on ${placeOf(attempt)}, for `,
        `${duration(attempt.end - attempt.start)} from ${duration(attempt.start)}`,
        attempt.peak_mib > 0 && `; up to ${WHOLE.format(attempt.peak_mib)} MiB`,
        share > 0 && share < 1 && `; ${Math.round(100 * share)}% of the GPU reserved`),
    ];
  }

  open(bar) {
    if (!bar) return;
    // So that Back comes to the same attempt.
    history.replaceState(null, "", address("timeline", { shard: `${bar.shard.place}`, attempt: bar.attempt.number }));
    location.hash = shardAddress(bar.shard, bar.attempt);
  }

  onMove(event) {
    if (event.buttons === 1 && this.drag) {
      const moved = event.offsetX - this.drag.x;
      this.drag.moved ||= Math.abs(moved) > 4;
      this.moveTo(this.drag.from - (moved / this.width) * this.span);
    }
    const bar = this.barAt(event);
    const tip = document.getElementById("tip");
    this.canvas.style.cursor = bar ? "pointer" : "";
    tip.hidden = !bar;
    if (!bar) return;
    tip.replaceChildren(h("div", this.describe(bar)));
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  }

  // The bar that is nearest in time, in the next lane that has any.
  selectInLane(row, step, time) {
    while (this.lanes[row]?.bars.length === 0) row += step;
    const away = ({ attempt }) => Math.max(attempt.start - time, time - attempt.end, 0);
    const bar = this.lanes[row]?.bars.reduce((best, one) => (away(one) < away(best) ? one : best));
    if (bar) this.select({ row, bar });
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const { row, bar } = this.selection ?? {};
    if (event.key === "Enter") this.open(bar);
    else if (event.key === "+" || event.key === "=") this.zoom(0.5);
    else if (event.key === "-") this.zoom(2);
    else if (!step) return;
    else if (!bar) this.selectInLane(0, 1, 0);
    else if (event.key === "ArrowUp" || event.key === "ArrowDown") {
      this.selectInLane(row + step, step, (bar.attempt.start + bar.attempt.end) / 2);
    } else {
      const { bars } = this.lanes[row];
      this.select({ row, bar: bars[bars.indexOf(bar) + step] ?? bar });
    }
    event.preventDefault();
  }

  select(selection) {
    this.selection = selection;
    const { start, end } = selection.bar.attempt;
    const y = this.yAt(selection.row);
    if (y < AXIS_HEIGHT || y + LANE_HEIGHT > this.element.clientHeight) this.element.scrollTop += y - this.element.clientHeight / 2;
    this.caption.replaceChildren(h("span", this.describe(selection.bar)));
    this.moveTo(end < this.from || start > this.from + this.span ? start - this.span / 4 : this.from);
  }

  draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.element;
    if (width === 0) return;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = this.canvas.getContext("2d");
    const style = getComputedStyle(this.canvas);
    const colours = {};
    const use = (name) => (pen.fillStyle = pen.strokeStyle = colours[name] ??= style.getPropertyValue(`--${name}`));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    const longest = this.lanes.reduce((most, { name }) => (name.length > most.length ? name : most), "");
    this.left = Math.min(width / 4, pen.measureText(longest).width + 24);
    this.width = width - this.left - 56;
    const first = Math.floor(scrollTop / LANE_HEIGHT);
    this.lanes.slice(first, first + height / LANE_HEIGHT + 1).forEach((lane, i) => this.drawLane(pen, use, lane, first + i));
    use("card");
    pen.fillRect(0, 0, width, AXIS_HEIGHT);
    use("faint");
    pen.textAlign = "center";
    const step = timeStep((this.span * 90) / Math.max(this.width, 90));
    for (let tick = Math.ceil(this.from / step); tick * step <= this.from + this.span; ++tick) {
      const x = this.xAt(tick * step);
      const label = step < 1 && tick > 0 ? `${+(tick * step).toFixed(4)}s` : duration(tick * step);
      if (x < this.left + this.width - 12) pen.fillText(label, x, 11);
      pen.fillRect(x, AXIS_HEIGHT - 6, 1, 5);
    }
    pen.textAlign = "right";
    if (timelineIsWhole()) pen.fillText("busy", width - 8, 11);
  }

  drawLane(pen, use, lane, row) {
    const y = this.yAt(row);
    const right = this.left + this.width;
    use("line");
    if (row > 0 && this.lanes[row - 1].node !== lane.node) pen.fillRect(0, y, right + 56, 1);
    use("idle");
    if (lane.isGpu || lane.isMemory) pen.fillRect(this.left, y + 3, this.width, LANE_HEIGHT - 5);
    use(lane.isOut ? "bad" : lane.isGpu ? "text" : "faint");
    pen.textAlign = "left";
    pen.fillText(lane.name, 10, y + 13, this.left - 16);
    use("faint");
    pen.textAlign = "right";
    if (lane.isGpu && timelineIsWhole()) pen.fillText(`${Math.round((100 * lane.busy) / this.total)}%`, right + 48, y + 13);
    if (lane.isMemory) pen.fillText(`${Math.round(lane.cardMib / 1024)} GiB`, right + 48, y + 13);
    pen.textAlign = "left";
    const isBad = (bar) => toneOf(bar.attempt.outcome) === "bad";
    // Failures come last, so that no neighbour hides a thin one.
    for (const bar of [...lane.bars.filter((one) => !isBad(one)), ...lane.bars.filter(isBad)]) {
      const { shard, attempt } = bar;
      if (bar.end < this.from || bar.start > this.from + this.span) continue;
      const x = Math.max(this.left, this.xAt(bar.start));
      const width = Math.max(isBad(bar) ? 2 : 1, Math.min(right, this.xAt(bar.end)) - x - 1);
      const box = [x, y + 3 + bar.top * (LANE_HEIGHT - 4), width, Math.max(1, bar.height * (LANE_HEIGHT - 4) - 1)];
      use(`${lane.isMemory && !isBad(bar) ? "live" : shard.task ? "faint" : toneOf(attempt.outcome)}-bar`);
      pen.fillRect(...box);
      use("text");
      pen.lineWidth = 2;
      if (attempt === this.selection?.bar.attempt) pen.strokeRect(...box);
      const room = Math.floor((width - 8) / 7);
      const name = `${isBad(bar) ? "✕ " : ""}${shard.task ? `${shard.task}: ` : ""}${shard.id}`;
      if (room < 5 || bar.height < 1) continue;
      pen.fillText(name.length > room ? `…${shard.id.slice(1 - room)}` : name, x + 4, y + 13, width - 8);
    }
  }
}

function timelinePage(settings) {
  const lanes = allLanes();
  if (lanes.length === 0) return note("Nothing has run.");
  const isWanted = ({ shard, attempt }) =>
    `${shard.place}` === settings.get("shard") && `${attempt.number}` === settings.get("attempt");
  const row = lanes.findIndex((lane) => lane.bars.some(isWanted));
  const timeline = new Timeline(lanes, row < 0 ? undefined : { row, bar: lanes[row].bars.find(isWanted) });
  const key = (name, text) => h("span.key", h("i", { style: `background:var(--${name})` }), text);
  return [
    h("div.toolbar",
      h("span.grow",
        key("good-bar", "passed"), key("bad-bar", "failed"), key("warn-bar", "lost or cancelled"),
        run.status === "running" && key("live-bar", "running"),
        key("faint-bar", "skipped, or coord's own"), key("idle", "idle GPU"),
        lanes.some((lane) => lane.isMemory) && key("live-bar", "an attempt's peak of memory")),
      h("button", { onclick: () => timeline.zoom(0.5) }, "Zoom in"),
      h("button", { onclick: () => timeline.zoom(2) }, "Zoom out"),
      h("button", { onclick: () => timeline.zoom(Infinity) }, "Whole run")),
    !timelineIsWhole() && h("p.callout.warn", "This run has more attempts than the page holds, so a gap need not be idle time."),
    h("div.card", timeline.element),
    timeline.caption,
    run.schedule && note(run.schedule.replace(/^Schedule\s+/, "").trim().replace(/\s*\n\s*/g, "; "), "."),
  ];
}

