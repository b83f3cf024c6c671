import html
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import distal

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = ["<script>window.ran = 1</script>", '"><img src=x onerror="window.ran = 1">', "{{ 7 * 7 }} & $x$", "Ωμέγα"]
QUIET = ["background-networking", "component-update", "sync", "quic"]


def report(clustering, folder):
    clustering.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def figures(page):
    return re.findall('<img alt="([^"]*)"', page)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    labels = MARKUP + [f"site {number}" for number in range(len(MARKUP), 300)]
    table = pd.DataFrame(rng.normal(0, 30, (300, 2)).round(2), labels, ["depth", "<i>mass</i>"])
    table.iloc[7, 0] = np.nan
    return table.assign(kind=rng.choice(["<u>reed</u>", "moss"], 300))


@pytest.fixture(scope="module")
def clustering(table):
    return distal.fit(table, keep=["kind"]).cluster("average", k=3)


@pytest.fixture(scope="module")
def opened(clustering, tmp_path_factory):
    """The report in a real browser, with every address that it asked for and every error that it raised."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH, so the report is not tested in a browser")
    from playwright.sync_api import sync_playwright

    clustering.report(path := tmp_path_factory.mktemp("report") / "report.html")
    with sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in QUIET), "--no-first-run"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page, asked, errors = browser.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page, path.as_uri(), asked, errors
        browser.close()


@pytest.fixture
def page(opened):
    page, address, asked, errors = opened
    page.goto(address)
    yield page
    assert not errors
    assert {url for url in asked if not url.startswith("data:")} == {address}


def column(page, place):
    return page.locator(f"#table tbody tr td:nth-child({place})").all_text_contents()


def test_in_a_browser_labels_stay_text_and_figures_load(page):
    assert column(page, 1)[: len(MARKUP)] == MARKUP
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 1
    assert page.locator("i, u").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6


def test_in_a_browser_search_finds_rows_past_the_first_page(page, clustering):
    page.fill("#search", "SITE 299")
    assert column(page, 1) == ["site 299"]
    assert page.inner_text("#count") == "1 of 300 rows"
    page.fill("#search", "")
    page.click("#more")
    assert len(column(page, 1)) == 300
    page.select_option("#cluster", "1")
    assert column(page, 1) == list(clustering.table.query("cluster == 1").index)[:200]


def test_in_a_browser_numbers_sort_as_numbers_with_gaps_last(page, table):
    for ascending in (True, False):
        page.click("#table th:has-text('depth')")
        page.click("#more")
        assert column(page, 1) == list(table.sort_values("depth", ascending=ascending, kind="stable").index)


@pytest.mark.parametrize("width", [360, 1400])
def test_in_a_browser_a_figure_enlarges_and_nothing_spills_past_the_window(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    first = page.locator("img").first
    fitted = first.bounding_box()["width"]
    first.click()
    assert first.bounding_box()["width"] > fitted
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_has_every_part_and_its_python_repeats_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)  # The page names the file without its folder.
    clustering = distal.fit(EXAMPLES / "usarrests.csv").cluster()
    page = report(clustering, tmp_path)
    assert len(figures(page)) == 7
    assert all(note in html.unescape(page) for note in clustering.notes)
    assert f">{clustering.table.groupby('cluster')['Assault'].mean()[0]:.4g}<" in page
    assert not re.search(r"https?:|url\(|@import", re.sub('"data:[^"]*"', "", page))
    exec(html.unescape(re.search("<pre>(.*)</pre>", page, re.S)[1]), again := {"distal": distal})
    assert list(again["clustering"].labels) == list(clustering.labels)


@pytest.mark.parametrize(
    ("cluster", "count"),
    [
        (lambda rows: distal.precomputed(distal.pdist(rows)).cluster("kmedoids", k=2), 3),
        (lambda rows: distal.fit(sparse.csr_array(rows), "cosine").cluster(k=1), 4),
        (lambda rows: distal.fit(distal.Bits.from_dense(rows > 0)).cluster("butina", cutoff=0.5), 5),
        (lambda rows: distal.fit(rows[:2, :1]).cluster(k=2), 4),
    ],
)
def test_each_kind_of_space_gets_the_figures_that_it_has(tmp_path, cluster, count):
    page = report(cluster(np.random.default_rng(1).normal(size=(40, 8))), tmp_path)
    assert len(figures(page)) == count
    assert "left out:" not in page


def test_profiles_give_the_share_of_a_commonest_value_and_bear_any_kept_column(tmp_path):
    table = pd.DataFrame({"x": [0.0, 1, 2, 3, 20, 21], "kind": list("aaabbb"), "wait": pd.to_timedelta(range(6), "D")})
    assert "a <small>75%</small>" in report(distal.fit(table, keep=["kind", "wait"]).cluster(k=2), tmp_path)


def test_a_missing_folder_is_a_clear_error(clustering, tmp_path):
    with pytest.raises(distal.DistalError, match="no folder"):
        clustering.report(tmp_path / "absent" / "report.html")
