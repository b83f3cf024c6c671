"""Every threshold that picks a route or cuts up the work, each with its reason.

None changes a result by more than rounding, or the order of ties. They were measured on two cores. Limits on input, and
the constants that define a method or a default, stand beside their code.
"""

# Caches

#: Values in a piece of plain NumPy arithmetic, which then stays in the second-level cache.
CACHED_VALUES = 1 << 17
#: Bytes of packed panels, which stay in the second-level cache while rows stream past them.
PACKED_BYTES = 160 << 10
#: Bytes of a row that are packed at once: runs long enough for the prefetcher, short enough to leave room for panels.
DEPTH_BYTES = 4096
#: Rows of which each column is summed in turn, and cells that are sorted at once. Both stay in cache between passes.
SUMMED_ROWS, SORTED_CELLS = 32, 1 << 15
#: Distances, and values of sparse rows made dense, that a loop over blocks holds at once: some tens of megabytes.
DISTANCES_PER_BLOCK, DENSIFIED_VALUES = 1 << 22, 1 << 21
#: Coordinates, or scores for clusters, that the assignment of rows by a linear rule holds at once.
COORDINATES_PER_BLOCK = 1 << 20
#: Multiplications in a matrix product that OpenBLAS still keeps on one thread. Its threads spin while they wait, so
#: thousands of thin products on all cores take several times as long on a busy machine.
SERIAL_PRODUCT_TERMS = 200_000
#: Prepared rows that would take more bytes than this, beyond the input, are made a block at a time.
PREPARED_BYTES = 192 << 20

# Threads. Times are estimates in nanoseconds.

#: Work that is not worth a second thread: where tasks run Python, and where they are kernel calls alone.
THREAD_NS, KERNEL_THREAD_NS = 300_000, 40_000
#: The longest that one kernel call should take: long beside Python's part, short beside Ctrl-C's half second.
CALL_NS = 1e7
#: A job that is over before Ctrl-C would be missed, so that threads can share it without returning to Python.
BRIEF_NS = 4e7
#: How often an idle thread looks for more calls before it sleeps: for some tenths of a millisecond, which spans the
#: Python between two steps of one job.
IDLE_POLLS = 1000
#: Tasks for each thread, so that all end at about the same time; and queries for each, below which Y is shared out.
TASKS_PER_THREAD, QUERIES_PER_THREAD = 6, 256
#: Past two, a thread must have so much work to repay waking it and cutting the job finer.
EXTRA_THREAD_NS = 400_000
#: More threads make a formula's bands no thinner than this, since each band packs the other side anew.
THINNEST_BAND = 192
#: The least work in a block where bands meet in rounds. The Python round a block takes a twentieth of it.
ROUND_BLOCK_NS = 1e6
#: Past two, a share of Y must take so many times as long as filling its lists of neighbours does.
SHARE_FILLINGS = 4
#: The branches of a phylogeny that are summed at a time. Their panel stays in the second-level cache.
BRANCH_RUN = 256
#: The most rows of X in one call; and the rows of X, or of Y, that repay a task's packing of the other side.
ROWS_PER_CALL, ROW_BAND, COLUMN_BAND = 2048, 384, 256
#: Seconds of work before a progress bar appears.
PROGRESS_SECONDS = 1.0

# Tiles

