// The controls. Each is set from the state after every change, so that none can disagree with the table.
import { data } from "./data.js";
import { byId, commas, counted, element } from "./dom.js";
import { DistancesFigure, ValuesFigure } from "./heatmaps.js";
import { MapFigure } from "./map.js";
import { TreeFigure } from "./ordered.js";
import { showPanel } from "./panel.js";
import { change, chooseCluster, chooseView, NOTHING_CHOSEN, onChange, restore, shown, state } from "./state.js";
import { showTable } from "./table.js";
import { showTaking } from "./taking.js";

/** A longer menu of clusters would be slow to open. The others are chosen in a figure or the table, or by a search. */
const MENU_CLUSTERS = 5000;
/** On paper, a figure has this many dots for each pixel. */
const PRINT_SHARPNESS = 3;
let viewOnShow = data.start, viewInMenus = null;

/** Swap the parts of the page that follow k for those that wait in templates. */
function showView() {
  for (const part of document.querySelectorAll("[data-switched]")) {
    const [current, ...templates] = part.children;
    templates[viewOnShow].content.append(current);
    part.prepend(templates[state.view].content);
  }
  viewOnShow = state.view;
}

function fillMenus() {
  const { sizes } = shown.view, apart = data.n - sizes.reduce((sum, size) => sum + size, 0);
  const largest = [...sizes.keys()].sort((a, b) => sizes[b] - sizes[a]).slice(0, MENU_CLUSTERS).sort((a, b) => a - b);
  byId("cluster").replaceChildren(
    new Option("All clusters", ""),
    ...apart ? [new Option(`No cluster (${commas(apart)})`, -1)] : [],
    ...largest.map((cluster) => new Option(`Cluster ${cluster} (${commas(sizes[cluster])})`, cluster)),
    ...sizes.length > MENU_CLUSTERS
      ? [element("option", { disabled: true }, "For the smallest, search for cluster=N")]
      : [],
  );
  byId("colour")?.replaceChildren(...shown.columns.map((column, at) => new Option(column.name, at)).slice(1));
  viewInMenus = state.view;
}

function showControls() {
  if (viewOnShow !== state.view) showView();
  if (viewInMenus !== state.view) fillMenus();
  for (
    const [id, value] of Object.entries({
      search: state.query,
      cluster: state.cluster ?? "",
      view: state.view,
      colour: state.colour,
    })
  ) {
    if (byId(id) && byId(id).value !== String(value)) byId(id).value = value;
  }
  if (byId("cluster").selectedIndex < 0) {
    byId("cluster").add(new Option(`Cluster ${state.cluster}`, state.cluster, false, true));
  }
  for (const name of ["view", "cluster"]) {
    for (const control of document.querySelectorAll(`button[data-${name}]`)) {
      control.ariaPressed = Number(control.dataset[name]) === state[name];
    }
  }
  byId("count").textContent = `${commas(shown.rows.length)} of ${counted(data.n, "row")}${
    state.picked ? ", picked" : ""
  }`;
  byId("clear").hidden = Object.entries(NOTHING_CHOSEN).every(([name, value]) => state[name] === value);
}

byId("search").oninput = ({ target }) => change({ query: target.value, row: null }, state.query !== "");
byId("cluster").oninput = ({ target }) =>
  change({ cluster: target.value ? Number(target.value) : null, picked: null, row: null });
byId("view").oninput = ({ target }) => chooseView(Number(target.value));
byId("clear").onclick = () => change(NOTHING_CHOSEN);
byId("clusters").onclick = ({ target }) => {
  const { view, cluster } = target.closest("[data-view], [data-cluster]")?.dataset ?? {};
  if (view) chooseView(Number(view));
  else if (cluster) chooseCluster(Number(cluster));
};

[showControls, showTable, showTaking, showPanel].forEach(onChange);
const kinds = { map: MapFigure, tree: TreeFigure, values: ValuesFigure, distances: DistancesFigure };
const figures = Object.entries(kinds).filter(([id]) => byId(id)).map(([, Kind]) => new Kind());
addEventListener("beforeprint", () => figures.forEach((figure) => figure.paint(PRINT_SHARPNESS)));
addEventListener("popstate", restore);
addEventListener("pageshow", ({ persisted }) => persisted && restore());
restore();
