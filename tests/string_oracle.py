"""The distances between strings as plain loops, and strings to try them on."""

import random
from fractions import Fraction
from functools import cache


def strings(count, longest, seed=0):
    """Draw strings from few letters, so that many match: NUL, a combining accent and an astral one among them."""
    rng = random.Random(seed)
    return ["".join(rng.choices("aaabbc\0\u0301\U0001f600", k=rng.randint(0, longest))) for _ in range(count)]


@cache
def edits(a, b):
    above = list(range(len(b) + 1))
    for i, ours in enumerate(a, 1):
        row = [i]
        for j, theirs in enumerate(b):
            row.append(min(above[j] + (ours != theirs), above[j + 1] + 1, row[j] + 1))
        above = row
    return above[-1]


def normalized(a, b):
    return edits(a, b) / max(len(a), len(b), 1)


def jaro_winkler(a, b):
    reach, taken, ours = max(max(len(a), len(b)) // 2 - 1, 0), set(), []
    for i, letter in enumerate(a):
        window = range(max(i - reach, 0), min(i + reach + 1, len(b)))
        if (j := next((j for j in window if b[j] == letter and j not in taken), None)) is not None:
            taken.add(j)
            ours.append(letter)
    if not (m := len(ours)):
        return int(a != b)
    swaps = sum(letter != b[j] for letter, j in zip(ours, sorted(taken), strict=True)) // 2
    jaro = (Fraction(m, len(a)) + Fraction(m, len(b)) + Fraction(m - swaps, m)) / 3
    prefix = max(n for n in range(min(len(a), len(b), 4) + 1) if a[:n] == b[:n]) if jaro > Fraction(7, 10) else 0
    return (1 - jaro) * (1 - Fraction(prefix, 10))
