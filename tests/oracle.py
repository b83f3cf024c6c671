"""Every measure as a plain loop in 60-digit decimal arithmetic. It shares no code with distal.

A formula takes the shared columns of two rows as a list of (x, y, weight). Dividing by zero makes the pair undefined.
"""

import math
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, localcontext
from itertools import combinations, pairwise, product

import numpy as np

ZERO, ONE = Decimal(0), Decimal(1)


def total(term):
    """Return the formula that sums a term. A term of two zeros is 0."""
    return lambda cells: sum((w * term(x, y) for x, y, w in cells if x or y), ZERO)


def after(transform, formula):
    """Return the formula on transformed rows."""

    def transformed(cells):
        x, y, w = zip(*cells, strict=True)
        return formula(list(zip(transform(x, w), transform(y, w), w, strict=True)))

    return transformed


def weighted_sum(values, weights):
    return sum(v * w for v, w in zip(values, weights, strict=True))


def proportions(row, w):
    whole = weighted_sum(row, w)
    return [v / whole for v in row]


def unit(row, w):
    length = weighted_sum([v * v for v in row], w).sqrt()
    return [v / length for v in row]


def centred(row, w):
    # From the first value, so that a constant row is exactly zero.
    shifted = [v - row[0] for v in row]
    mean = weighted_sum(shifted, w) / sum(w)
    return [v - mean for v in shifted]


def ranks(row, w):
    """Return average ranks less 1/2, a constant that would swamp tiny weights."""
    held, rank, below = {}, {}, ZERO
    for value, weight in zip(row, w, strict=True):
        held[value] = held.get(value, ZERO) + weight
    for value in sorted(held):
        rank[value], below = below + held[value] / 2, below + held[value]
    return [rank[value] for value in row]


def median(row, w):
    """Return the middle of the values that have at most half of the weight on either side."""
    sides = (lambda v, at: v < at, lambda v, at: v > at)
    middle = [at for at in row if all(2 * weighted_sum([side(v, at) for v in row], w) <= sum(w) for side in sides)]
    return (min(middle) + max(middle)) / 2


def biweighted(row, w):
    with localcontext(prec=800):  # enough for the exact difference of any two floats that the tests use
        centre = median(row, w)
        deviations = [v - centre for v in row]
        reach = 9 * median([abs(v) for v in deviations], w)
    return [v * (1 - (v / reach) ** 2) ** 2 if abs(v / reach) < 1 else ZERO for v in deviations]


manhattan = total(lambda x, y: abs(x - y))
sqeuclidean = total(lambda x, y: (x - y) ** 2)
squared_chord = total(lambda x, y: (x.sqrt() - y.sqrt()) ** 2)
cos = after(unit, total(lambda x, y: x * y))
pearson_r = after(centred, cos)
spearman_r = after(ranks, pearson_r)


def chebyshev(cells):
    return max(abs(x - y) for x, y, _ in cells)


def minkowski(cells, p=2):
    return (
        chebyshev(cells) if p == math.inf else total(lambda x, y: abs(x - y) ** Decimal(p))(cells) ** (1 / Decimal(p))
    )


def share(part, whole):
    return lambda cells: part(cells) / whole(cells) if whole(cells) else ZERO


def divergence(x, y):
    return sum(v * (2 * v / (x + y)).ln() for v in (x, y) if v) / 2


def angular(cells):
    apart, together = (
        after(unit, total(term))(cells).sqrt() for term in (lambda x, y: (x - y) ** 2, lambda x, y: (x + y) ** 2)
    )
    return Decimal(2 * math.atan2(apart, together) / math.pi)


def kendall(cells, variant="b"):
    both = first = second = ZERO
    for (x, y, w), (u, v, z) in combinations(cells, 2):
        s, t = (x > u) - (x < u), (y > v) - (y < v)
        both, first, second = both + w * z * s * t, first + w * z * s * s, second + w * z * t * t
    tau, n = both / (first * second).sqrt(), sum(w for *_, w in cells)
    return 1 - (tau if variant == "b" else both / (n * (n - 1) / 2))


def counts(cells):
    return (sum((w for x, y, w in cells if (x, y) == kind), ZERO) for kind in ((1, 1), (1, 0), (0, 1), (0, 0)))


