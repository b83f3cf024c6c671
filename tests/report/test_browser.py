"""The page in Chromium, used as a reader would. One window serves all tests, since opening one is most of the work."""

import io
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader
from scipy.cluster.hierarchy import fcluster, leaves_list
from scipy.spatial.distance import cdist

import distal
from distal.cli.app import main
from distal.report import limits, other_k, packing

ODD = ["<script>window.ran = 1</script>", '"><img src=x onerror="window.ran = 1">', "{{ 7 * 7 }} & $x$", "<!--<script>"]
ODD += ["=1+1", "@sum;=2", "Zürich", "東京タワー 🗼", "12", "112", "two\nlines"]
LONG = [
    f"Samples from the long survey of the {side} bank of the river, as first collected" for side in ("left", "right")
]
SIZES = ["small", "medium", "large"]
QUIET = ["background-networking", "component-update", "sync", "quic", "gpu"]
N = 240


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    labels = ODD + LONG + [f"site {number}" for number in range(1000, 1000 + N - len(ODD + LONG))]
    rows = rng.normal(size=(N, 3)) + 9 * np.eye(3)[np.arange(N) % 3]
    table = pd.DataFrame(rows, pd.Index(labels, name="name"), ["depth", "<i>mass</i>", "=width"])
    table["ratio"] = rng.choice([np.inf, -np.inf, np.nan, -2.5, 9, 100], N)
    table["size"] = pd.Categorical(rng.choice(SIZES, N), SIZES, ordered=True)
    table["sex"] = rng.choice(["male", "female"], N)
    table["serial"] = 2**60 + np.arange(N)[::-1]
    return table.assign(remark=[f"a remark, long enough to need room {row}" for row in range(N)])


@pytest.fixture(scope="module")
def result(table):
    return distal.fit(table, "euclidean", keep=list(table.columns[3:])).cluster("average", k=3)


@pytest.fixture(scope="module")
def window(result, tmp_path_factory):
    """The browser's page, with every address that it asked for and every error that it raised."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH, so the report is not tested in a browser")
    from playwright.sync_api import sync_playwright

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_MAX_PLAIN_TEXTS", 100)
        patch.setattr(other_k, "_TREE_KS", 2)
        patch.setattr(limits, "OTHER_STABILITY_TERMS", 0)
        result.report(path := tmp_path_factory.mktemp("report") / "report.html")
    with sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in QUIET), "--no-first-run"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1200, "height": 700})
        window = SimpleNamespace(page=page, address=path.as_uri(), asked=[], errors=[])
        page.on("request", lambda request: window.asked.append(request.url))
        page.on("pageerror", lambda error: window.errors.append(error))
        page.on("console", lambda message: window.errors.append(message.text))
        yield window
        browser.close()


def load(page, address):
    page.goto(address)
    page.wait_for_selector("#table tbody tr")
    drawn(page)


@pytest.fixture
def page(window):
    if not (page := window.page).url.startswith(window.address):
        load(page, window.address)
    page.locator("#clear").dispatch_event("click")
    yield page
    assert not window.errors
    assert all(url.startswith(("data:", "blob:", "file:")) for url in window.asked)


def drawn(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def listed(page, rows="tr"):
    return page.locator(f"#table tbody {rows} td:first-child").all_text_contents()


def names_in(page, figure, kind=""):
    drawn(page)
    return page.locator(f"#{figure} text{kind}").all_text_contents()


def point_at(page, figure, across, down):
    """Move the pointer to these shares of a figure's width and height, and return the lines that it shows."""
    (surface := page.locator(f"#{figure} .surface")).evaluate("one => one.scrollIntoView({block: 'center'})")
    box = surface.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return page.locator("#tip:visible div").all_text_contents()


def click(page):
    page.mouse.down()
    page.mouse.up()


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return pd.read_csv(download.value.path(), dtype={"name": str, "ratio": str}, converters={"'=width": float})