#: Columns summed before the total is put aside, by the bytes in a value. It bounds float32's rounding at any width.
BLOCK_COLUMNS = {4: 128, 8: 256}
#: Terms that share one division. The product of four denominators is still far inside float64's range.
SHARED_DIVISIONS = 4
#: Bits are counted by tables of nibbles from so many rows of X, which repay the packing, and so many words in all
#: pairs, which repay compiling a wider tile.
NIBBLE_ROWS, NIBBLE_TERMS = 32, 2e7
#: A thin tile costs a compile of its own, which takes so many values to repay. The smallest tile compiles fastest, and
#: serves jobs of up to so many terms.
THIN_TILE_VALUES, SMALLEST_TILE_TERMS = 200_000, 30_000
#: From this size a row costs so much to pack that a task keeps to few rows of Y.
DEEP_ROW_BYTES = 2048
#: Expanding (x - y)^2 or abs(x - y) saves one instruction a term, which repays its trial from this size. A measure's
#: own expansion saves more.
EXPANSION_COLUMNS, EXPANSION_ROWS, EXPANSION_TERMS, OWN_EXPANSION_TERMS = 12, 256, 6e7, 1e7
#: The most rows on which an expansion is tried, and the largest share of their pairs that it may leave to be redone.
EXPANSION_TRIAL_ROWS, REDONE_SHARE = 64, 0.04
#: A call is small, and its set-up is cached, up to so many terms and nanoseconds.
SMALL_CALL_TERMS, SMALL_CALL_NS = 1e8, 4e6
#: From so many values against a row or two, checking them first would double the time.
UNSCANNED_VALUES = 1e6
#: Sums by cluster that a task holds, within the second-level cache; and that a sweep of one triangle holds in all.
SUMS_PER_TASK, TRIANGLE_SUMS = 1 << 15, 1 << 23
#: A triangle takes more Python. It is repaid from this cost of a pair, for each thread and each byte of a distance.
TRIANGLE_NS = 0.07

# Kinds of rows

#: Past this share of stored cells, dense blocks are faster than the sparse tile. Below the second, where there is no
#: sparse tile, merging each pair's entries is faster than dense blocks.
SPARSE_DENSITY, MERGED_DENSITY = 0.15, 5e-4
#: Sparse flags are packed as bits up to so many cells for each entry: bits then take little more memory.
PACKED_CELLS_PER_ENTRY = 512
#: From so many rows on each side, and so many columns, whole numbers repay being packed as planes of bits.
PLANE_ROWS, PLANE_COLUMNS = 200, 64
#: Values that are packed into planes at a time: enough for NumPy's calls to cost little, and few enough for the cache.
PLANE_BLOCK_CELLS = 1 << 18
#: Gathering one column of a row's planes costs as much as comparing it in so many pairs.
PLANE_GATHER_PAIRS = 400
#: Past this many columns, counting a pair's swaps in a tree beats counting its signs as bits.
SIGN_COLUMNS = 6000
#: Up to this share of rows with gaps, on both sides together, ranking just their pairs again is the faster way.
RERANKED_SHARE = 0.1
#: The least rows of X and of Y in a block of a measure's own tile: X repays packing a panel, and Y has enough rows to
#: sort into panels of about one length.
OWN_TILE_SHAPE = 16, 256
#: With fewer tasks than this for each thread, the threads share each block of such a tile instead.
OWN_TILE_TASKS = 3
#: The vectors of pairs and the rows of a pass in time warping, which fill 16 registers. A few pairs of over so many
#: cells repay compiling a pass that is one vector wide.
WARPING_TILE, NARROW_WARPING_TILE, NARROW_WARPING_CELLS = (2, 3), (1, 6), 2e7
#: From this length, two series are first tested for being equal, which takes little time beside warping them.
COMPARED_STEPS = 2048
#: About the nanoseconds that a cell of time warping takes.
WARPING_CELL_NS = 0.1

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
MERGED_SHARE, SEARCHED_CLUSTERS = 0.1, 200
#: A distance costs the product of two clusters' parts, so no cluster gets more before the cells are rewritten.
MAX_PENDING_PARTS = 16
#: Terms that a merging kernel may take before it lets Ctrl-C through.
MERGE_TERMS_PER_CALL = 10_000_000
#: Rows of a condensed matrix in a task; and those that gather from a column at once, within the first-level cache.
SLOTS_PER_TASK, GATHERED_ROWS = 256, 32
#: A tree holds a matrix of up to so many bytes, since that is small; and of up to the second number where a pair takes
#: over so many nanoseconds, since without one each pair is measured about three times.
SMALL_MATRIX_BYTES, DEAR_MATRIX_BYTES, SWEPT_PAIR_NS = 256 << 20, 2_000_000_000, 8
#: Otherwise it sweeps until the clusters are two thirds of the rows, and at most these, whose matrix takes 1 GB.
SWEPT_MATRIX_ROWS = 16_000
#: The candidates that such a sweep lists for each cluster. Longer lists prove more merges, and these are still sorted.
SWEPT_CANDIDATES = 48
#: A sweep that merges under this share of the clusters that a matrix may hold gives way to the other kind of round.
SWEPT_MERGES_SHARE = 0.3
#: The rows of X and of Y in a block of distances that is folded into costs. It repays the Python that goes with it.
FOLDED_BLOCK = 1024, 1024
#: Between two sweeps, costs are measured singly: up to so many from the head of a list, in runs of so many pairs.
ASKED_COSTS, MEASURED_PAIRS = 3, 1 << 18
#: A listed pair takes as long as so many of a sweep's: under a formula, and in a measure's own tile, made for blocks.
LISTED_PAIR_COST, OWN_LISTED_PAIR_COST = 24, 300
#: A step of asking takes as long as so many pairs of a sweep, and a merge is always worth the second number. A round
#: ends once it is so many steps behind the pace of a sweep, where each earlier step counts for this share of the next.
STEP_PAIRS, LEAST_MERGE_PAIRS, STEP_DEBT, STEP_MEMORY = 200_000, 4000, 3, 0.7
#: Clusters that ask or merge in one call, and merges that are replayed in one, before Ctrl-C is let through.
OWNERS_PER_CALL, REPLAYED_MERGES = 8192, 1024
#: Neighbours that a spanning tree lists for each row.
SPANNING_NEIGHBOURS = 12
#: Prim's algorithm costs a search for each component, so it takes over only from this few, of at least this mean size.
PRIM_COMPONENTS, PRIM_COMPONENT_ROWS = 256, 64
#: The most components whose facing rows are picked out; and the pairs that cost as much as one search of a box tree.
FACING_COMPONENTS, PAIRS_PER_BOX_SEARCH = 64, 2_000
#: About how many more times Boruvka's algorithm will search the rows that it is about to search.
BORUVKA_SWEEPS = 2
#: The rows that are searched exactly to join the pieces of an inexact graph: in all, and from one piece.
PROBED_ROWS, PROBED_ROWS_PER_PIECE = 1024, 32
#: Packets of points beat the measure's own searches from so many rows, up to so many coordinates, and from
#: PACKET_GROWTH ** coordinates rows.
PACKET_ROWS, PACKET_COLUMNS, PACKET_GROWTH = 2000, 8, 4
#: The packets in one call; and about the nanoseconds for each point, which double with each coordinate.
PACKETS_PER_CALL, PACKET_NS = 256, 10

