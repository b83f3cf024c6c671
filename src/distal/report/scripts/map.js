// The rows on their first two principal coordinates, with equal units on both.
import { colourOf, FAINT, INK, keyOf, legendOf, MUTED } from "./colours.js";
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
  /** Coordinates start from 0. */
  extent = [data.map.x, data.map.y].map((values) => rangeOf(values)[1]);

  constructor() {
    super("map");
    byId("colour").oninput = (event) => change({ colour: Number(event.target.value) });
    byId("box").onclick = (event) => event.target.ariaPressed = this.selects = !this.selects;
    byId("box").addEventListener("click", () => this.redraw());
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

  spot(row) {
    const [across, down] = this.extent;
    return [(this.x.length - across) / 2 + data.map.x[row], (this.y.length + down) / 2 - data.map.y[row]];
  }

  draw() {
    const { x, y } = this, [xs, ys] = this.pixels = [new Float32Array(data.n), new Float32Array(data.n)];
    for (let row = 0; row < data.n; row++) {
      const spot = this.spot(row);
      xs[row] = x.pixel(spot[0]);
      ys[row] = y.pixel(spot[1]);
    }
    this.visible = this.rows.filter((row) => x.holds(xs[row]) && y.holds(ys[row]));
    const matching = this.visible.filter((row) => shown.matches[row]);
    this.#plot(this.visible.filter((row) => !shown.matches[row]), () => DIMMED);
    const { key } = this, isFiltered = shown.rows.length < data.n;
    this.#plot(matching, (row) => {
      const colour = colourOf(key, row);
      return isFiltered && colour === FAINT ? MUTED : colour;
    });
    const marked = state.row === null ? [] : [state.row, ...shown.near.map((near) => near.row)];
    this.within(x.start, y.start, x.end, y.end, () => this.#mark(marked));
    const named = new Set([...marked, ...matching.length <= MAX_NAMED ? matching : []]);
    this.#name([...named].filter((row) => x.holds(xs[row]) && y.holds(ys[row])), marked);
    this.shape("path", { class: "rule", d: `M${x.start} 0V${y.end}H${x.end}` });
    this.write(data.map.titles[0], (x.start + x.end) / 2, y.end + 12, "title middle");
    this.write(data.map.titles[1] ?? "", 7, y.end / 2, "title upright middle");
  }

  /** Draw points a colour at a time, in rounds, so that no colour buries the rest. Those without their own go under. */
  #plot(rows, colourOfRow) {
    const { pen, pixels: [xs, ys] } = this, radius = clamp(20 / rows.length ** 0.28, 0.8, 4.5);
    const isRound = rows.length <= MAX_ROUND, layers = Array.from({ length: 9 }, () => new Map());
    for (const row of rows) {
      const colour = colourOfRow(row), layer = layers[colour === FAINT ? 0 : 1 + row % 8];
      if (!layer.get(colour)?.push(row)) layer.set(colour, [row]);
    }
    pen.globalAlpha = isRound ? 0.85 : 0.6;
    for (const [colour, group] of layers.flatMap((layer) => [...layer])) {
      pen.fillStyle = colour;
      for (const row of group) {
        if (isRound) {
          pen.beginPath();
          pen.arc(xs[row], ys[row], radius, 0, 2 * Math.PI);
          pen.fill();
        } else pen.fillRect(xs[row] - radius, ys[row] - radius, 2 * radius, 2 * radius);
      }
    }
    pen.globalAlpha = 1;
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
    if (Number.isNaN(here[0] + here[1])) return this.#cheapest(rows, [this.width / 2, this.height / 2], (dx, dy) => dx * dx + dy * dy);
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
