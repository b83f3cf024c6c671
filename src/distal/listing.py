"""The catalogue of measures, as a table."""

import pandas as pd

from distal.formulas.catalogue import CATALOGUE


def measures() -> pd.DataFrame:
    """Return every built-in measure: its formula, range, domain, axioms, aliases and options.

    `geometry` is "E" for Euclidean distance between transformed rows, and "E2" for a multiple of its square. The
    axioms are those at the default options, on rows without gaps.

    Examples
    --------
    >>> measures().loc["jaccard", ["formula", "aliases"]].tolist()
    ['1 - a / (a + b + c)', 'tanimoto']
    """
    rows = {
        name: {
            "family": measure.family,
            "formula": measure.text,
            "range": measure.range,
            "domain": str(measure.domain),
            "axioms": ", ".join(sorted(measure.axioms)),
            "geometry": measure.geometry or "",
            "aliases": ", ".join(measure.aliases),
            "options": ", ".join(measure.options),
        }
        for name, measure in CATALOGUE.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")