# Partitions

#: The pairs within Butina's cutoff that are held at once, and the rows that are searched to foresee their number.
BUTINA_PAIRS, BUTINA_PROBES = 3_000_000, 64
#: The neighbours that DBSCAN and HDBSCAN list at once, which take about 130 MB.
LISTED_NEIGHBOURS = 1 << 23
#: Distances that the swaps of k-medoids may read before they let Ctrl-C through.
SWAP_DISTANCES_PER_CALL = 100_000_000
#: Rows and candidates in a tile of k-medoids' pass; and the nanoseconds to map, fill and read a cell of its matrix.
SWAP_TILE_ROWS, SWAP_TILE_CANDIDATES, MATRIX_CELL_NS = 1024, 384, 5
#: The farthest rows that k-center sets against each other at once, between two sweeps.
FARTHEST_ROWS = 256
#: The rows that are searched first for the one that is farthest from its nearest.
ISOLATED_ROWS = 64
#: Partitions share one silhouette sweep while they cut the rows into cells of at least this mean size.
SILHOUETTE_CELL_ROWS = 32
#: For this few rows, the matrix takes less time than compiling a kernel that sums.
SILHOUETTE_MATRIX_ROWS = 128
#: The least values in a block of k-means' points; and the terms between two chances for Ctrl-C.
KMEANS_BLOCK_VALUES, KMEANS_TERMS_PER_CALL = 1 << 17, 1 << 30
#: Past so many blocks, each grows up to eightfold, so that Python has little to do in a step.
KMEANS_BLOCKS = 64
#: Points whose bounds are tested before the doubtful ones among them are measured.
KMEANS_CHUNK = 512
#: Points measured together: eight running sums hide a multiply-add's latency, and eight addresses fit the registers.
KMEANS_TILE_ROWS = 8
#: Floors under the distances to each centre pay from so many columns, centres, and columns times centres.
KMEANS_FLOORED_COLUMNS, KMEANS_FLOORED_CENTRES, KMEANS_FLOORED_VALUES = 96, 24, 6000
#: They repay their kernel from so many terms in a step, and outlast the step up to so many centres for each column.
KMEANS_FLOORED_TERMS, KMEANS_LASTING_FLOORS = 3e8, 2
#: New rows go through k-means' kernels from so many values in the means, and get floors from so many means; in blocks
#: of so many values, which stay in cache from their rounding to their distances.
ASSIGNED_MEANS_VALUES, ASSIGNED_FLOORED_MEANS, ASSIGNED_BLOCK_VALUES = 1000, 160, 1 << 20
#: Points whose floors are tested together. Their bytes stay in cache while the panels of centres pass.
KMEANS_FLOORED_CHUNK = 64
#: A point's floors are renewed if they leave more centres to measure than this, and one in so many of all.
KMEANS_MEASURED_CENTRES, KMEANS_SCREENED_PER_MEASURED = 4, 10

