import { clamp } from "./dom.js";

/** One direction of a figure: the part of 0 to `length` that is in view, and the pixels that show it. */
export class Axis {
  // Shares of the whole, so that they outlast a change of size.
  #offset = 0;
  #share = 1;

  /** `closest` is the most pixels that a unit may take. */
  lay(length, start, end, closest) {
    Object.assign(this, { length, start, end, leastShare: Math.min(1, (end - start) / length / closest) });
  }

  get from() {
    return this.#offset * this.length;
  }

  get to() {
    return (this.#offset + this.#share) * this.length;
  }

  /** Pixels for each unit. */
  get pitch() {
    return (this.end - this.start) / (this.#share * this.length);
  }

  get isZoomed() {
    return this.#share < 1;
  }

  pixel(value) {
    return this.start + (value - this.from) * this.pitch;
  }

  value(pixel) {
    return this.from + (pixel - this.start) / this.pitch;
  }

  holds(pixel) {
    return pixel >= this.start && pixel < this.end;
  }

  pan(pixels) {
    this.#offset = clamp(this.#offset - pixels / this.pitch / this.length, 0, 1 - this.#share);
  }

  /** Magnify round a pixel, which stays where it is. */
  zoom(factor, pixel = (this.start + this.end) / 2) {
    const anchor = clamp(pixel, this.start, this.end), value = this.value(anchor);
    this.#share = clamp(this.#share / factor, this.leastShare, 1);
    this.pan(anchor - this.pixel(value));
  }

  reveal(value) {
    if (value < this.from || value > this.to) this.pan((this.start + this.end) / 2 - this.pixel(value));
  }

  /** The whole units in view, in runs that are each at least a pixel long. */
  runs() {
    const first = Math.floor(this.from), units = Math.min(Math.ceil(this.to), this.length) - first;
    const count = Math.max(1, Math.min(units, Math.round(this.end - this.start)));
    const edge = (run) => first + Math.floor(run * units / count);
    return Array.from({ length: count }, (_, run) => [edge(run), edge(run + 1)]);
  }
}
