// The rows on their first two principal coordinates, with equal units on both.
import { channelsOf, colourOf, FAINT, INK, keyOf, legendOf, MUTED } from "./colours.js";
import { cellText, data, rangeOf, shortRowName, where } from "./data.js";
import { byId, clamp } from "./dom.js";
import { Figure, rowTarget } from "./figure.js";
import { change, chooseRows, shown, state } from "./state.js";

const MAP_MARGIN = 20, MAP_ZOOM = 200, DIMMED = "#e4e8ec";
/** With at most so many points in view, they are named; and they are round, which takes longer to draw. */
const MAX_NAMED = 80, MAX_ROUND = 4000;
/** The pointer finds a point this many pixels away. */
const REACH = 14;

export class MapFigure extends Figure {
  rows = where(data.n, (row) => !Number.isNaN(data.map.x[row]));
  pixels = [new Float32Array(data.n), new Float32Array(data.n)];
  /** Coordinates start from 0. */
  extent = [data.map.x, data.map.y].map((values) => rangeOf(values)[1]);

  constructor() {
    super("map");
    byId("colour").oninput = (event) => change({ colour: Number(event.target.value) });
    byId("box").onclick = (event) => {
      event.target.ariaPressed = this.selects = !this.selects;
      this.redraw();
    };
  }

  get key() {
    return keyOf(shown.columns[state.colour]);
  }

  legends() {
    return [legendOf(this.key)];
  }

  lay() {
    const across = this.width - MAP_MARGIN, down = this.height - MAP_MARGIN;
    const pitch = 0.9 * Math.min(across / (this.extent[0] || 1), down / (this.extent[1] || 1));
    this.x.lay(across / pitch, MAP_MARGIN, this.width, pitch * MAP_ZOOM);
    this.y.lay(down / pitch, 0, down, pitch * MAP_ZOOM);
  }