# Neighbours

#: Past this k, shifting a sorted list takes longer than filling a pool and sorting it.
SORTED_LIST_LENGTH = 48
#: Leaves of a box tree that one call may measure, and pairs that one may sort, before it lets Ctrl-C through.
BOX_LEAVES_PER_CALL, SORTED_PAIRS_PER_CALL = 50_000, 4_000_000
#: The pairs that are ranked by distance at once. They stay in cache, and 16 bits number their rows.
RANKED_PAIRS = 1 << 13
#: From so many pairs, some probes against some rows foresee whether those within a radius fit in memory.
FORESEEN_PAIRS, WITHIN_PROBES, WITHIN_PROBED_ROWS = 1e8, 32, 20_000
#: From so many pairs, a search of sorted rows first takes distances to beat from a sample.
SEEDED_SEARCH_PAIRS = 100_000
#: Queries that repay building a box tree or the int8 screen.
INDEXED_QUERIES = 512
#: A box tree surely pays on narrow rows from BOX_ROWS * BOX_GROWTH ** columns rows: each column leaves fewer boxes out.
NARROW_COLUMNS, BOX_ROWS, BOX_GROWTH = 11, 250, 1.7
#: Other rows, up to this width, are probed with so many queries, if the sweep would take so long.
BOX_COLUMNS, BOX_PROBES, BOX_PROBE_NS = 256, 8, 5e6
#: A pair costs a tree about ten times what it costs a sweep, so the probes must find under this share of rows near.
BOX_CROWDING = 0.03
#: The int8 screen pays from rows of so many bytes, and from so many rows for each neighbour that is kept.
SCREEN_ROW_BYTES, SCREEN_ROWS_PER_NEIGHBOUR = 192, 300
#: Narrower rows than this save so little in each pair that the sweep must be this long to repay compiling the screen.
SCREEN_WIDE_ROW_BYTES, SCREEN_TRIAL_NS = 1024, 1e9
#: The queries that try the screen out, and how many times longer the list is of a query that it leaves unsettled.
SCREEN_TRIAL_QUERIES, SCREEN_LONGER_LISTS = 64, 4
#: A list starts from the bound of this rank in a sample, which is too low for 2% of queries; and the largest sample.
SCREEN_SAMPLE_RANK, SCREEN_SAMPLE_ROWS = 4, 4000
#: A word of bytes against a float, and a listed pair against one in a tile; and the nanoseconds to put a row in a list.
SCREEN_WORD_COST, SCREEN_PAIRED_COST, SCREEN_OFFER_NS = 0.95, 20, 90
#: The least share of the sweep's time that the screen takes; and the pairs from which the ways to search are weighed.
SCREENED_SHARE, ESTIMATED_PAIRS = 0.3, 10_000
#: Pruning is tried where the sweep would outlast compiling its kernels, and used if it is foreseen to take under this
#: share of the time. The trial sets so many queries against so many rows for each in the square root of their number.
PRUNING_TRIAL_NS, PRUNED_SHARE, PRUNING_PROBES, PRUNING_SAMPLE = 2.5e8, 0.8, 32, 16
#: The pivots' own matrix stays small; and a ball is cut only into leaves that still repay a call.
MOST_PIVOTS, LEAF_ROWS = 2000, 512
#: The queries that are bounded at once, and their bounds, which stay in the last cache; and the bands for each thread.
PRUNED_BAND_ROWS, PRUNED_BOUNDS, PRUNED_BANDS_PER_THREAD = 8192, 1 << 21, 3
#: Past two threads, a band against a leaf is at least so much work before pruning, which may leave a twentieth of it.
UNPRUNED_CALL_NS = 5e6
#: The nanoseconds of a call on picked queries, and of picking each: for a formula's tile, and for others.
PICKED_FORMULA_NS, PICKED_OTHER_NS = (60_000, 30), (400_000, 150)
#: What else pruning costs: pairs for each picked query; and nanoseconds for a bound, and for a pair measured alone.
PICKED_PAIRS, BOUND_NS, ORIENTED_PAIR_NS = 30, 3, 40
#: The nanoseconds that it takes to hand a distance to a sink through a buffer.
BUFFERED_PAIR_NS = 2
#: Searches leave out surplus copies of a row if a sample shows that a row has so many equals on average, from so many
#: rows on. Fewer cost less than finding them.
SEARCHED_EQUALS, EQUALS_SAMPLED_ROWS = 8, 2000
#: The nanoseconds that a tree of boxes takes for a query, in each column and for each neighbour.
BOX_QUERY_NS = 250, 60
#: Seconds from which an exact search is announced; and the nanoseconds of it that are timed to foresee them.
FORECAST_SECONDS, FORECAST_TRIAL_NS = 90, 1e8