def binary(similarity):
    def formula(cells):
        a, b, c, d = counts(cells)
        try:
            return 1 - similarity(a, b, c, d)
        except InvalidOperation:
            return ONE if b or c else ZERO

    return formula


def yule(cells):
    a, b, c, d = counts(cells)
    return 1 - (a * d - b * c) / (a * d + b * c) if b or c else ZERO


def warped(costs, window=None):
    """Return the least sum along a warping path through a table of costs."""
    n, m, least = len(costs), len(costs[0]), {(-1, -1): 0}
    for i, j in product(range(n), range(m)):
        if window is None or -window - max(0, n - m) <= j - i <= window + max(0, m - n):
            before = [least[cell] for cell in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if cell in least]
            least[i, j] = costs[i][j] + min(before)
    return least[n - 1, m - 1]


def dtw(cells, window=None):
    return warped([[(x - y) ** 2 for _, y, _ in cells] for x, _, _ in cells], window).sqrt()


FORMULAS = {
    "dtw": dtw,
    "minkowski": minkowski,
    "manhattan": manhattan,
    "euclidean": minkowski,
    "sqeuclidean": sqeuclidean,
    "chebyshev": chebyshev,
    "canberra": total(lambda x, y: abs(x - y) / (abs(x) + abs(y))),
    "squared_chord": squared_chord,
    "chi_squared": total(lambda x, y: (x - y) ** 2 / (x + y)),
    "canberra_signed": total(lambda x, y: abs(x - y) / abs(x + y)),
    "chi_squared_signed": total(lambda x, y: (x - y) ** 2 / abs(x + y)),
    "braycurtis": share(manhattan, total(lambda x, y: x + y)),
    "ruzicka": share(manhattan, total(max)),
    "hellinger": after(proportions, lambda cells: squared_chord(cells).sqrt()),
    "chord": after(unit, minkowski),
    "aitchison": after(lambda row, w: centred([v.ln() for v in row], w), minkowski),
    "jensenshannon": after(proportions, lambda cells: abs(total(divergence)(cells)).sqrt()),
    "horn": after(proportions, lambda c: 1 - total(lambda x, y: 2 * x * y)(c) / total(lambda x, y: x * x + y * y)(c)),
    "cosine": lambda cells: 1 - cos(cells),
    "eisen": lambda cells: 1 - abs(cos(cells)),
    "angular": angular,
    "pearson": lambda cells: 1 - pearson_r(cells),
    "abs_pearson": lambda cells: 1 - abs(pearson_r(cells)),
    "spearman": lambda cells: 1 - spearman_r(cells),
    "abs_spearman": lambda cells: 1 - abs(spearman_r(cells)),
    "kendall": kendall,
    "bicor": lambda cells: 1 - after(biweighted, cos)(cells),
    "jaccard": binary(lambda a, b, c, d: a / (a + b + c)),
    "dice": binary(lambda a, b, c, d: 2 * a / (2 * a + b + c)),
    "ochiai": binary(lambda a, b, c, d: a / ((a + b) * (a + c)).sqrt()),
    "hamming": lambda cells: total(lambda x, y: x != y)(cells) / sum(w for *_, w in cells),
    "mismatches": total(lambda x, y: x != y),
    "rogerstanimoto": binary(lambda a, b, c, d: (a + d) / (a + d + 2 * (b + c))),
    "russellrao": binary(lambda a, b, c, d: a / (a + b + c + d)),
    "sokalsneath": binary(lambda a, b, c, d: a / (a + 2 * (b + c))),
    "kulczynski": binary(lambda a, b, c, d: (a / (a + b) + a / (a + c)) / 2),
    "simpson": binary(lambda a, b, c, d: a / min(a + b, a + c)),
    "braunblanquet": binary(lambda a, b, c, d: a / max(a + b, a + c)),
    "yule": yule,
}

#: The measures that are sums, which gaps scale up by (all weight) / (weight present).
SUMS = {
    *("minkowski", "manhattan", "euclidean", "sqeuclidean", "seuclidean", "aitchison", "mixed"),
    *("canberra", "squared_chord", "chi_squared", "canberra_signed", "chi_squared_signed"),
}


def _variance(column):
    return sum(v * v for v in centred(column, [ONE] * len(column))) / (len(column) - 1) if column[1:] else ZERO


