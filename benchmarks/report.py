"""Results as lines for the terminal, as Markdown and as a chart."""

import math
import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

import psutil

from benchmarks.blas import kernels_in_use

SPEED_COLUMNS = ("job", "shape", "fastest peer", "peer", "distal", "ratio", "floor", "added memory", "")
MEMORY_COLUMNS = ("job", "shape", "peak of the process", "limit", "time", "limit", "")
_LAYOUTS = {
    SPEED_COLUMNS: "{:<38}{:<34}{:<24}{:>9}{:>9}{:>8}{:>7}{:>14}  {}",
    MEMORY_COLUMNS: "{:<38}{:<34}{:>19}{:>12}{:>9}{:>9}  {}",
}

#: The jobs in the chart, and their names there.
HEADLINES = {
    "pdist-euclidean": "Euclidean",
    "pdist-cosine": "Cosine",
    "pdist-manhattan": "Manhattan",
    "pdist-braycurtis": "Bray-Curtis",
    "pdist-kendall": "Kendall",
    "pdist-gaps-spearman": "Spearman with gaps",
    "pdist-jaccard": "Jaccard on bits",
    "pdist-gower": "Gower",
    "nearest-euclidean": "10 nearest",
    "average": "Average linkage",
    "ward": "Ward linkage",
    "kmedoids": "k-medoids",
    "silhouette": "Silhouette",
    "butina": "Butina",
}


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def _duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{_figure(seconds * scale)} {unit}"


def _megabytes(n_bytes):
    return f"{n_bytes / 1e6:,.0f} MB"


def speed_cells(result):
    remarks = {
        "ANSWERS DIFFER": not result.agrees,
        "under the floor": result.ratio < result.floor,
        "peer is inexact": result.agrees and not result.peer_is_exact,
        "not in the mean": not result.is_like_for_like,
    }
    return (
        *(result.name, str(result.case), result.peer, _duration(result.theirs), _duration(result.ours)),
        *(_figure(result.ratio), f"{result.floor:g}", _megabytes(result.peak)),
        ", ".join(remark for remark, applies in remarks.items() if applies),
    )


def memory_cells(result):
    remark = "" if result.passed else "over the limit"
    times = _duration(result.seconds), f"{result.time_limit} s" if result.time_limit < math.inf else ""
    return result.name, str(result.case), _megabytes(result.peak), _megabytes(result.limit), *times, remark


def line(columns, cells):
    return _LAYOUTS[columns].format(*cells).rstrip()


def summary(results):
    """Sum up the ratios against other libraries on the same job. Every row is held to its floor."""
    counted = [result for result in results if result.is_like_for_like]
    under = sum(result.ratio < result.floor for result in results)
    ending = f"Left out, as against distal itself or a stacked call: {len(results) - len(counted)}. "
    ending += f"Under their floor: {under}."
    if not counted:
        return ending
    ratios, worst = [result.ratio for result in counted], min(counted, key=lambda result: result.ratio)
    return (
        f"Of {len(ratios)} ratios, the geometric mean is {_figure(geometric_mean(ratios))}, the median "
        f"{_figure(median(ratios))} and the worst {_figure(worst.ratio)} ({worst.name}). {ending}"
    )


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {version(name)}" for name in ("distal", "numpy", "scipy", "scikit-learn"))
    processor = model[1] if model else platform.processor() or platform.machine()
    return (
        f"{processor}, {psutil.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}; {versions}."
        f"\n{kernels_in_use()}"
    )


def markdown_table(title, columns, rows):
    lines = ["| " + " | ".join(cells) + " |" for cells in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"### {title}", "", *lines, ""])


def write_chart(results, path):
    """Draw the headline ratios as bars on a log scale, each with the peer that it is against."""
    from matplotlib.figure import Figure

    shown = sorted((result for result in results if result.name in HEADLINES), key=lambda result: result.ratio)
    ratios = [result.ratio for result in shown]
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(shown)), layout="constrained")
    axes = figure.subplots()
    axes.barh([HEADLINES[result.name] for result in shown], [ratio - 1 for ratio in ratios], 0.65, left=1)
    for place, result in enumerate(shown):
        label = f"{result.ratio:.{int(result.ratio < 10)}f}x  {result.peer}"
        axes.text(1.05 * max(result.ratio, 1), place, label, fontsize=9, verticalalignment="center")
    axes.margins(y=0.02)
    axes.set(xscale="log", xlim=(min([1, *ratios]), 6 * max(ratios, default=1)), xlabel="times as fast (log scale)")
    axes.set_title("distal against the fastest other library for each job", loc="left")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
