// Keys, which give each row or column a colour, and their legends.
// A key has groups (`codes`, `names` and the `coloured` ones among them), or `numbers` on a `scale`.
import { cellText, data, rangeOf, remembered, rounded, where } from "./data.js";
import { button, clamp, commas, dot, element } from "./dom.js";
import { chooseCluster, chooseRows, shown, state } from "./state.js";

export const { ink: INK, muted: MUTED, faint: FAINT, gap: GAP } = data.palette;
/** Whole numbers with at most this many values are taken for the codes of groups. */
const MAX_CODES = 10;

export const channelsOf = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** 256 steps along a ramp, each as red, green and blue. */
export const stepsOf = remembered((ramp) =>
  Array.from({ length: 256 }, (_, step) => {
    const place = step / 256 * (ramp.length - 1), before = Math.floor(place);
    const [from, to] = [ramp[before], ramp[before + 1]].map(channelsOf);
    return from.map((channel, at) => Math.round(channel + (to[at] - channel) * (place - before)));
  })
);
const hexOf = (channels) => `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
const stylesOf = remembered((ramp) => stepsOf(ramp).map(hexOf));
export const stepOn = ({ low, high }, value) => clamp(Math.round(255 * (value - low) / (high - low || 1)), 0, 255);

export function colourOf(key, item) {
  if (key.codes) return key.codes[item] < 0 ? GAP : key.coloured[key.codes[item]] ?? FAINT;
  return Number.isNaN(key.numbers[item]) ? GAP : stylesOf(key.scale.ramp)[stepOn(key.scale, key.numbers[item])];
}

const onScale = (key, value) => key.dates ? new Date(value * 864e5).toISOString().slice(0, 10) : rounded(value, 3);

export function describedBy(key, item) {
  const value = key.codes
    ? key.names[key.codes[item]]
    : !Number.isNaN(key.numbers[item]) && onScale(key, key.numbers[item]);
  return `${key.name}: ${value || "none"}`;
}

export const clusterName = (cluster) => cluster < 0 ? "no cluster" : `cluster ${cluster}`;
export const clusterColour = (cluster) => cluster < 0 ? GAP : shown.view.coloured[cluster] ?? FAINT;

const clusterKeyOf = remembered(({ sizes, coloured }) => {
  const names = sizes.map((_, cluster) => String(cluster));
  return { name: "cluster", isClusters: true, codes: shown.labels, names, coloured };
});
export const clusterKey = () => clusterKeyOf(shown.view);

const sizesOf = remembered(({ codes, names }) => {
  const sizes = new Int32Array(names.length + 1); // Gaps are counted last.
  for (const code of codes) sizes[code < 0 ? names.length : code]++;
  return sizes;
});

function groupsOf(column) {
  if (!column.numbers) return { codes: column.codes, names: column.texts };
  if (!column.nominal && column.places !== 0) return null;
  const values = [...new Set(column.numbers)].filter((value) => !Number.isNaN(value)).sort((a, b) => a - b);
  if (!column.nominal && values.length > MAX_CODES) return null;
  const code = new Map(values.map((value, at) => [value, at]));
  return { codes: Int32Array.from(column.numbers, (value) => code.get(value) ?? -1), names: values.map(String) };
}

/** The key of any column. One that has a strip beside the heat map keeps those colours. */
export const keyOf = remembered((column) => {
  if (column === shown.view.columns[0]) return clusterKey();
  const { name, codes, ranks } = column, { levels, ramp } = data.palette;
  const strip = data.columns.includes(column) && data.values?.rowStrips.find((each) => each.name === name);
  if (strip) return strip;
  if (ranks && ranks.length > levels.length) { // Dates, in their order.
    const numbers = Float32Array.from(codes, (code) => ranks[code] ?? NaN), [low, high] = rangeOf(numbers);
    const ends = [low, high].map((rank) => cellText(column, numbers.indexOf(rank)));
    return { name, numbers, scale: { low, high, ramp }, ends };
  }
  const groups = groupsOf(column);
  if (!groups) {
    const [low, high] = rangeOf(column.numbers);
    return { name, numbers: column.numbers, scale: { low, high, ramp } };
  }
  const sizes = sizesOf(groups), largest = [...groups.names.keys()].sort((a, b) => sizes[b] - sizes[a]);
  const coloured = Object.fromEntries(largest.slice(0, levels.length).map((code, at) => [code, levels[at]]));
  return { name, ...groups, coloured };
});

/** A legend. The entries of one that describes the rows select theirs. */
export function legendOf(key, ofRows = true) {
  const title = element("b", {}, key.name);
  if (!key.codes) {
    const [low, high] = key.ends ?? [key.scale.low, key.scale.high].map((end) => onScale(key, end));
    const bar = element("span", { className: "ramp", style: `background:linear-gradient(90deg,${key.scale.ramp})` });
    return element("div", {}, title, element("span", {}, low, bar, high));
  }
  const sizes = sizesOf(key), codes = Object.keys(key.coloured).map(Number), more = key.names.length - codes.length;
  const entries = [...codes, ...sizes.at(-1) ? [-1] : []].map((code) => {
    const size = element("small", {}, `(${commas(sizes.at(code))})`);
    const content = [dot(key.coloured[code] ?? GAP), element("bdi", {}, key.names[code] ?? "none"), " ", size];
    if (!ofRows) return element("span", {}, ...content);
    const choose = () =>
      key.isClusters ? chooseCluster(code) : chooseRows(where(data.n, (row) => key.codes[row] === code));
    const entry = button("chip", choose, ...content);
    if (key.isClusters) entry.ariaPressed = state.cluster === code;
    return entry;
  });
  return element(
    "div",
    {},
    title,
    ...entries,
    ...more ? [element("span", {}, dot(FAINT), `${commas(more)} more`)] : [],
  );
}
