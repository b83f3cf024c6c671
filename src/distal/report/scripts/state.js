// The one selection that the figures and the table share. The browser's history holds it, so Back restores it.
import { data, neighboursOf, remembered, where } from "./data.js";
import { byId } from "./dom.js";
import { searched } from "./search.js";

export const NOTHING_CHOSEN = { cluster: null, query: "", picked: null, row: null };
/** What the reader has chosen. `picked` is the rows of a box or a branch, and `sort` and `colour` count columns. */
export const state = { ...NOTHING_CHOSEN, view: data.start, sort: null, descending: false, colour: 1, page: null };
/** What follows from that: the clusters on show, the order of the rows, those that match, and the neighbours. */
export const shown = {};

// A state is of no use to another report that has since been written to the same file.
state.edition = byId("data").dataset.edition;
const listeners = [];

/** A partition has no tree, so its rows are drawn cluster by cluster, the largest first if they are many. */
function orderOf(view, labels) {
  if (data.tree) return data.order;
  const groups = view.sizes.map(() => []), apart = [];
  for (const row of data.order) (groups[labels[row]] ?? apart).push(row);
  if (Object.keys(view.coloured).length < groups.length) groups.sort((a, b) => b.length - a.length);
  return Int32Array.from([...groups, apart].flat());
}

const arrangementOf = remembered((view) => {
  const labels = new Int32Array(view.columns[0].numbers), order = orderOf(view, labels);
  const places = new Int32Array(data.n);
  order.forEach((row, place) => places[row] = place);
  const treeOrder = { name: "tree order", field: "tree order", numbers: places.map((place) => place + 1), places: 0 };
  const added = [data.label, ...view.columns, ...data.tree ? [treeOrder] : []];
  return { view, labels, order, places, added: added.length, columns: [...added, ...data.columns] };
});

function select() {
  Object.assign(shown, arrangementOf(data.views[state.view]));
  const { labels } = shown, masks = searched(state.query, shown.columns), matches = new Uint8Array(data.n);
  if (state.picked) { for (const row of state.picked) matches[row] = 1; }
  else matches.fill(1);
  if (state.cluster !== null) masks.push(labels.map((label) => label === state.cluster));
  for (const mask of masks) for (let row = 0; row < data.n; row++) matches[row] &= mask[row];
  Object.assign(shown, { matches, rows: where(data.n, (row) => matches[row]) });
}

function apply(changes) {
  Object.assign(state, changes);
  if (["view", "cluster", "query", "picked"].some((name) => name in changes)) select();
  shown.near = state.row === null ? [] : neighboursOf(state.row);
  for (const listener of listeners) listener();
}

export const onChange = (listener) => listeners.push(listener);

/** Change the state. A passing change, such as one more letter typed, makes no step in the history. */
export function change(changes, passing = false) {
  apply({ page: null, ...changes });
  history[passing ? "replaceState" : "pushState"](state, "");
}

/** Mark a row and its neighbours. A filter that would hide it is dropped. */
export function chooseRow(row, passing = false) {
  change({ ...shown.matches[row] ? {} : NOTHING_CHOSEN, row }, passing);
}

export function chooseCluster(cluster) {
  change({ ...NOTHING_CHOSEN, cluster: cluster === state.cluster ? null : cluster });
}

/** Select some rows: as a cluster, if they are exactly one. */
export function chooseRows(rows) {
  const cluster = shown.labels[rows[0]];
  const isCluster = rows.length === shown.view.sizes[cluster] && rows.every((row) => shown.labels[row] === cluster);
  change({ ...NOTHING_CHOSEN, ...isCluster ? { cluster } : { picked: Int32Array.from(rows) } });
}

export const chooseView = (view) => change({ view, cluster: null });

/** Take up the state of this entry in the history. A link to a section leaves none, so the last one stays. */
export function restore() {
  apply({ ...history.state?.edition === state.edition ? history.state : state });
  history.replaceState(state, "");
}