def test_labels_stay_text_and_long_ones_stay_whole(page):
    assert listed(page)[: len(ODD + LONG)] == [*ODD[:-1], r"two\nlines", *LONG]
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 2
    assert page.locator("i, img").count() == 0
    page.fill("#search", "survey")
    stubs = [name for name in names_in(page, "map") + names_in(page, "values") if "…" in name]
    assert {("left" in stub, "right" in stub) for stub in stubs} == {(True, False), (False, True)}


def test_search_goes_by_words_numbers_and_columns_and_not_by_accents(page, table):
    males = table["sex"] == "male"
    for query, wanted in {
        "MALE": table.index[males],
        "12": ["12", table.index[12]],  # The second has it in its remark.
        f"{table['depth'].iloc[20]:.6g}": [table.index[20]],
        "zurich": ["Zürich"],
        "タワー": ["東京タワー 🗼"],
        "sit 1200": ["site 1200"],
        "depth>8.5 sex=male size>=medium": table.index[males & (table["depth"] > 8.5) & (table["size"] >= "medium")],
        '"left bank" (': [],
    }.items():
        page.fill("#search", query)
        assert page.inner_text("#count") == f"{len(wanted)} of {N} rows", query
        assert listed(page)[-1:] == list(wanted[:100][-1:])


def test_a_row_chosen_in_the_heat_map_is_marked_everywhere_with_its_neighbours(page, table, result):
    name, cluster, column, value = point_at(page, "values", 0.6, 0.5)
    row = table.index.get_loc(name)
    assert cluster == f"cluster {result.labels[row]}"
    assert float(value.split(": ")[1]) == pytest.approx(table.loc[name, column], rel=0.01)
    click(page)
    nearest = list(table.index[cdist(table.iloc[[row], :3], table.iloc[:, :3])[0].argsort()[1:6]])
    assert page.locator("#neighbours dt").all_text_contents() == [label.replace("\n", r"\n") for label in nearest]
    for figure in ("map", "tree", "values", "distances"):
        assert names_in(page, figure, ".chosen") == [name]
    assert page.locator("#tree .tick").count() == 6
    assert listed(page, ".chosen") == [name]
    assert {*listed(page, ".near")} == {*nearest} & {*listed(page)}


def test_a_branch_a_box_and_a_legend_each_select_rows(page, table, result):
    size = next(lines[0] for down in (0.1, 0.5, 0.9) if len(lines := point_at(page, "tree", 0.15, down)) == 2)
    click(page)
    assert size == "80 rows"
    cluster = int(page.input_value("#cluster"))
    assert listed(page)[-1] == table.index[result.labels == cluster][-1]
    assert table.columns[cluster] in page.inner_text("#panel dl:last-of-type dt")
    point_at(page, "map", 0.01, 0.01)
    page.keyboard.down("Shift")
    page.mouse.down()
    point_at(page, "map", 0.99, 0.99)
    page.mouse.up()
    page.keyboard.up("Shift")
    assert page.inner_text("#count") == f"{N} of {N} rows, picked"
    page.select_option("#colour", label="sex")
    page.click("#map .legend button:has-text('female')")
    assert page.inner_text("#count").startswith(f"{(table['sex'] == 'female').sum()} of")