  /** Where the coordinates 0, 0 are on the axes, so that the points are centred. */
  #origin() {
    return [(this.x.length - this.extent[0]) / 2, (this.y.length + this.extent[1]) / 2];
  }

  spot(row) {
    const [left, bottom] = this.#origin();
    return [left + data.map.x[row], bottom - data.map.y[row]];
  }

  draw() {
    const { x, y, key } = this, [xs, ys] = this.pixels, [left, bottom] = this.#origin(), { pitch } = x;
    const across = x.pixel(left), down = y.pixel(bottom);
    for (let row = 0; row < data.n; row++) {
      xs[row] = across + data.map.x[row] * pitch;
      ys[row] = down - data.map.y[row] * pitch;
    }
    this.visible = this.rows.filter((row) => x.holds(xs[row]) && y.holds(ys[row]));
    const matching = this.visible.filter((row) => shown.matches[row]);
    const isPlain = (row) => colourOf(key, row) === FAINT, plain = shown.rows.length < data.n ? MUTED : FAINT;
    this.#plot(this.visible.filter((row) => !shown.matches[row]), () => DIMMED);
    this.#plot(key.codes ? matching.filter(isPlain) : [], () => plain);
    this.#plot(key.codes ? matching.filter((row) => !isPlain(row)) : matching, (row) => colourOf(key, row));
    const marked = state.row === null ? [] : [state.row, ...shown.near.map((near) => near.row)];
    this.within(x.start, y.start, x.end, y.end, () => this.#mark(marked));
    const named = new Set([...marked, ...matching.length <= MAX_NAMED ? matching : []]);
    this.#name([...named].filter((row) => x.holds(xs[row]) && y.holds(ys[row])), marked);
    this.shape("path", { class: "rule", d: `M${x.start} 0V${y.end}H${x.end}` });
    this.write(data.map.titles[0], (x.start + x.end) / 2, y.end + 12, "title middle");
    this.write(data.map.titles[1] ?? "", 7, y.end / 2, "title upright middle");
  }

  /** Draw points in eight rounds, so that in a sorted table the last group does not bury the others. */
  #plot(rows, colourOfRow) {
    const { pen, pixels: [xs, ys] } = this, radius = clamp(20 / rows.length ** 0.28, 0.8, 4.5);
    const inRounds = (draw) => {
      for (let first = 0; first < 8; first++) for (let at = first; at < rows.length; at += 8) draw(rows[at]);
    };
    if (rows.length <= MAX_ROUND) {
      return inRounds((row) => {
        pen.fillStyle = `${colourOfRow(row)}dd`;
        pen.beginPath();
        pen.arc(xs[row], ys[row], radius, 0, 2 * Math.PI);
        pen.fill();
      });
    }
    // Very many points are squares, written straight into an image.
    const image = new ImageData(2 * this.width, 2 * this.height), words = new Uint32Array(image.data.buffer);
    const side = Math.round(3.6 * radius), known = new Map();
    const wordOf = (colour) => new Uint32Array(Uint8Array.of(...channelsOf(colour), 220).buffer)[0];
    inRounds((row) => {
      const colour = colourOfRow(row), word = known.get(colour) ?? known.set(colour, wordOf(colour)).get(colour);
      const corner = Math.round(2 * ys[row] - side / 2) * image.width + Math.round(2 * xs[row] - side / 2);
      for (let dy = 0; dy < side; dy++) for (let dx = 0; dx < side; dx++) words[corner + dy * image.width + dx] = word;
    });
    this.stamp(image, 0, 0, this.width, this.height, true);
  }

  /** Ring the chosen row, and join it to its neighbours. */
  #mark(rows) {
    const { pen, pixels: [xs, ys] } = this;
    pen.strokeStyle = INK;
    for (const row of rows) pen.stroke(new Path2D(`M${xs[rows[0]]} ${ys[rows[0]]}L${xs[row]} ${ys[row]}`));
    for (const row of rows.toReversed()) {
      pen.beginPath();
      pen.arc(xs[row], ys[row], row === state.row ? 7 : 4.5, 0, 2 * Math.PI);
      pen.fillStyle = colourOf(this.key, row);
      pen.lineWidth = row === state.row ? 2.5 : 1.2;
      pen.fill();
      pen.stroke();
    }
  }

  /** Name each point on the first side where the name covers no other, if there is one. */
  #name(rows, marked) {
    const [xs, ys] = this.pixels, taken = [];
    this.pen.font = `11px ${getComputedStyle(this.surface).fontFamily}`;
    for (const row of rows) {
      const name = shortRowName(row), width = 1.08 * this.pen.measureText(name).width, gap = row === state.row ? 10 : 7;
      const sides = [[gap, 0], [-gap - width, 0], [-width / 2, -gap - 5], [-width / 2, gap + 5]];
      const free = sides.map(([dx, dy]) => [xs[row] + dx, ys[row] + dy]).find(([left, middle]) =>
        left > this.x.start && left + width < this.x.end && this.y.holds(middle - 5) && this.y.holds(middle + 5) &&
        taken.every((box) => left > box.right || left + width < box.left || Math.abs(middle - box.middle) > 12)
      );
      if (!free) continue;
      taken.push({ left: free[0], right: free[0] + width, middle: free[1] });
      this.write(name, ...free, row === state.row ? "halo chosen" : marked.includes(row) ? "halo near" : "halo");
    }
  }

  /** The row for which a cost is least, if any has a finite one. */
  #cheapest(rows, [x, y], cost) {
    const [xs, ys] = this.pixels;
    let best, least = Infinity;
    for (const row of rows) {
      const own = cost(xs[row] - x, ys[row] - y);
      if (own < least) [best, least] = [row, own];
    }
    return best;
  }

  at(x, y) {
    const near = (dx, dy) => dx * dx + dy * dy < REACH * REACH ? dx * dx + dy * dy : Infinity;
    const row = this.#cheapest(this.visible, [x, y], near), column = shown.columns[state.colour];
    if (row === undefined) return null;
    return rowTarget(row, ...this.key.isClusters ? [] : [`${column.name}: ${cellText(column, row) || "none"}`]);
  }

  step(right, down) {
    const here = this.pixels.map((values) => values[state.row]), rows = this.rows.filter((row) => shown.matches[row]);
    if (Number.isNaN(here[0] + here[1])) {
      return this.#cheapest(rows, [this.width / 2, this.height / 2], (dx, dy) => dx * dx + dy * dy);
    }
    return this.#cheapest(rows, here, (dx, dy) => {
      const ahead = dx * right + dy * down;
      return ahead > 0 ? ahead + 2 * Math.abs(dx * down + dy * right) : Infinity;
    });
  }

  chooseBox(from, to) {
    const between = (row, axis) => (this.pixels[axis][row] - from[axis]) * (this.pixels[axis][row] - to[axis]) <= 0;
    const rows = this.visible.filter((row) => between(row, 0) && between(row, 1));
    if (rows.length) chooseRows(rows);
  }
}
