// Taking the rows that match away, all of them and not just the page on show: as a file, on the clipboard or on paper.
import { cellField, cellText, data } from "./data.js";
import { byId, commas, counted, element } from "./dom.js";
import { shown } from "./state.js";
import { alignment, listedColumns, listedRows } from "./table.js";

/** The letters across a printed page, and the most that one column takes before it wraps. */
const SHEET_LETTERS = 125, COLUMN_LETTERS = 30;

/** Any separator that a spreadsheet might split at is quoted, since the rest of the cell could be a formula. */
const quoted = (field) => /[,;\t"\r\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field;

function delimited(separator) {
  const lineOf = (fieldOf) => shown.columns.map(fieldOf).join(separator) + "\r\n";
  const rowLine = (row) => lineOf((column) => column.texts ? quoted(cellField(column, row)) : cellField(column, row));
  return [lineOf((column) => quoted(column.field)), ...listedRows().map(rowLine)];
}

function download() {
  // Without the byte order mark, Excel does not read the file as UTF-8.
  const file = new Blob(["\ufeff" + delimited(",").join("")], { type: "text/csv" }), href = URL.createObjectURL(file);
  element("a", { href, download: "rows.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function copy() {
  try {
    await navigator.clipboard.writeText(delimited("\t").join(""));
    byId("copy").textContent = `Copied ${counted(shown.rows.length, "row")}`;
  } catch {
    byId("copy").textContent = "The browser refused to copy";
  }
}

/** Split the columns into bands that each fit a sheet, and that each start with the label. */
function bandsOf([label, ...others], rows) {
  const lettersOf = (column) => {
    const longest = rows.reduce(
      (most, row) => Math.max(most, cellText(column, row).length),
      Math.min(column.name.length, 16),
    );
    return 3 + Math.min(longest, COLUMN_LETTERS);
  };
  const bands = [], free = SHEET_LETTERS - lettersOf(label);
  let room = 0;
  for (const column of others) {
    const letters = lettersOf(column);
    if (letters > room) {
      bands.push([label]);
      room = free;
    }
    room -= letters;
    bands.at(-1).push(column);
  }
  return bands;
}

function preparePrint() {
  const all = listedRows(), columns = listedColumns(), rows = all.slice(0, data.limits.printedCells / columns.length);
  const lineOf = (tag, band, textOf) =>
    element("tr", {}, ...band.map((column) => element(tag, { className: alignment(column) }, textOf(column))));
  const tables = bandsOf(columns, rows).map((band) => {
    const lines = rows.map((row) => lineOf("td", band, (column) => cellText(column, row)));
    return element(
      "table",
      {},
      element("thead", {}, lineOf("th", band, (column) => column.name)),
      element("tbody", {}, ...lines),
    );
  });
  const sentences = [
    all.length < data.n ? `${commas(all.length)} of the ${commas(data.n)} rows match the selection.` : "",
    rows.length < all.length
      ? `Only the first ${commas(rows.length)} of ${commas(all.length)} rows are printed; the page's download has all.`
      : `All ${counted(all.length, "row")} are printed.`,
    tables.length > 1 ? `Their columns take ${tables.length} tables, one after the other.` : "",
  ];
  byId("printed").replaceChildren(element("p", {}, sentences.join(" ")), ...tables);
}

export function showTaking() {
  byId("download").textContent = `Download ${counted(shown.rows.length, "row")} as CSV`;
  byId("copy").textContent = "Copy them";
}

byId("download").onclick = download;
byId("copy").onclick = copy;
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", () => byId("printed").replaceChildren());
// Some ways of making a PDF only switch to the styles for print.
matchMedia("print").onchange = ({ matches }) => {
  if (!matches) byId("printed").replaceChildren();
  else if (!byId("printed").firstChild) preparePrint();
};
