// What the report and the history page are built from. Text only ever becomes text nodes.

// Children may be nested lists; one that is false, null or undefined is left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child);
  }
  return element;
}

// h("p.note", {title: "…"}, "text"). The attributes are optional.
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const WHOLE = new Intl.NumberFormat("en");
const count = (number, noun) => `${WHOLE.format(number)} ${noun}${number === 1 ? "" : "s"}`;
const amount = (value, unit) => `${NUMBER.format(value)} ${unit}`.trim();
// Rounded down, so that only all of something reads as 100%.
const percent = (fraction) => `${Math.floor(fraction * 1000 + 1e-6) / 10}%`;

function duration(seconds) {
  if (seconds === 0) return "0s";
  if (seconds < 0.9995) return `${Math.max(1, Math.round(seconds * 1000))}ms`;
  if (seconds < 59.95) return `${+seconds.toFixed(seconds < 10 ? 2 : 1)}s`;
  const whole = Math.round(seconds);
  const [large, small, units] =
    whole < 3600 ? [whole / 60, whole % 60, "ms"] : [whole / 3600, (whole % 3600) / 60, "hm"];
  return `${Math.floor(large)}${units[0]}${small >= 1 ? ` ${Math.floor(small)}${units[1]}` : ""}`;
}

// The least of 1, 2, 5, 10, 20… times a power of ten that is no less than `rough`.
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
}

const section = (title, ...children) => h("section", h("h2", title), children);
const note = (...children) => h("p.note", children);
const meter = (fraction, tone = "live") =>
  h("span.meter", h(`span.${tone}`, { style: `width:${100 * Math.min(1, Math.max(0, fraction))}%` }));

// Its content is made when it is first opened.
function fold(selector, summary, content, open = false) {
  const details = h(`details${selector}`, h("summary", summary));
  let isFilled = false;
  const show = () => {
    if (!isFilled) fill(details, {}, [content()]);
    isFilled = true;
  };
  details.firstChild.addEventListener("click", show);
  details.addEventListener("toggle", show);
  if (open) show();
  details.open = open;
  return details;
}

// Adds the first items to `holder`, with a button for more.
function paged(holder, items, render, step = 100, wrapper = holder) {
  let shown = 0;
  const button = h("button.more", { onclick: () => more(true) });
  function more(takesFocus) {
    const made = items.slice(shown, shown + step).map((item, i) => render(item, shown + i));
    holder.append(...made);
    shown += made.length;
    button.textContent = `Show more (${WHOLE.format(items.length - shown)} left)`;
    button.hidden = shown === items.length;
    if (takesFocus) made[0].querySelector("a, summary")?.focus();
  }
  more(false);
  return h("div", wrapper, button);
}

// A heading that starts with ">" is that of a column of numbers.
function table(headings, items, cellsOf, step = 100) {
  const kind = (column) => (headings[column].startsWith(">") ? ".number" : "");
  const head = h("tr", headings.map((text, i) => h(`th${kind(i)}`, { scope: "col" }, text.replace(">", ""))));
  const body = h("tbody");
  const row = (item) => h("tr", cellsOf(item).map((cell, i) => h(`td${kind(i)}`, cell)));
  return paged(body, items, row, step, h("div.scroll", h("table", h("thead", head), body)));
}
