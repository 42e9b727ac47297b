// SPDX-License-Identifier: GPL-3.0-or-later
"use strict";

const byId = (id) => document.getElementById(id);
const table = byId("fleet");
const rows = [...table.tBodies[0].rows];
const headings = [...table.tHead.rows[0].cells];
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const descending = heading.getAttribute("aria-sort") === "ascending";
  const keys = new Map(rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    return [row, cell.dataset.key ?? cell.firstChild.textContent.trim()];
  }));
  const unknown = (row) => Number(keys.get(row) === "–");
  const order = (a, b) => unknown(a) - unknown(b) || collator.compare(keys.get(a), keys.get(b)) * (descending ? -1 : 1);
  table.tBodies[0].append(...[...rows].sort(order));
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  table.classList.add("sorted");
}

// NPS and SMT are searched with their names. An odd host's remark names the others' layout, and so is left out.
const texts = new Map(rows.map((row) => {
  const cells = [...row.cells].map((cell) => cell.textContent.replace(/odd one out:.*/s, "odd one out").trim());
  return [row, `${cells.join(" ")} nps${cells[3]} smt:${cells[4]}`.toLowerCase()];
}));

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [state, finding] = [byId("state").value, byId("finding").value];
  const shown = new Set();
  for (const row of rows) {
    row.hidden = !words.every((word) => texts.get(row).includes(word))
      || Boolean(state && !row.querySelector(`.state.${state}`))
      || Boolean(finding && !row.querySelector(finding));
    if (!row.hidden) shown.add(`#${row.id}`);
  }
  for (const link of document.querySelectorAll(".hosts a")) link.hidden = !shown.has(link.getAttribute("href"));
  for (const part of document.querySelectorAll(".part")) part.hidden = !part.querySelector(".hosts a:not([hidden])");
  byId("shown").value = shown.size === rows.length ? "" : `${shown.size} of ${rows.length} hosts, here and below`;
}

function unfold(details) {
  const picture = details.querySelector("template");
  picture?.replaceWith(picture.content);
  details.open = true;
}

function openTarget(hash) {
  const target = byId(hash.slice(1));
  if (target instanceof HTMLDetailsElement) unfold(target);
}

for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").hidden = false;
document.addEventListener("click", (event) => openTarget(event.target.closest("a")?.getAttribute("href") ?? ""));
document.addEventListener("toggle", (event) => event.target.open && unfold(event.target), true);
addEventListener("pageshow", () => { filter(); openTarget(location.hash); });

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open], [hidden])")];
  openedForPrint.forEach(unfold);
});
addEventListener("afterprint", () => { for (const details of openedForPrint) details.open = false; });
