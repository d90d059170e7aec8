// The style and the script of the coverage pages.
#pragma once

#include <string_view>

namespace coord {

inline constexpr std::string_view kCoverageStyle = R"(
:root {
  color-scheme: light dark;
  --page: #fff; --text: #1f2328; --faint: #59636e; --rule: #d8dee4; --link: #0b5cc4;
  --good: #1a7f37; --bad: #cf222e; --warn: #9a6700;
  --hit: #e3f8e8; --miss: #ffe4e1; --part: #fff4c2;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1318; --text: #e2e8ee; --faint: #98a2ae; --rule: #2f3741; --link: #6cb0ff;
    --good: #46bd5a; --bad: #ff7b72; --warn: #dcab3a;
    --hit: #12291c; --miss: #431a1d; --part: #382e10;
  }
}
body {
  max-width: 76rem; margin: 0 auto; padding: 1.5rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif;
}
h1 { margin: 0 0 1rem; font-size: 1.4rem; overflow-wrap: anywhere; }
a { color: var(--link); text-decoration: none; }
a:hover { text-decoration: underline; }
.figures { display: flex; flex-wrap: wrap; gap: .5rem 3rem; margin: 0 0 1.25rem; }
.figures b { display: block; font-size: 1.6rem; line-height: 1.2; color: var(--text); }
.figures, .key, .note { color: var(--faint); }
.incomplete {
  margin: 0 0 1.25rem; padding: .6rem 1rem; border-left: 4px solid var(--warn);
  background: var(--part); overflow-wrap: anywhere;
}
.incomplete ul { margin: .25rem 0 0; padding-left: 1.25rem; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
#files th, #files td {
  padding: .35rem .75rem; border-bottom: 1px solid var(--rule); text-align: right;
  white-space: nowrap;
}
#files tr > :first-child {
  width: 100%; min-width: 12rem; padding-left: 0; text-align: left; white-space: normal;
  overflow-wrap: anywhere;
}
th button {
  padding: 0; border: 0; background: none; color: inherit; font: inherit; cursor: pointer;
}
th[aria-sort=ascending] button::after { content: " \2191"; }
th[aria-sort=descending] button::after { content: " \2193"; }
.bar {
  display: inline-block; width: 6rem; height: .5rem; margin-left: .6rem; background: var(--bad);
}
.bar i { display: block; height: 100%; background: var(--good); }
.key span { margin-right: .5rem; padding: .1rem .5rem; color: var(--text); }
#source { font: 13px/1.5 ui-monospace, monospace; border-block: 1px solid var(--rule); }
#source td { padding: 0 .6rem; text-align: right; color: var(--faint); white-space: pre; }
#source td:last-child { width: 100%; text-align: left; color: var(--text); tab-size: 4; }
#source a { color: inherit; }
#source td:not(:last-child) { user-select: none; }
#source tr:target { outline: 2px solid var(--link); outline-offset: -2px; }
#source .miss td:nth-child(2) { color: var(--bad); font-weight: bold; }
#source .part td:nth-child(3) { color: var(--warn); font-weight: bold; }
#source .changed td:first-child { box-shadow: inset 4px 0 var(--link); }
.key .changed { box-shadow: inset 4px 0 var(--link); padding-left: .7rem; }
.hit { background: var(--hit); }
.miss { background: var(--miss); }
.part { background: var(--part); }
)";

inline constexpr std::string_view kCoverageScript = R"(
const table = document.getElementById("files");
const heads = [...table.tHead.rows[0].cells];
heads.forEach((head, column) => head.addEventListener("click", () => {
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  heads.forEach(other => other.removeAttribute("aria-sort"));
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const value = row => Number(row.cells[column].dataset.value);
  const rows = [...table.tBodies[0].rows].sort((a, b) => sign * (value(a) - value(b)));
  rows.forEach(row => table.tBodies[0].append(row));
}));
)";

}  // namespace coord
