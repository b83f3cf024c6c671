// The two heat maps: of the values, with a tree and strips on both sides, and of the distances.
import { channelsOf, clusterKey, colourOf, describedBy, GAP, legendOf, stepOn, stepsOf } from "./colours.js";
import { data, remembered, rounded, rowName } from "./data.js";
import { Dendrogram } from "./dendrogram.js";
import { byId, clamp } from "./dom.js";
import { rowTarget } from "./figure.js";
import { CLOSEST, LEGIBLE, OrderedFigure, rowTree, STRIP, widthOf } from "./ordered.js";
import { shown } from "./state.js";

/** A pixel that covers several rows is the mean of at most this many. */
const ROWS_PER_PIXEL = 6;

/** `matrix` has `cells` for its `rows`, which may be a sample. A subclass says which of its columns is at a place. */
class HeatMap extends OrderedFigure {
  constructor(id) {
    super(id);
    this.matrix = data[id];
    this.breadth = this.matrix.cells.length / this.matrix.rows.length;
  }

  #lines = remembered((places) => {
    const lines = new Int32Array(data.n).fill(-1);
    this.matrix.rows.forEach((row, line) => lines[places[row]] = line);
    let last = lines.find((line) => line >= 0);
    return lines.map((line) => last = line < 0 ? last : line);
  });

  /** For each place in the order, the line of the matrix that is drawn there: its own row's, or the last before it. */
  get lines() {
    return this.#lines(shown.places);
  }

  legends() {
    return [legendOf({ name: this.matrix.quantity, scale: this.matrix.scale }), ...super.legends()];
  }

  drawCells() {
    const { x, y, lines, breadth, matrix: { cells, scale } } = this, down = y.runs(), across = x.runs();
    const columns = across.map(([first, after]) => this.columnAt((first + after) >> 1));
    const image = new ImageData(across.length, down.length), steps = stepsOf(scale.ramp), gap = channelsOf(GAP);
    const pixels = image.data.fill(255);
    down.forEach(([first, after], run) => {
      const count = Math.min(after - first, ROWS_PER_PIXEL);
      const starts = Array.from(
        { length: count },
        (_, at) => lines[first + Math.floor(at * (after - first) / count)] * breadth,
      );
      for (let at = 0, byte = 4 * run * columns.length; at < columns.length; at++, byte += 4) {
        let sum = 0, known = 0;
        for (const start of starts) {
          const value = cells[start + columns[at]];
          if (Number.isNaN(value)) continue;
          sum += value;
          known++;
        }
        const colour = known ? steps[stepOn(scale, sum / known)] : gap;
        for (let channel = 0; channel < 3; channel++) pixels[byte + channel] = colour[channel];
      }
    });
    const box = [x.pixel(across[0][0]), y.pixel(down[0][0]), x.pixel(across.at(-1)[1]), y.pixel(down.at(-1)[1])];
    this.within(x.start, y.start, x.end, y.end, () => this.stamp(image, ...box));
  }

  /** Draw a strip over the columns, given the item of its key at each place. */
  drawStrip(key, top, itemAt) {
    const { pen, x } = this;
    this.within(x.start, top, x.end, top + STRIP - 2, () => {
      for (const [first] of x.runs()) {
        pen.fillStyle = colourOf(key, itemAt(first));
        pen.fillRect(x.pixel(first), top, Math.max(x.pitch, 1) + 1, STRIP);
      }
    });
  }

  at(x, y) {
    if (!this.x.holds(x) || !this.y.holds(y)) return super.at(x, y);
    const line = this.lines[Math.floor(this.y.value(y))], column = this.columnAt(Math.floor(this.x.value(x)));
    const value = rounded(this.matrix.cells[line * this.breadth + column], 3) || "none";
    return rowTarget(this.matrix.rows[line], ...this.describe(column), `${this.matrix.quantity}: ${value}`);
  }
}

export class ValuesFigure extends HeatMap {
  columnTree = data.values.tree && new Dendrogram(data.values.tree);
  stripNamesWidth = widthOf(["cluster", ...data.values.rowStrips.map((key) => key.name)]);
  columnNamesWidth = widthOf(data.values.shortNames);

