"""The report of a large table: its size, the time to make it, and how soon it answers in Chromium.

Run `python -m benchmarks.page [ROWS]` in the tests' environment, which has Playwright.
"""

import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import distal

STEPS = {
    "search": lambda page: page.fill("#search", "customer 7919"),
    "clear": lambda page: page.fill("#search", ""),
    "sort by name": lambda page: page.dispatch_event("#table th:first-child button", "click"),
    "sort by number": lambda page: page.dispatch_event("#table th:last-child button", "click"),
    "choose a cluster": lambda page: page.select_option("#cluster", "1"),
    "another k": lambda page: page.select_option("#view", index=5),
    "colour the map": lambda page: page.select_option("#colour", label="x3"),
    "choose a row": lambda page: page.dispatch_event("#table tbody tr", "click"),
    "zoom": lambda page: page.press("#map .surface", "+"),
}


def table(n):
    """Return five groups in 20 columns of full doubles, which compress worst."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, 20)) + 3 * rng.normal(size=(5, 20))[rng.integers(0, 5, n)]
    return pd.DataFrame(rows, [f"customer {7919 * row % 1_000_003}" for row in range(n)]).add_prefix("x")


def timed(name, work):
    start = time.perf_counter()
    work()
    print(f"{name:18} {time.perf_counter() - start:6.2f} s", flush=True)


def browse(path):
    def until_drawn(step):
        step(page)
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        timed("open", lambda: (page.goto(path.as_uri()), page.wait_for_selector("#table tbody tr")))
        page.locator("#map").scroll_into_view_if_needed()
        for name, step in STEPS.items():
            page.wait_for_timeout(1000)
            timed(name, lambda step=step: until_drawn(step))


if __name__ == "__main__":
    result = distal.fit(table(int(sys.argv[1]) if sys.argv[1:] else 100_000)).cluster()
    with TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        timed("make", lambda: result.report(path))
        print(f"{'size':18} {path.stat().st_size / 1e6:6.2f} MB")
        browse(path)
