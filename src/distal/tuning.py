"""Every threshold that picks a route or cuts up the work, each with its reason.

None changes a result by more than rounding, or the order of ties. They were measured on two cores with AVX-512.
"""

# Caches

#: Values in a piece of plain NumPy arithmetic, which then stays in the second-level cache.
CACHED_VALUES = 1 << 17

# Trees

#: Up to so many clusters a square matrix lies in cache, and searching it beats any round. It beats the search for a
#: spanning tree up to fewer rows; and up to more, the search of a condensed matrix for the closest two.
SQUARE_ROWS, SQUARE_SINGLE_ROWS, SQUARE_CENTROID_ROWS = 1500, 1000, 8000
#: Centroid and median search all clusters after each merge. Coordinates are quicker to search than a condensed matrix
#: up to this width, and quicker than a square one from so many rows for each column.
CENTROID_COLUMNS, CENTROID_ROWS_PER_COLUMN = 100, 200
#: Past so many rows a matrix takes over 6.4 GB, and a method that can do without it does, however wide the rows.
CENTRED_MATRIX_ROWS = 40_000
#: A round that merges less than this share of the clusters did not pay for its sweep; nor does one on this few.
MERGED_SHARE, SEARCHED_CLUSTERS = 0.1, 30
#: A distance costs the product of two clusters' parts, so no cluster gets more before the cells are rewritten.
MAX_PENDING_PARTS = 16
#: Terms that a merging kernel may take before it lets Ctrl-C through.
MERGE_TERMS_PER_CALL = 10_000_000
#: Rows of a condensed matrix in a task; and those that gather from a column at once, within the first-level cache.
SLOTS_PER_TASK, GATHERED_ROWS = 256, 32
#: Neighbours that a spanning tree lists for each row.
SPANNING_NEIGHBOURS = 12
#: Prim's algorithm costs a search for each component, so it takes over only from this few, of at least this mean size.
PRIM_COMPONENTS, PRIM_COMPONENT_ROWS = 256, 64
#: The most components whose facing rows are picked out; and the pairs that cost as much as one search of a box tree.
FACING_COMPONENTS, PAIRS_PER_BOX_SEARCH = 64, 2_000

# Partitions

#: The pairs within Butina's cutoff that are held at once, and the rows that are searched to foresee their number.
BUTINA_PAIRS, BUTINA_PROBES = 3_000_000, 64
#: Distances that the swaps of k-medoids may read before they let Ctrl-C through.
SWAP_DISTANCES_PER_CALL = 100_000_000
#: The least values in a block of k-means' points; and the terms between two chances for Ctrl-C.
KMEANS_BLOCK_VALUES, KMEANS_TERMS_PER_CALL = 1 << 17, 1 << 30
#: Points whose bounds are tested before the doubtful ones among them are measured.
KMEANS_CHUNK = 512
#: Points measured together: eight running sums hide a multiply-add's latency, and eight addresses fit the registers.
KMEANS_TILE_ROWS = 8

# Neighbours

#: Past this k, shifting a sorted list takes longer than filling a pool and sorting it.
SORTED_LIST_LENGTH = 48
#: Leaves of a box tree that one call may measure, and pairs that one may sort, before it lets Ctrl-C through.
BOX_LEAVES_PER_CALL, SORTED_PAIRS_PER_CALL = 50_000, 4_000_000
#: Rows that are searched to foresee whether the pairs within a radius fit in memory.
WITHIN_PROBES = 32
