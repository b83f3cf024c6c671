// Figures that have the rows in order down their side: the tree, and the base of the heat maps.
import { clusterKey, clusterName, colourOf, describedBy, INK, legendOf } from "./colours.js";
import { data, remembered, rounded, shortRowName } from "./data.js";
import { Dendrogram } from "./dendrogram.js";
import { byId, clamp, counted } from "./dom.js";
import { Figure, rowTarget } from "./figure.js";
import { chooseCluster, chooseRows, shown, state } from "./state.js";

/** In pixels: the width of a strip, the most that zooming gives a row, and the least in which its name is legible. */
export const STRIP = 13, CLOSEST = 24, LEGIBLE = 7;
export const rowTree = data.tree && new Dendrogram(data.tree);

const labelsInOrder = remembered((labels) => shown.order.map((row) => labels[row]));
const measuringPen = document.createElement("canvas").getContext("2d");

/** The pixels that the longest of some names takes. */
export function widthOf(names) {
  measuringPen.font = `600 11px ${getComputedStyle(document.body).fontFamily}`;
  const longest = names.toSorted((a, b) => b.length - a.length).slice(0, 20);
  return Math.max(0, ...longest.map((name) => measuringPen.measureText(name).width));
}

const NAMES_WIDTH = 12 + widthOf([
  "cluster 00",
  ...Array.from({ length: Math.min(data.n, 2000) }, (_, at) => shortRowName(data.n - 1 - at)),
]);

/** From left to right: a tree up to `treeEnd`, strips, the part that `x` spans, and the rows' names. */
export class OrderedFigure extends Figure {
  treeEnd = 0;

  get strips() {
    return [clusterKey()];
  }

  get namesWidth() {
    return Math.min(NAMES_WIDTH, 0.36 * this.width);
  }

  legends() {
    return this.strips.map((key) => legendOf(key));
  }

  spot(row) {
    return [NaN, shown.places[row] + 0.5];
  }

  depth = (height) => this.treeEnd - (this.treeEnd - 2) * this.share(height);

  /** How far a height is from the leaves towards the root. */
  share(height) {
    return height / (rowTree.highest || 1);
  }

  /** Draw the tree, the strips, the names and the selection. */
  drawRows() {
    const { pen, x, y } = this, runs = y.runs();
    this.within(0, y.start, x.end, y.end, () => {
      if (this.treeEnd) rowTree.draw(pen, y, this.depth, rowTree.clusters(labelsInOrder(shown.labels)));
      for (const [first, after] of runs) {
        const top = Math.round(y.pixel(first)), height = Math.round(y.pixel(after)) - top;
        const match = shown.order.subarray(first, after).find((row) => shown.matches[row]);
        this.strips.forEach((key, at) => {
          pen.fillStyle = colourOf(key, match ?? shown.order[first]);
          pen.fillRect(this.treeEnd + 2 + at * STRIP, top, STRIP - 2, height);
        });
        pen.fillStyle = "#ffffffcc";
        if (match === undefined) pen.fillRect(0, top, x.end, height);
      }
      if (state.row === null) return;
      const middle = y.pixel(shown.places[state.row] + 0.5), half = Math.max(y.pitch, 3) / 2;
      Object.assign(pen, { strokeStyle: INK, lineWidth: 1.2 });
      pen.strokeRect(this.treeEnd + 1, middle - half, x.end - this.treeEnd - 2, 2 * half);
    });
    this.#name(runs);
  }