# Neighbours at a stated recall. Times are estimates in nanoseconds.

#: Leaders for each root of the number of rows. Finding each row's nearest then costs about as much as their cells do.
LEADERS_PER_ROOT = 3.0
#: The steps of k-means that move leaders, and the rows for each leader in a step. They halve the misses on embeddings.
LEADER_STEPS, ROWS_PER_LEADER = 3, 24
#: The fewest and the most rows in a band of a cell: whole tiles and panels, within the second-level cache.
CELL_BAND_ROWS = 48, 480
#: The rows that list a centre and share one group, for each place in a list. More would meet each other to little use.
LISTERS_PER_NEIGHBOUR = 1.5
#: The share of the misses that neighbours of neighbours leave on hard rows; and past which they are not tried again.
DESCENT_MISSES, STALLED_MISSES = 0.5, 0.88
#: Bringing a row into a group takes so long, and as long again as so many of its pairs.
MEMBER_NS, MEMBER_PAIRS = 50, 30
#: An offer to a list; what a pair takes in a small group beyond its distance; and the Python round one cell's search.
OFFER_NS, DESCENT_PAIR_NS, CELL_CALL_NS = 20, 6, 300_000
#: An exact search is made if it takes no longer than compiling the other would, or than so many times its estimate.
EXACT_SEARCH_NS, EXACT_SEARCH_FACTOR = 3e8, 1.2

# Analysis

#: Up to this many rows, finding every eigenvalue is quicker than iterating for a few.
PCOA_DENSE_ROWS = 300
#: Distances in one strip of the matrix, and the most bytes of strips that are kept rather than computed at each pass.
PCOA_STRIP_DISTANCES, PCOA_KEPT_BYTES = 1 << 21, 2 << 30
#: From so many pairs times permutations, sums in float32 repay their kernel and their repairs: within groups, and for
#: Mantel's test. The rounding grows with the number of groups, and past so many most sums would need repair.
SCREENED_GROUP_TERMS, SCREENED_MANTEL_TERMS, SCREENED_GROUPS = 1e8, 3e7, 1024
#: With so many rows for each column, PERMANOVA is quicker on the points than on the pairs.
PERMANOVA_ROWS_PER_COLUMN = 8
#: Row numbers in one batch of permutations, which is 128 MB. Each batch is one pass over the distances.
PERMUTED_ROWS_HELD = 1 << 25
#: Terms that are held at once to work out the columns' shares.
SHARE_TERMS_HELD = 100_000

