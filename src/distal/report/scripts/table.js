// The table of the rows that match, a page at a time.
import { clusterColour } from "./colours.js";
import { cellText, data, remembered } from "./data.js";
import { button, byId, commas, dot, element } from "./dom.js";
import { foldedTexts } from "./search.js";
import { change, chooseCluster, chooseRow, shown, state } from "./state.js";

const PAGE_ROWS = 100;

const compare = (a, b) => a < b ? -1 : a > b ? 1 : 0;

/** Each text's rank, without case or accents, and with "site 9" before "site 10". */
function alphabetical(column) {
  const keys = foldedTexts(column).map((text) => text.replace(/\d+/g, (digits) => digits.padStart(24, "0")));
  const ranks = new Int32Array(keys.length);
  [...keys.keys()].sort((a, b) => compare(keys[a], keys[b])).forEach((code, rank) => ranks[code] = rank);
  return ranks;
}

/** A number for each row by which a column sorts; NaN for a gap. */
const sortKeysOf = remembered((column) => {
  if (column.numbers) return column.numbers;
  const ranks = column.ranks ?? alphabetical(column);
  return new Float64Array(column.codes).map((code) => code < 0 ? NaN : ranks[code]);
});

let lastSorted = {};

/** The rows that match, as the table has them. Gaps come last in either direction. */
export function listedRows() {
  const { rows } = shown, { sort, descending } = state;
  if (sort === null) return rows;
  if (lastSorted.rows !== rows || lastSorted.sort !== sort || lastSorted.descending !== descending) {
    const keys = sortKeysOf(shown.columns[sort]), sign = descending ? -1 : 1, isGap = (row) => Number.isNaN(keys[row]);
    const known = rows.filter((row) => !isGap(row)).sort((a, b) => sign * compare(keys[a], keys[b]));
    lastSorted = { rows, sort, descending, sorted: known.concat(rows.filter(isGap)) };
  }
  return lastSorted.sorted;
}

export const listedColumns = () => shown.columns.slice(0, shown.added + data.limits.listedColumns);
export const alignment = (column) => column.numbers && shown.columns.indexOf(column) > 1 ? "" : "words";

function headingOf(column, at) {
  const isSorted = state.sort === at,
    sort = () => change({ sort: at, descending: isSorted && !state.descending, page: 0 });
  const ariaSort = isSorted ? state.descending ? "descending" : "ascending" : null;
  return element("th", { className: alignment(column), ariaSort }, button("", sort, column.name));
}

function lineOf(row, columns) {
  const cluster = shown.labels[row], cells = columns.map((column) => [cellText(column, row)]);
  cells[0] = [button("", null, ...cells[0])];
  const chip = button(
    "chip",
    () => chooseCluster(cluster),
    dot(clusterColour(cluster)),
    cluster < 0 ? "none" : cluster,
  );
  cells[1] = [Object.assign(chip, { tabIndex: -1 })];
  const onclick = (event) => chip.contains(event.target) || !getSelection().isCollapsed || chooseRow(row);
  const parts = cells.map((content, at) => element("td", { className: alignment(columns[at]) }, ...content));
  return element("tr", { onclick, row }, ...parts);
}

let lastListed = {};

export function showTable() {
  const rows = listedRows(), table = byId("table"), body = table.tBodies[0];
  const page = state.page ?? Math.floor(Math.max(0, rows.indexOf(state.row)) / PAGE_ROWS);
  const first = page * PAGE_ROWS, some = rows.slice(first, first + PAGE_ROWS);
  if (lastListed.rows !== rows || lastListed.page !== page) {
    const columns = listedColumns(),
      focused = [...table.tHead.querySelectorAll("button")].indexOf(document.activeElement);
    table.tHead.replaceChildren(element("tr", {}, ...columns.map(headingOf)));
    table.tHead.querySelectorAll("button")[focused]?.focus();
    body.replaceChildren(...some.map((row) => lineOf(row, columns)));
    columns.forEach((column, at) => { // Text gets room for its longest cell, within reason, before it wraps.
      const letters = column.texts ? Math.max(0, ...some.map((row) => cellText(column, row).length)) : 0;
      table.rows[0].cells[at].style.setProperty("--letters", letters);
    });
    table.parentElement.scrollTop = 0;
    lastListed = { rows, page };
  }
  for (const line of body.rows) {
    line.className = line.row === state.row ? "chosen" : shown.near.some(({ row }) => row === line.row) ? "near" : "";
    line.ariaCurrent = line.row === state.row || null;
  }
  const box = table.parentElement, top = body.querySelector(".chosen")?.offsetTop;
  if (top < box.scrollTop + 30 || top > box.scrollTop + box.clientHeight - 30) {
    box.scrollTop = top - box.clientHeight / 2;
  }
  const range = `Listing ${commas(first + 1)} to ${commas(first + some.length)} of ${commas(rows.length)}`;
  byId("range").textContent = some.length ? range : "No row matches";
  Object.assign(byId("previous"), { disabled: !page, onclick: () => change({ page: page - 1 }, true) });
  const isLast = first + PAGE_ROWS >= rows.length;
  Object.assign(byId("next"), { disabled: isLast, onclick: () => change({ page: page + 1 }, true) });
}
