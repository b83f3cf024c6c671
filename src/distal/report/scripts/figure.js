// What all figures share: a canvas for marks with text above it, and the pointer and keys that steer them.
import { Axis } from "./axis.js";
import { clusterName } from "./colours.js";
import { data, rowName } from "./data.js";
import { byId, clamp, element } from "./dom.js";
import { change, chooseCluster, chooseRow, NOTHING_CHOSEN, onChange, shown, state } from "./state.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };
/** A press that moves fewer pixels than this is a click. */
const CLICK_SLACK = 4;
/** From this many rows on, a figure out of sight waits this many milliseconds. */
const MANY_ROWS = 10_000, PAUSE = 400;

/** What a figure's `at` returns for a row. */
export const rowTarget = (row, ...lines) => ({
  lines: [rowName(row), clusterName(shown.labels[row]), ...lines],
  choose: () => chooseRow(row),
});

function showTip(lines, event) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map((line) => element("div", { dir: "auto" }, line)));
  tip.style.left = `${clamp(event.clientX + 14, 0, document.documentElement.clientWidth - tip.offsetWidth)}px`;
  tip.style.top = `${
    event.clientY + (event.clientY + tip.offsetHeight + 16 < innerHeight ? 16 : -8 - tip.offsetHeight)
  }px`;
}

/**
 * A subclass has `lay()`, which places the axes, `draw()` and `legends()`; `at(x, y)`, the target under the pointer; `spot(row)`, a row's place on the
 * two axes; and `step(dx, dy)`, the row that an arrow leads to. With `chooseBox`, a drag can select.
 */
export class Figure {
  x = new Axis();
  y = new Axis();
  selects = false;
  #pointers = new Map();
  #press = null;
  #frame = 0;
  #timer = 0;
  #row = null;

  constructor(id) {
    this.root = byId(id);
    const surface = this.surface = this.root.querySelector(".surface");
    [this.canvas, this.overlay] = surface.children;
    this.pen = this.canvas.getContext("2d");
    new ResizeObserver(() => this.redraw()).observe(surface);
    onChange(() => this.refresh());
    for (const control of this.root.querySelectorAll("[data-key]")) {
      control.onclick = () => this.#zoomByKey(control.dataset.key);
    }
    surface.onkeydown = (event) => this.#onKey(event);
    surface.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    surface.onpointerdown = (event) => this.#onPress(event);
    surface.onpointermove = (event) => this.#onMove(event);
    surface.onpointerup = surface.onpointercancel = (event) => this.#onRelease(event);
    surface.onpointerleave = () => showTip(null);
  }

  refresh() {
    const legend = this.root.querySelector(".legend"), entries = () => [...legend.querySelectorAll("button")];
    const focused = entries().indexOf(document.activeElement);
    legend.replaceChildren(...this.legends());
    entries()[focused]?.focus();
    this.redraw();
  }

  /** Paint in the next frame or, out of sight, once the reader pauses. */
  redraw() {
    clearTimeout(this.#timer);
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => {
      const { top, bottom } = this.surface.getBoundingClientRect();
      if (data.n < MANY_ROWS || (bottom > 0 && top < innerHeight)) this.paint();
      else this.#timer = setTimeout(() => this.paint(), PAUSE);
    });
  }