def _inverse_covariance(columns):
    """Invert by Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    columns, n = [centred(column, [ONE] * len(column)) for column in columns], len(columns)
    rows = [[weighted_sum(a, b) / (len(a) - 1) for b in columns] + [ONE * (a is b) for b in columns] for a in columns]
    for i in range(n):
        pivot = [v / rows[i][i] for v in rows[i]]
        rows = [[v - row[i] * u for v, u in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[n:] for row in rows]


def _fitted(name, columns, params):
    """Return the formula as a function of the cells and of their column numbers."""
    if name == "seuclidean":
        V = _exact([params["V"]])[0] if "V" in params else [_variance(column) for column in columns]
        return lambda cells, at: minkowski([(x, y, w / V[i]) for (x, y, w), i in zip(cells, at, strict=True) if x != y])
    if name == "mahalanobis":
        VI = _exact(params["VI"]) if "VI" in params else _inverse_covariance(columns)
        return lambda cells, at: sum(
            (x - y) * VI[i][j] * (u - v) for (i, (x, y, _)), (j, (u, v, _)) in product(enumerate(cells), repeat=2)
        ).sqrt()
    if name == "chisq":
        totals = [sum(column) for column in columns]

        def chisq(cells, at):
            whole = sum(w * totals[i] for (*_, w), i in zip(cells, at, strict=True))
            shares = after(proportions, list)(cells)
            return minkowski([(x, y, w * whole / totals[i]) for (x, y, w), i in zip(shares, at, strict=True) if x != y])

        return chisq
    if name == "wasserstein":
        places = _exact([params.get("positions", range(len(columns)))])[0]
        return lambda cells, at: _earth_moved(sorted(zip(places, after(proportions, list)(cells), strict=True)))
    if name == "mixed":
        ordered = [type in ("numeric", "ordinal") for type in params.get("types", ["numeric"] * len(columns))]
        return lambda cells, at: minkowski(
            [(x, y, w) if ordered[i] else (ONE * (x != y), ZERO, w) for (x, y, w), i in zip(cells, at, strict=True)]
        )
    if name == "gower":
        ranges = [max(column) - min(column) for column in columns]
        return lambda cells, at: _gower(cells, at, ranges, params.get("types", ["numeric"] * len(ranges)))
    return lambda cells, at: FORMULAS[name](cells, **params)


def _earth_moved(heaps):
    carried = work = ZERO
    for (here, (x, y, _)), (there, _) in pairwise(heaps):
        carried += x - y
        work += abs(carried) * (there - here)
    return work


def _gower(cells, at, ranges, types):
    above = below = ZERO
    for (x, y, w), i in zip(cells, at, strict=True):
        if x != y:
            above += w * (min(ONE, abs(x - y) / ranges[i]) if types[i] in ("numeric", "ordinal") else 1)
        if x or y or types[i] != "asymmetric":
            below += w
    return above / below


def _exact(rows):
    return [[None if v != v else Decimal(v) for v in row] for row in np.asarray(rows, float).tolist()]


def distances(name, rows, pairs=None, *, w=None, min_overlap=1, factor=1, power=1, **params):
    """Return the distances between pairs of rows (all, in condensed order), with NaN where one is undefined."""
    with localcontext(Context(prec=60, Emin=-(10**9), Emax=10**9, traps=[DivisionByZero, InvalidOperation])):
        rows = _exact(rows)
        weights = [ONE] * len(rows[0]) if w is None else _exact([w])[0]
        formula = _fitted(name, [[v for v in column if v is not None] for column in zip(*rows, strict=True)], params)
        result = []
        for i, j in combinations(range(len(rows)), 2) if pairs is None else pairs:
            at = [k for k, weight in enumerate(weights) if weight and None not in (rows[i][k], rows[j][k])]
            if len(at) < min_overlap:
                result.append(math.nan)
                continue
            scale = sum(weights) / sum(weights[k] for k in at) if name in SUMS else 1
            try:
                value = formula([(rows[i][k], rows[j][k], weights[k] * scale) for k in at], at)
            except (DivisionByZero, InvalidOperation):
                result.append(math.nan)
                continue
            # 1 - S of equal rows is zero only to the working precision.
            value = ZERO if name not in SUMS and (factor, power) != (1, 1) and value < Decimal("1e-50") else value
            result.append(float(Decimal(factor) * abs(value) ** Decimal(power)) if value else 0.0)
        return np.array(result)
