"""The command `distal pcoa`, which writes the coordinates of any of the maps."""

from typing import TYPE_CHECKING, Annotated, Any

from distal.cli.option_groups import Common, File, Other
from distal.cli.parsing import Flag
from distal.errors import DistalError, option, unknown

if TYPE_CHECKING:
    from distal.analysis.row_map import RowMap

#: Each map is a method of `Space`, which takes these options.
MAPS = {"pcoa": (), "nmds": ("restarts", "seed"), "tsne": ("perplexity", "recall", "seed")}


def pcoa(
    file: File,
    other: Other = None,
    method: Annotated[str, Flag("pcoa (the default), nmds or tsne.", "NAME", suggestions=f"{__name__}:MAPS")] = "pcoa",
    k: Annotated[int, Flag("How many axes. By default, 2.", "K", ("-k", "--k"))] = 2,
    restarts: Annotated[int | None, Flag("How many starts nmds makes.", "N")] = None,
    perplexity: Annotated[float | None, Flag("The neighbours that tsne heeds. By default, 30.", "X")] = None,
    recall: Annotated[float | None, Flag("The share of true neighbours that tsne must find.", "SHARE")] = None,
    seed: Annotated[int | None, Flag("For nmds and tsne. By default, 0.", "N")] = None,
    *,
    common: Common,
) -> None:
    """Write coordinates for a map of the rows: principal coordinates, NMDS or t-SNE.

    Examples:
      distal pcoa sites.csv --metric braycurtis --keep habitat -o map.csv
      distal pcoa sites.csv --metric braycurtis --method nmds
      distal pcoa sites.csv new_sites.csv --metric braycurtis

    With OTHER, its rows are placed on the principal coordinates of FILE.
    """
    from distal.cli import inputs, outputs

    if (name := method.lower().replace("-", "")) not in MAPS:
        raise unknown("method for a map", method, MAPS)
    asked = {"restarts": restarts, "perplexity": perplexity, "recall": recall, "seed": seed}
    given: dict[str, Any] = {key: value for key, value in asked.items() if value is not None}
    for key in (key for key in given if key not in MAPS[name]):
        takers = " or ".join(option("method", each) for each in MAPS if key in MAPS[each])
        raise DistalError(f"{name} has no use for {option(key)}. Leave it out, or use {takers}.")
    if other is not None and name != "pcoa":
        raise DistalError(f"{name} cannot place new rows. Map all the rows from one file, or use pcoa.")
    outputs.check([file, other], common.out)
    space, new = inputs.fitted_with(file, other, common)
    if name == "pcoa":
        found: RowMap = (axes := space.pcoa(k))
        table = axes.coordinates if new is None else axes.place(new)
        shares = ", ".join(f"{axis} {share:.1%}" for axis, share in zip(table, axes.explained, strict=False))
        notes = [*(new.notes if new else []), f"Explained: {shares}."]
    else:
        found = getattr(space, name)(k, **given)
        table, notes = found.coordinates, []
    outputs.emit(table, common.out, [*space.notes, *notes, *found.notes], array=table.iloc[:, :k].to_numpy())