# Tables and files

#: Cells worked on at once: as float64 they stay in the second-level cache over several passes.
NUMPY_BLOCK_CELLS = 1 << 15
#: Cells that a kernel takes at once. With fewer, Python's part would be most of the time.
KERNEL_BLOCK_CELLS = 1 << 19
#: A file up to this size is read cell by cell. Of a larger one only the first rows are, and pandas parses the rest.
SMALL_FILE_BYTES = 1 << 17
#: Past this many columns, a file's plain numbers are converted all at once, and not a column at a time.
WIDE_FILE_COLUMNS = 200
#: Below this many rows, typing a file's columns on threads costs more than it saves.
THREADED_FILE_ROWS = 100_000
#: Cells of a result that are written at once: enough to hide the cost of slicing a frame, and about 20 MB of text.
WRITTEN_CELLS = 1 << 20
#: Cells of a .cdt file that are turned to text at once.
CDT_CELLS = 1 << 18
#: The most bytes of a file that are mapped at once. Pages that stayed mapped would count as this process's memory.
MAPPED_BYTES = 32 << 20
#: The longest side of a block: 32 MB in float64. It is Zarr's chunk too.
STORE_BLOCK_ROWS = 2048
#: Blocks that are being written while the next is worked out.
STORE_WRITERS = 2

# Strings

#: Letters of X that a panel of strings is swept over at once: enough to repay its masks, with its trail in cache.
STRING_RUN_LETTERS = 4096
#: Steps, each a letter against a panel, in one kernel call; and about how many it takes to lay a panel out.
STRING_CALL_STEPS, STRING_PANEL_STEPS = 1_000_000, 500
#: From this mean length on, it pays to look for strings of Y that a run of X is not wanted against.
STRING_SKIPPING_LENGTH = 64
#: Letters of listed pairs that are measured as one block, of which only the diagonal is wanted.
STRING_PAIRS_LETTERS = 2048
#: Up to so many strings of X do not repay laying out panels of Y; and so many of Y repay a panel of X made in NumPy.
FEW_STRINGS, PASSING_STRINGS = 16, 1024
#: The distances that are sorted at once to rank them all. They stay in cache, and take a few milliseconds.
RANKED_BUCKET = 1 << 17

# Dask

#: Work on a subset of up to so many rows and bytes takes less time in this process than a round trip to a worker.
LOCAL_ROWS, LOCAL_BYTES = 6_000, 64 << 20
#: The side of a block of distances that travels, and the most bytes of sums that do.
SENT_BLOCK_ROWS, SENT_SUMS_BYTES = 2048, 32 << 20
#: A collection of at most so many bytes is fetched, and fitted as local data is.
FETCHED_BYTES = 32 << 20
#: The bytes of whole columns that one task sorts.
SORTED_COLUMN_BYTES = 64 << 20
#: Rows in a block: enough to outlast a task's overhead, and few enough that a pair of blocks takes about a second.
REMOTE_FEWEST_ROWS, REMOTE_USUAL_ROWS = 1024, 32_768
#: Past this many blocks they grow instead, up to so many bytes. Results travel once for each block.
REMOTE_BLOCKS, REMOTE_BLOCK_BYTES = 128, 128 << 20

#: The scalings `auto`, `log` and `tame` take percentiles from about this many cells, in so few to so many rows. That
#: bounds their cost, and leaves at least ten values past each percentile that they use.
PERCENTILE_CELLS, PERCENTILE_ROWS = 1 << 20, (500, 20_000)
#: The most bytes of coordinates that a measure may make of its categories, where they have far more levels than the
#: table has columns. Past this, methods work from the distances.
EXPANDED_POINT_BYTES = 320 << 20