  constructor() {
    super("values");
    const { scale } = this.matrix;
    for (const end of ["low", "high"]) byId(end).value = rounded(scale[end], 3);
    byId("low").oninput = byId("high").oninput = () => {
      const low = byId("low").valueAsNumber, high = byId("high").valueAsNumber;
      if (low < high) Object.assign(scale, { low, high });
      this.refresh();
    };
  }

  get strips() {
    return [clusterKey(), ...this.matrix.rowStrips];
  }

  get namesLieFlat() {
    return this.columnNamesWidth + 6 < this.x.pitch;
  }

  legends() {
    return [...super.legends(), ...this.matrix.columnStrips.map((key) => legendOf(key, false))];
  }

  columnAt(place) {
    return place;
  }

  describe(column) {
    return [this.matrix.names[column], ...this.matrix.columnStrips.map((key) => describedBy(key, column))];
  }

  lay() {
    this.treeEnd = rowTree ? clamp(0.15 * this.width, 36, 150) : 0;
    this.stripsTop = this.columnTree ? 60 : 4;
    const top = this.stripsTop + 2 + STRIP * this.matrix.columnStrips.length;
    this.x.lay(this.breadth, this.treeEnd + 4 + STRIP * this.strips.length, this.width - this.namesWidth, CLOSEST);
    const footing = Math.max(
      this.stripNamesWidth,
      this.x.pitch < LEGIBLE || this.namesLieFlat ? 0 : this.columnNamesWidth,
    );
    this.y.lay(data.n, top, this.height - 8 - Math.min(footing, 190), CLOSEST);
  }

  draw() {
    const { x, y, columnTree, stripsTop, matrix } = this;
    this.drawCells();
    this.drawRows();
    const depth = (height) => stripsTop - (stripsTop - 2) * height / (columnTree.highest || 1);
    this.within(x.start, 0, x.end, stripsTop, () => columnTree?.draw(this.pen, x, depth, { turned: true }));
    matrix.columnStrips.forEach((key, at) => {
      this.drawStrip(key, stripsTop + 2 + at * STRIP, (place) => place);
      this.write(key.name, x.end + 9, stripsTop + 1 + (at + 0.5) * STRIP, "title");
    });
    this.strips.forEach((key, at) =>
      this.write(key.name, this.treeEnd + 1 + (at + 0.5) * STRIP, y.end + 5, "title upright")
    );
    if (x.pitch < LEGIBLE) {
      return this.write("Zoom in for the columns' names", (x.start + x.end) / 2, y.end + 14, "dim middle");
    }
    for (const [place] of x.runs()) {
      const pixel = x.pixel(place + 0.5);
      if (this.namesLieFlat) this.write(matrix.shortNames[place], pixel, y.end + 12, "middle");
      else if (x.holds(pixel)) {
        this.write(matrix.shortNames[place], pixel, y.end + 5, "upright", Math.min(11, 1.05 * x.pitch));
      }
    }
  }

  at(x, y) {
    return this.x.holds(x) && !this.y.holds(y) ? { lines: this.describe(Math.floor(this.x.value(x))) } : super.at(x, y);
  }
}

export class DistancesFigure extends HeatMap {
  constructor() {
    super("distances");
  }

  columnAt(place) {
    return this.lines[place];
  }

  describe(column) {
    return [`to ${rowName(this.matrix.rows[column])}`];
  }

  spot(row) {
    return [shown.places[row] + 0.5, shown.places[row] + 0.5];
  }

  lay() {
    const start = STRIP + 4, side = Math.min(this.width - this.namesWidth, this.height - 4) - start;
    this.x.lay(data.n, start, start + side, CLOSEST);
    this.y.lay(data.n, start, start + side, CLOSEST);
  }

  draw() {
    this.drawCells();
    this.drawRows();
    this.drawStrip(clusterKey(), 2, (place) => shown.order[place]);
  }
}