  #name(runs) {
    const { x, y } = this, near = shown.near.map(({ row }) => row), taken = [];
    const pixelOf = (row) => y.pixel(shown.places[row] + 0.5), size = clamp(1.05 * y.pitch, 0, 11);
    const kindOf = (row) =>
      row === state.row ? "chosen" : near.includes(row) ? "near" : shown.matches[row] ? "" : "dim";
    const writeIfFree = (text, pixel, kind) => {
      if (!y.holds(pixel) || taken.some((other) => Math.abs(other - pixel) < 12)) return;
      taken.push(pixel);
      this.write(text, x.end + 9, pixel, kind);
    };
    const marked = state.row === null ? [] : [state.row, ...near];
    for (const row of marked.filter((each) => y.holds(pixelOf(each)))) {
      this.shape("path", { class: `tick ${kindOf(row)}`, d: `M${x.end + 1} ${pixelOf(row)}l6 -3.5v7Z` });
    }
    if (y.pitch >= LEGIBLE) {
      const rows = runs.map(([place]) => shown.order[place]).filter((row) => y.holds(pixelOf(row)));
      for (const row of rows) this.write(shortRowName(row), x.end + 9, pixelOf(row), kindOf(row), size);
      return;
    }
    // The rows are too many to name, so name the marked ones, a small selection, and long stretches of one cluster.
    for (const row of [...marked, ...shown.rows.length <= 40 ? shown.rows : []]) {
      writeIfFree(shortRowName(row), pixelOf(row), kindOf(row));
    }
    const clusters = runs.map(([place]) => shown.labels[shown.order[place]]), longest = new Map();
    for (let start = 0, end = 1; end <= runs.length; end++) {
      if (clusters[end] === clusters[start]) continue;
      const [top, bottom] = [runs[start][0], runs[end - 1][1]].map((place) => y.pixel(place));
      if (bottom - top > (longest.get(clusters[start])?.length ?? 10)) {
        longest.set(clusters[start], { length: bottom - top, middle: (top + bottom) / 2 });
      }
      start = end;
    }
    for (const [cluster, { middle }] of longest) writeIfFree(clusterName(cluster), middle, "title");
  }

  at(x, y) {
    if (!this.y.holds(y)) return null;
    const place = Math.floor(this.y.value(y)), row = shown.order[place];
    const node = x < this.treeEnd ? rowTree.nodeAt(place, x, this.depth) : place;
    if (node >= data.n) {
      const rows = shown.order.subarray(rowTree.first[node], rowTree.after[node]);
      const lines = [counted(rows.length, "row"), `joined at ${rounded(rowTree.heights[node], 3)}`];
      return { lines, choose: () => chooseRows(rows) };
    }
    const key = this.strips[Math.floor((x - this.treeEnd - 1) / STRIP)];
    if (key?.isClusters) return { ...rowTarget(row), choose: () => chooseCluster(shown.labels[row]) };
    return rowTarget(row, ...key ? [describedBy(key, row)] : []);
  }

  step(_, down) {
    if (!down) return undefined;
    const start = state.row === null ? Math.ceil(this.y.from) - 1 : shown.places[state.row];
    const way = state.row === null ? 1 : down;
    for (let place = start + way; place >= 0 && place < data.n; place += way) {
      if (shown.matches[shown.order[place]]) return shown.order[place];
    }
  }
}

export class TreeFigure extends OrderedFigure {
  constructor() {
    super("tree");
    byId("log").oninput = () => this.redraw();
  }

  share(height) {
    if (!byId("log").checked) return super.share(height);
    const floor = Math.max(rowTree.lowest, 1e-6 * rowTree.highest) / 1.5;
    return Math.log(Math.max(height, floor) / floor) / Math.log(rowTree.highest / floor || 2);
  }

  lay() {
    const end = this.width - this.namesWidth;
    this.treeEnd = end - STRIP - 2;
    this.x.lay(1, end - 1, end, 1);
    this.y.lay(data.n, 4, this.height - 22, CLOSEST);
  }

  draw() {
    const { y } = this, { cut } = rowTree.clusters(labelsInOrder(shown.labels));
    this.drawRows();
    if (cut !== null) this.shape("path", { class: "rule dashed", d: `M${this.depth(cut)} ${y.start}V${y.end}` });
    this.shape("path", { class: "rule", d: `M2 ${y.end + 3}H${this.treeEnd}` });
    this.write("height", this.x.end + 9, y.end + 14, "title");
    let last = Infinity;
    for (const height of this.#ticks()) {
      const pixel = this.depth(height), text = rounded(height, 3);
      if (pixel > last - 7 * text.length - 12 || pixel < 3 * text.length || (height && !this.share(height))) continue;
      this.shape("path", { class: "rule", d: `M${last = pixel} ${y.end + 3}v4` });
      this.write(text, pixel, y.end + 14, "title middle", 10);
    }
  }

  /** Round heights, from the least. */
  #ticks() {
    const power = Math.floor(Math.log10(rowTree.highest || 1));
    const round = [-6, -5, -4, -3, -2, -1, 0].flatMap((shift) => [1, 2, 5].map((lead) => lead * 10 ** (power + shift)));
    const step = round.find((height) => height >= rowTree.highest / 6);
    return byId("log").checked ? round : Array.from({ length: 7 }, (_, count) => count * step);
  }
}
