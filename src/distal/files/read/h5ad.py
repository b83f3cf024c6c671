"""AnnData, in memory or in an .h5ad file, as a sheet: `obs` describes the rows, and `var` the columns."""

import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from distal.engine.machine import require_memory
from distal.errors import DistalError, option, require_extra, unknown
from distal.files.read.sheet import Sheet
from distal.tables.table import distinct_names, is_sparse


def read_h5ad(source: Path | bytes, layer: str | None) -> Sheet:
    """Read an HDF5 file, which must be AnnData."""
    anndata = require_extra("anndata", "an .h5ad file", "anndata")
    import h5py

    place, sizes = source if isinstance(source, Path) else io.BytesIO(source), list[int]()
    try:
        with h5py.File(place, "r") as file:
            if "obs" not in file:
                raise DistalError("it is HDF5, but not AnnData. Convert it to .h5ad, or to a table of text.")
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        require_memory(2 * sum(sizes), "reading it", "Save only the cells, genes and layers that you need.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of repeated names and older layouts, both of which are fine here
            data = anndata.read_h5ad(place)
    except DistalError:
        raise
    except Exception as error:  # anndata has no error class of its own
        raise DistalError(f"it is a damaged .h5ad file ({error}). Save it again.") from None
    return replace(anndata_sheet(data, layer), is_users_frame=False)


def anndata_sheet(data: Any, layer: str | None) -> Sheet:
    """Return a copy of X, of a layer or of an entry in `obsm`, beside `obs`."""
    places = {f"{group}/{key}": (group, key) for group in ("layers", "obsm") for key in getattr(data, group) if key}
    others = [key for _, key in places.values()] + ["raw"] * (data.raw is not None)
    chosen = [place for name, place in places.items() if layer in (name, place[1])]
    if len(chosen) > 1:
        both = " or ".join(option("layer", "/".join(place)) for place in chosen)
        raise DistalError(f"{layer!r} is in both layers and obsm. Give {both}.")
    var: Any = data.var
    if chosen:
        group, key = chosen[0]
        values, what = getattr(data, group)[key], f"{group}[{key!r}]"
        if group == "obsm":
            count = np.shape(values)[1] if np.ndim(values) == 2 else 1
            var = pd.DataFrame(index=getattr(values, "columns", [f"{key}_{at + 1}" for at in range(count)]))
    elif layer == "raw" and data.raw is not None:
        values, var, what = data.raw.X, data.raw.var, "raw.X"
    elif layer in (None, "X"):
        values, what = data.X, "X"
    else:
        raise unknown("layer", layer, ["X", *others])
    instead = f"{option('layer')} picks another: {', '.join(map(repr, others[:12]))}"
    if values is None:
        raise DistalError(f"the AnnData has no X. {instead if others else 'Give it one'}.")
    note = f"Read as AnnData: {what} is measured, and obs is kept." + (f" {instead}." if others and not layer else "")
    return Sheet.beside(
        _in_memory(values, what),
        data.obs.copy(),
        var.index,
        notes=[note],
        is_users_frame=True,
        choices={} if layer is None else {"layer": layer},
        column_annotations=var.set_axis(distinct_names(var.index)),
    )


def _in_memory(values: Any, what: str) -> Any:
    """Return a view, a frame or an array that is still on disk as an array or sparse matrix of numbers."""
    values = values.to_memory() if hasattr(values, "to_memory") else values
    if is_sparse(values):
        return values
    try:
        array = np.array(values.to_numpy(float, na_value=np.nan) if isinstance(values, pd.DataFrame) else values)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise DistalError(f"{what} is not a table of numbers. Pick one that is with {option('layer')}.")
    return array[:, None] if array.ndim == 1 else array