def test_the_keyboard_reaches_a_figure_zooms_until_rows_are_named_and_walks_the_tree(page, table, result):
    order = table.index[leaves_list(result.tree.linkage)]
    page.focus("#tree [data-key='0']")
    for key in ("Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert listed(page, ".chosen") == [order[1]]
    assert order[7] not in names_in(page, "tree")
    for _ in range(3):
        page.keyboard.press("+")
    assert order[7] in names_in(page, "tree")
    for key in ("0", "Enter"):
        page.keyboard.press(key)
    assert page.input_value("#cluster") == str(result.labels[table.index.get_loc(order[1])])


def test_another_k_changes_the_profiles_the_table_and_the_python_and_back_undoes_it(page, result):
    page.click("button[aria-label='5 clusters']")
    assert page.inner_text("h1").startswith("5 clusters")
    assert page.locator("#profile thead th").count() == 6
    assert "k=5" in page.inner_text("#python")
    assert pd.crosstab(downloaded(page)["cluster"], fcluster(result.tree.linkage, 5, "maxclust")).gt(0).sum().sum() == 5
    page.go_back()
    assert (page.locator("#profile thead th").count(), page.locator("#view :checked").inner_text()) == (4, "3 clusters")


def test_after_leaving_and_coming_back_the_controls_and_the_table_agree(page, table, result):
    page.select_option("#cluster", "1")
    page.fill("#search", "female")
    page.click("nav >> text=Rows")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#table tbody tr")
    assert (page.input_value("#cluster"), page.input_value("#search")) == ("1", "female")
    assert len(listed(page)) == ((result.labels == 1) & (table["sex"] == "female")).sum()


def test_paper_has_every_row_and_column(page, table):
    text = " ".join(" ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages).split())
    assert f"All {N} rows are printed. Their columns take 2 tables" in text
    assert len(re.findall(table.index[-1], text)) == 2
    assert str(table["serial"].iloc[-1]) in text
    assert len(re.findall("need room", text)) >= N


def test_the_download_has_every_matching_row_exactly_and_no_formula(page, table, result):
    assert page.inner_text("#range") == f"Listing 1 to 100 of {N}"
    found = downloaded(page)
    assert list(found["name"]) == [f"'{name}" if name[0] in "=@" else name for name in table.index]
    assert list(found["cluster"]) == list(result.labels)
    assert list(found["tree order"].argsort()) == list(leaves_list(result.tree.linkage))
    assert list(found["'=width"]) == list(table["=width"])
    assert list(found["serial"]) == list(table["serial"])
    assert {*found["ratio"].dropna()} == {"inf", "'-inf", "-2.5", "9", "100"}
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.fill("#search", "site")
    page.click("#copy")
    page.wait_for_selector("#copy:has-text('Copied')")
    assert page.evaluate("navigator.clipboard.readText()").count("\n") == 1 + N - len(ODD + LONG)


def test_infinities_ordinals_and_long_integers_sort_by_value_with_gaps_last(page, table):
    page.fill("#search", "site")
    for name, ascending in (("ratio", True), ("ratio", False), ("size", True), ("serial", True)):
        page.locator(f"#table th button:text-is('{name}')").press("Enter")
        wanted = table.filter(like="site", axis=0).sort_values(name, ascending=ascending, kind="stable").index
        assert listed(page) == list(wanted[:100])
    page.click("#next")
    assert listed(page) == list(wanted[100:200])


def test_the_expression_job_is_one_command_and_its_page_fits_a_phone(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(other_k, "_MAX_KS", 1)
    rng, samples = np.random.default_rng(0), [f"s{number}" for number in range(12)]
    genes = (
        rng.normal(size=(30, 12)) + 5 * np.equal.outer(np.arange(30) % 2, np.arange(12) % 2) + 50 * rng.random((30, 1))
    )
    pd.DataFrame(genes, [f"g{row}" for row in range(30)], samples).to_csv("genes.csv")
    pd.DataFrame({"tissue": ["liver", "<b>lung"] * 6}, samples)[::-1].to_csv("samples.csv")
    line = "cluster genes.csv --metric pearson --method average -k 2 --column-metadata samples.csv --report r.html"
    with pytest.raises(SystemExit, match="0"):
        main([*line.split(), "-o", "out.csv"])
    (page := window.page).set_viewport_size({"width": 360, "height": 700})
    load(page, (tmp_path / "r.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    gene, _, sample, tissue, value = point_at(page, "values", 0.5, 0.5)
    row, column = genes[int(gene[1:])], int(sample[1:])
    assert tissue == ["tissue: liver", "tissue: <b>lung"][column % 2]
    assert float(value.removeprefix("row z-score: ")) == pytest.approx(
        (row[column] - row.mean()) / row.std(ddof=1), 0.01
    )
    sides = [int(name[1:]) % 2 for name in names_in(page, "values", ".upright") if name in samples]
    assert np.count_nonzero(np.diff(sides)) == 1
    assert page.locator("#overview td:nth-child(5)").all_text_contents() == ["1.00", "1.00"]
    page.set_viewport_size({"width": 1200, "height": 700})
    assert not window.errors
