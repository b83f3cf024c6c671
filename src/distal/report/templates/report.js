// Enlarges figures, and searches and sorts the rows. It only reads text and moves rows, so no label is ever parsed as markup.
(() => {
  for (const image of document.images) image.addEventListener("click", () => image.classList.toggle("large"));

  const [table, search, cluster, count, more] = ["table", "search", "cluster", "count", "more"].map((id) =>
    document.getElementById(id),
  );
  const body = table.tBodies[0];
  const heads = [...table.tHead.rows[0].cells];
  const page = Number(table.dataset.page);
  const given = [...body.rows].map((element) => {
    const cells = [...element.cells].map((cell) => cell.textContent);
    element.hidden = false;
    return { element, cells, text: cells.join("\n").toLowerCase() };
  });
  const collator = new Intl.Collator(undefined, { numeric: true });
  let rows = given;

  function show(limit) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter(
      (row) => (!cluster.value || row.cells[1] === cluster.value) && words.every((word) => row.text.includes(word)),
    );
    const shown = document.createDocumentFragment();
    for (const row of found.slice(0, limit)) shown.append(row.element);
    body.replaceChildren(shown);
    count.textContent = `${found.length.toLocaleString("en")} of ${given.length.toLocaleString("en")} rows`;
    more.hidden = found.length <= limit;
  }

  function sort(head, column) {
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    const order = "number" in head.dataset ? (a, b) => a - b : collator.compare;
    for (const other of heads) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    // Gaps come last in either direction.
    const gap = (row) => row.cells[column] === "";
    rows = [...given].sort((a, b) => gap(a) - gap(b) || sign * order(a.cells[column], b.cells[column]));
    show(page);
  }

  heads.forEach((head, column) => head.addEventListener("click", () => sort(head, column)));
  for (const control of [search, cluster]) control.addEventListener("input", () => show(page));
  more.addEventListener("click", () => show(2 * body.rows.length));
  show(page);
})();