  paint(sharpness = devicePixelRatio) {
    const { clientWidth: width, clientHeight: height } = this.surface;
    Object.assign(this, { width, height }).lay();
    if (state.row !== null && state.row !== this.#row) {
      this.#eachAxis(this.spot(state.row), (axis, at) => axis.reveal(at));
    }
    this.#row = state.row;
    Object.assign(this.canvas, { width: width * sharpness, height: height * sharpness });
    this.pen.scale(sharpness, sharpness);
    this.overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.surface.style.setProperty("--shape", width / height);
    this.overlay.replaceChildren();
    this.draw();
    if (this.#press?.box) this.shape("path", { class: "box", d: this.#press.box });
    // A finger scrolls the page, until there is something in the figure for it to move.
    this.surface.style.touchAction = this.selects || this.x.isZoomed || this.y.isZoomed ? "none" : "pan-y";
  }

  shape(tag, attributes) {
    const made = this.overlay.appendChild(document.createElementNS(this.overlay.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  }

  /** Write text from a point. The class "upright" turns it to read upwards, and to end there. */
  write(text, x, y, kind = "", size = 11) {
    const transform = `translate(${x} ${y})${kind.includes("upright") ? " rotate(-90)" : ""}`;
    this.shape("text", { class: kind, transform, "font-size": size }).textContent = text;
  }

  /** Stretch an image over a box, by default with its pixels kept sharp. */
  stamp(image, left, top, right, bottom, smooth = false) {
    const source = new OffscreenCanvas(image.width, image.height);
    source.getContext("2d").putImageData(image, 0, 0);
    this.pen.imageSmoothingEnabled = smooth;
    this.pen.drawImage(source, left, top, right - left, bottom - top);
  }

  /** Draw only within a box. */
  within(left, top, right, bottom, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(left, top, right - left, bottom - top);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  #eachAxis(values, act) {
    [this.x, this.y].forEach((axis, at) => Number.isNaN(values[at]) || act(axis, values[at]));
  }

  #point(event) {
    const { left, top } = this.surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #zoom(factor, point) {
    this.#eachAxis(point, (axis, pixel) => axis.zoom(factor, pixel));
    this.redraw();
  }

  #zoomByKey(key) {
    const spot = state.row === null ? [] : this.spot(state.row);
    this.#zoom(ZOOMS[key], [this.x.pixel(spot[0]) || undefined, this.y.pixel(spot[1]) || undefined]);
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!this.y.length) this.paint();
    if (event.key in ZOOMS) this.#zoomByKey(event.key);
    else if (event.key in ARROWS) {
      const row = event.shiftKey ? undefined : this.step(...ARROWS[event.key]);
      if (row !== undefined) chooseRow(row, state.row !== null);
      else this.#eachAxis(ARROWS[event.key], (axis, way) => axis.pan(-60 * way));
      this.redraw();
    } else if (event.key === "Enter" && state.row !== null) chooseCluster(shown.labels[state.row]);
    else if (event.key === "Escape") change(NOTHING_CHOSEN);
    else return;
    event.preventDefault();
  }

  #onWheel(event) {
    if (!event.ctrlKey && document.activeElement !== this.surface) return;
    if (event.deltaY > 0 && !event.ctrlKey && !this.x.isZoomed && !this.y.isZoomed) return;
    event.preventDefault();
    const speed = event.deltaMode ? 0.1 : event.ctrlKey ? 0.01 : 0.003;
    this.#zoom(Math.exp(clamp(-event.deltaY * speed, -0.5, 0.5)), this.#point(event));
  }

  #onPress(event) {
    if (event.button) return;
    this.surface.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#point(event));
    const selects = this.chooseBox && (this.selects || event.shiftKey);
    this.#press = { start: this.#point(event), selects, moved: this.#pointers.size > 1 };
  }

  #onMove(event) {
    const point = this.#point(event), last = this.#pointers.get(event.pointerId), press = this.#press;
    const target = !last && this.y.length ? this.at(...point) : null;
    showTip(target?.lines, event);
    this.surface.classList.toggle("pointing", Boolean(target?.choose));
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    if (!last || !(press.moved ||= apart(point, press.start) > CLICK_SLACK)) return;
    this.#pointers.set(event.pointerId, point);
    const other = [...this.#pointers.values()].find((each) => each !== point);
    if (other) this.#zoom(apart(point, other) / (apart(last, other) || 1), other);
    else if (press.selects) press.box = `M${press.start}H${point[0]}V${point[1]}H${press.start[0]}Z`;
    else this.#eachAxis([point[0] - last[0], point[1] - last[1]], (axis, pixels) => axis.pan(pixels));
    this.redraw();
  }

  #onRelease(event) {
    const press = this.#press, point = this.#point(event);
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    this.#press = null;
    if (event.type === "pointerup" && press.box) this.chooseBox(press.start, point);
    else if (event.type === "pointerup" && !press.moved) this.at(...point)?.choose?.();
    this.redraw();
  }
}
