"""Count the default clustering's verdicts on simulated clouds and groups: python -m benchmarks.verdicts [ROWS ...]"""

import sys
import warnings
from collections import Counter
from itertools import product

import numpy as np

import distal
from tests.cloud_tables import CLOUDS, GROUPS

#: For each number of rows, the numbers of columns and how many seeds each gets.
SIZES = {50: ((1, 2, 5, 20, 100), 4), 300: ((1, 2, 5, 20, 100), 1), 3_000: ((2, 100), 1), 30_000: ((3,), 1)}


def main(row_counts: list[int]) -> None:
    """Print a line of a Markdown table for each kind of table."""
    warnings.simplefilter("ignore", distal.DistalWarning)
    for name, make in (CLOUDS | GROUPS).items():
        cases = [(seed, n, p) for n in row_counts for p, seed in product(SIZES[n][0], range(SIZES[n][1]))]
        tables = (make(np.random.default_rng([100, *case]), *case[1:]) for case in cases)
        counts = Counter(distal.fit(table).cluster().verdict for table in tables)
        print(f"| {name} | {counts['none']} | {counts['weak']} | {counts['clear']} |", flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or list(SIZES))
