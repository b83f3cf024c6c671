"""The same rows, with their measured columns drawn again with replacement."""

from dataclasses import replace

import numpy as np

from distal.engine.local import Rows
from distal.engine.rows.admission import learn, narrowed
from distal.engine.rows.fitted import Fitted
from distal.engine.source import Positions, Source
from distal.errors import DistalError, option
from distal.tables.table import canonical, is_sparse, some_columns


def drawable(source: Source) -> Rows:
    """Return the rows in this process, or say why their columns cannot be resampled."""
    rows, measure = source if isinstance(source, Rows) else source.fetch(np.arange(len(source))), source.measure
    if not isinstance(rows, Rows):
        raise DistalError(
            f"{option('support')} resamples the columns, and a precomputed matrix has none. Fit the table that it was "
            "made from."
        )
    if (
        measure.takes_text
        or measure.takes_series
        or measure.orders_columns
        or measure.mixes_columns
        or (measure.reads_names)
    ):
        raise DistalError(
            f"{option('support')} resamples the columns, which {measure.name} does not measure one by one. Use a "
            "measure that does, such as euclidean, pearson, braycurtis or hamming."
        )
    if rows.fitted.n_columns < 2:
        raise DistalError(
            f"{option('support')} resamples the columns, and only one is measured. Give a table with many columns, or "
            "aligned sequences."
        )
    return rows.with_options(replace(rows.options, progress=False))


def redrawn(rows: Rows, counts: Positions) -> Rows:
    """Return the rows with each column so many times. It keeps its scale, weight and type."""
    old = rows.fitted
    if old.measure.learned_option or old.measure.takes_types:
        # The measure holds something for each column by position, so a column is weighted and not repeated.
        drawn = np.flatnonzero(counts)
        fitted = narrowed(old, drawn)
        repeated = np.multiply(counts[drawn], 1 if fitted.weights is None else fitted.weights, dtype=np.float64)
        fitted = replace(fitted, weights=repeated)
    else:
        drawn = np.repeat(np.arange(len(counts)), counts)
        weights = None if old.weights is None else old.weights[drawn]
        fitted = Fitted(
            old.measure, old.dtype, len(drawn), weights=weights, min_overlap=min(old.min_overlap, len(drawn))
        )
    values = some_columns(rows.values, drawn)
    values = canonical(values) if is_sparse(values) else values
    learn(fitted, values)
    return Rows(values, rows.facts, fitted, rows.options)
