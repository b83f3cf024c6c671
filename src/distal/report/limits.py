"""How much a page holds, so that it is small enough to send and quick to make and open. It states each limit met."""

from distal.measured import MeasuredTable

#: Columns are added, the most telling first, while the page's data stays under this many bytes, up to this many.
DATA_BYTES, HELD_COLUMNS = 24_500_000, 1000
#: The columns in the table on screen and in a profile. The search, the map's colours and the download have all.
LISTED_COLUMNS = 100
#: The largest clusters that have a line in the overview, and a column of profiles. Any cluster can be chosen.
OVERVIEW_CLUSTERS, PROFILE_CLUSTERS = 100, 20
#: The cells that are printed, which take about 100 sheets.
PRINTED_CELLS = 60_000

#: The most rows on the map; and those that set its axes, unless the coordinates come straight from the columns.
MAP_ROWS, AXIS_ROWS = 100_000, 2000
#: The most rows, columns and cells in the heat map of the values, and rows in that of the distances.
HEAT_ROWS, HEAT_COLUMNS, HEAT_CELLS, DISTANCE_ROWS = 10_000, 500, 1_000_000, 500
#: The most rows in a tree that is grown only to put the rows of a partition in order.
ORDERED_ROWS = 2000
#: Each row has this many neighbours, or the second number once the rows are more than the third.
NEIGHBOURS, FEWER_NEIGHBOURS, MANY_ROWS = 5, 3, 50_000
#: Shares by leaving out one column at a time are not worth the wait past this many columns.
SHARE_COLUMNS = 500
#: About the rows in each resample behind stability, for a method that takes k.
RESAMPLE_ROWS = 1000

#: Terms are pairs times columns. Past these, a few seconds of work and about 20 for neighbours, rows are sampled.
SILHOUETTE_TERMS, PLACING_TERMS, NEIGHBOUR_TERMS = 2e10, 2e10, 4e11
#: Past this many in one resample, stability is left out: of the result, and of a plain tree's other k.
STABILITY_TERMS, OTHER_STABILITY_TERMS = 2.5e9, 5e7


def terms_per_pair(space: MeasuredTable) -> int:
    """Estimate the work in one distance, as the number of columns that would take as long."""
    if space.measure.function is not None:  # A call into the user's own code.
        return 20_000
    if space.values is None or "text" in space.types.values():  # Read from memory or disk, or matched letter by letter.
        return 100
    width = min(max(len(space.columns), 8), 2000)
    return width * width if space.measure.takes_series else width
