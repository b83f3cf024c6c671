import { clusterColour, MUTED } from "./colours.js";
import { rangeOf, remembered } from "./data.js";

const MIXED = -2;

/** A tree whose n leaves are nodes 0 to n - 1, in order, and whose merges follow them. */
export class Dendrogram {
  constructor({ left, right, heights }) {
    const n = this.n = left.length + 1, nodes = 2 * n - 1;
    Object.assign(this, { left, right, root: nodes - 1, heights: new Float64Array(nodes) });
    this.heights.set(heights, n);
    this.highest = rangeOf(heights)[1];
    this.lowest = rangeOf(heights.filter((height) => height > 0))[0];
    // Each node's first leaf, the one after its last, and its place between them.
    const first = this.first = new Int32Array(nodes).map((_, leaf) => leaf);
    const after = this.after = first.map((leaf) => leaf + 1);
    const middle = this.middle = new Float64Array(first).map((leaf) => leaf + 0.5);
    for (let merge = 0; merge < n - 1; merge++) {
      first[n + merge] = first[left[merge]];
      after[n + merge] = after[right[merge]];
      middle[n + merge] = (middle[left[merge]] + middle[right[merge]]) / 2;
    }
  }

  children(node) {
    return node < this.n ? [] : [this.left[node - this.n], this.right[node - this.n]];
  }

  /** Given each leaf's cluster: that of each node, if it has only one, and the height that cuts them apart, if any. */
  clusters = remembered((ofLeaves) => {
    const ofNodes = new Int32Array(this.root + 1), { n, left, right, heights } = this;
    let kept = 0, undone = Infinity, pieces = 1;
    ofNodes.set(ofLeaves);
    for (let node = n; node <= this.root; node++) {
      const cluster = ofNodes[node] = ofNodes[left[node - n]] === ofNodes[right[node - n]]
        ? ofNodes[left[node - n]]
        : MIXED;
      if (cluster === MIXED) [undone, pieces] = [Math.min(undone, heights[node]), pieces + 1];
      else kept = Math.max(kept, heights[node]);
    }
    const isCut = kept < undone && pieces > 1 && pieces === new Set(ofLeaves).size;
    return { ofNodes, cut: isCut ? (kept + undone) / 2 : null };
  });

  /**
   * Stroke the branches that an axis has in view. `depth` gives a height's pixel, and `turned` puts the leaves along x.
   * A subtree under a pixel wide is one line.
   */
  draw(pen, axis, depth, { ofNodes = null, turned = false } = {}) {
    const paths = new Map(), { pitch, from, to } = axis;
    const line = (node, along, deep, along2, deep2) => {
      const colour = ofNodes?.[node] >= 0 ? clusterColour(ofNodes[node]) : MUTED;
      const path = paths.get(colour) ?? paths.set(colour, new Path2D()).get(colour);
      path.moveTo(...turned ? [along, deep] : [deep, along]);
      path.lineTo(...turned ? [along2, deep2] : [deep2, along2]);
    };
    for (const waiting = [this.root]; waiting.length;) {
      const node = waiting.pop(), deep = depth(this.heights[node]), along = axis.pixel(this.middle[node]);
      for (const child of this.children(node)) {
        const own = axis.pixel(this.middle[child]), isThin = (this.after[child] - this.first[child]) * pitch < 1.5;
        line(node, along, deep, own, deep);
        if (this.after[child] < from || this.first[child] > to) continue;
        line(child, own, deep, own, depth(isThin ? 0 : this.heights[child]));
        if (!isThin) waiting.push(child);
      }
    }
    pen.lineWidth = pitch > 5 ? 1.3 : 0.7;
    pen.lineCap = "square";
    for (const [colour, path] of paths) {
      pen.strokeStyle = colour;
      pen.stroke(path);
    }
  }

  /** The node whose branch is at this pixel of depth, above this leaf. */
  nodeAt(leaf, pixel, depth) {
    let node = this.root;
    while (node >= this.n && depth(this.heights[node]) < pixel - 3) {
      node = this.children(node).find((child) => leaf < this.after[child]);
    }
    return node;
  }
}
