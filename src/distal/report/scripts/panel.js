// The panel beside the figures: the chosen row with its neighbours, or what sets the selected rows apart.
import { clusterColour, clusterName } from "./colours.js";
import { cellText, data, remembered, rounded, rowName } from "./data.js";
import { button, byId, commas, counted, dot, element } from "./dom.js";
import { chooseCluster, chooseRow, chooseRows, shown, state } from "./state.js";

/** The most columns that the panel lists: of a row, and of those that set a selection apart. */
const ROW_FACTS = 30, TRAITS = 8;

const pairs = (entries) =>
  element("dl", {}, ...entries.flatMap(([name, ...value]) => [element("dt", {}, name), element("dd", {}, ...value)]));
const remark = (text) => element("p", { className: "aside" }, text);

function aboutRow(row) {
  const cluster = shown.labels[row], { near } = shown, columns = shown.columns.slice(2);
  const link = (other) =>
    button("chip", () => chooseRow(other), dot(clusterColour(shown.labels[other])), rowName(other));
  const list = () => chooseRows([row, ...near.map((each) => each.row)]);
  const unknown = data.neighbours.asked < data.n
    ? "Only a sample of the rows has its neighbours here."
    : "It has none.";
  return [
    element("h3", {}, rowName(row)),
    button("chip", () => chooseCluster(cluster), dot(clusterColour(cluster)), clusterName(cluster)),
    ...Number.isNaN(data.map?.x[row]) ? [remark("It is not in the map's sample.")] : [],
    element("h4", {}, "Nearest rows"),
    Object.assign(pairs(near.map((each) => [link(each.row), rounded(each.distance, 3)])), { id: "neighbours" }),
    near.length ? button("plain", list, "List them in the table") : remark(unknown),
    ...columns.length ? [element("h4", {}, "Values")] : [],
    pairs(columns.slice(0, ROW_FACTS).map((column) => [column.name, cellText(column, row)])),
    ...columns.length > ROW_FACTS
      ? [remark(`The download has ${counted(columns.length - ROW_FACTS, "more column")}.`)]
      : [],
  ];
}

const isAmount = (column) => column.numbers && !column.nominal;

/** Over some rows: an amount's mean and standard deviation, or else the share of the rows that has each value. */
function summaryOf(column, rows) {
  if (!isAmount(column)) {
    const shares = new Map();
    for (const row of rows) {
      const text = cellText(column, row);
      shares.set(text, (shares.get(text) ?? 0) + 1 / rows.length);
    }
    return shares;
  }
  let count = 0, mean = 0, squares = 0;
  for (const row of rows) {
    const value = column.numbers[row], step = value - mean;
    if (!Number.isFinite(value)) continue;
    mean += step / ++count;
    squares += step * (value - mean);
  }
  return { mean: count ? mean : NaN, deviation: Math.sqrt(squares / count) };
}

const everyRow = Array.from({ length: data.n }, (_, row) => row);
const overallOf = remembered((column) => summaryOf(column, everyRow));

/** How far some rows are from all in a column, in standard deviations, and the two figures that show it. */
function traitOf(column, rows) {
  const own = summaryOf(column, rows), all = overallOf(column), { name } = column;
  if (isAmount(column)) {
    return { name, z: (own.mean - all.mean) / all.deviation, own: rounded(own.mean, 3), all: rounded(all.mean, 3) };
  }
  const [level, share] = [...own].reduce((best, each) => each[1] > best[1] ? each : best), usual = all.get(level);
  const percent = (value) => `${Math.round(100 * value)}%`, spread = Math.sqrt(Math.max(usual * (1 - usual), 0.05));
  return { name: `${name}: ${level || "none"}`, z: (share - usual) / spread, own: percent(share), all: percent(usual) };
}

const traitsOf = remembered((rows) => {
  const traits = data.columns.map((column) => traitOf(column, rows)).filter(({ z }) => Math.abs(z) > 0.1);
  return traits.sort((a, b) => Math.abs(b.z) - Math.abs(a.z)).slice(0, TRAITS);
});

function aboutSelection(rows) {
  const sizes = new Map();
  for (const row of rows) sizes.set(shown.labels[row], (sizes.get(shown.labels[row]) ?? 0) + 1);
  const largest = [...sizes].sort((a, b) => b[1] - a[1]).slice(0, 5), traits = rows.length ? traitsOf(rows) : [];
  const named = (cluster) => element("span", {}, dot(clusterColour(cluster)), clusterName(cluster));
  const value = (
    { z, own, all },
  ) => [element("b", { className: z > 0 ? "high" : "low" }, own), element("small", {}, ` vs ${all}`)];
  return [
    element("h3", {}, `${counted(rows.length, "row")} selected`),
    pairs(largest.map(([cluster, size]) => [named(cluster), commas(size)])),
    ...sizes.size > largest.length ? [remark(`and ${counted(sizes.size - largest.length, "more cluster")}`)] : [],
    ...traits.length
      ? [element("h4", {}, "What sets them apart"), remark("Their mean or share, and that of all rows.")]
      : [],
    pairs(traits.map((trait) => [trait.name, ...value(trait)])),
  ];
}

export function showPanel() {
  const panel = byId("panel"), hadFocus = panel.contains(document.activeElement);
  const hint =
    "Click a row to see its values and nearest rows. Choose a cluster or a branch, or search, to see what sets those rows apart.";
  if (state.row !== null) panel.replaceChildren(...aboutRow(state.row));
  else if (shown.rows.length < data.n) panel.replaceChildren(...aboutSelection(shown.rows));
  else panel.replaceChildren(element("h3", {}, "Nothing selected"), remark(hint));
  if (hadFocus) panel.focus({ preventScroll: true });
}
