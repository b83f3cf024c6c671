"""Every kernel of the package, through its own driver, gives the same as plain Python and as machine code."""

import importlib
import pkgutil
from functools import partial

import numpy as np
import pytest
from both_ways import both_ways
from scipy.spatial.distance import pdist
from shapes import table

import distal
from distal import tuning
from distal.analysis.permutation.pair_ranks import rank_in_place
from distal.cluster.hierarchy.lance_williams import RULES
from distal.cluster.hierarchy.linkage import quiet_linkage
from distal.cluster.hierarchy.ward_rotations import mended
from distal.cluster.kmeans.kmeans import weighted_kmeans
from distal.cluster.kmeans.moving_centres import MovingCentres
from distal.cluster.kmeans.point_blocks import Frame, PointBlock
from distal.cluster.kmedoids.betting import evidence_against
from distal.compiler.kernel import Kernel
from distal.engine.options import Options
from distal.engine.search.approximate.descent import descend
from distal.engine.search.approximate.group_sweep import GroupSweep
from distal.engine.search.approximate.leader_cells import Cells, search_cells
from distal.engine.search.ball_cover import BallCover, Pivots
from distal.engine.search.byte_rows import in_bytes
from distal.engine.search.nearest import Shortlists
from distal.engine.search.pair_sort import rename_pairs, sorted_pairs
from distal.pairwise.neighbour_lists import vacant_lists

ONE = {"threads": 1}
JOBS = {}


def job(*kernels, **cases):
    """Declare a job, the kernels that it must reach, and a value of one argument for each of its cases."""

    def register(run):
        for name, values in cases.items() or [(None, [None])]:
            for value in values:
                JOBS[f"{run.__name__}-{value}"] = partial(run, **{name: value}) if name else run, set(kernels)

    return register


def in_rounds(patch):
    for name in ("SQUARE_ROWS", "SQUARE_SINGLE_ROWS", "SQUARE_CENTROID_ROWS", "SEARCHED_CLUSTERS"):
        patch.setattr(tuning, name, 8)
    patch.setattr(tuning, "MERGE_TERMS_PER_CALL", 5000)
    patch.setattr(tuning, "SLOTS_PER_TASK", 40)


@job("fill_square", "merge_square", "label_merges", method=RULES)
def small_tree(patch, method):
    for shape, n, dtype in (("lattice", 37, "f8"), ("normal", 9, "f4"), ("normal", 2, "f8")):
        distal.linkage(table(shape, n).astype(dtype), method, **ONE)


@job("follow_chains", "fold_columns", "gather_rows", method=["complete", "average", "weighted", "ward"])
def tree_from_cells(patch, method):
    in_rounds(patch)
    for shape, dtype in (("normal", "f4"), ("lattice", "f8"), ("chain", "f8"), ("star", "f8")):
        distal.linkage(pdist(table(shape, 70)).astype(dtype), method, **ONE)


@job(
    *("fold_block", "merge_proven", "ask_costs", "list_pairs", "take_costs", "replay_merges"),
    method=["complete", "ward"],
)
def tree_from_sweeps(patch, method):
    small = {"SQUARE_ROWS": 12, "SMALL_MATRIX_BYTES": 0, "SWEPT_MATRIX_ROWS": 12, "SWEPT_CANDIDATES": 4}
    for name, value in (small | {"FOLDED_BLOCK": (5, 20), "SWEPT_MERGES_SHARE": 9}).items():
        patch.setattr(tuning, name, value)
    quiet_linkage(distal.fit(table("normal", 36), "cityblock", **ONE).source, method)


@job("follow_chains", shape=["specks", "duplicates", "chain"])
def ward_from_centres(patch, shape):
    in_rounds(patch)
    distal.linkage(table(shape, 70, 5), "ward", **ONE)


@job("merge_closest", method=["centroid", "median"])
def tree_with_inversions(patch, method):
    in_rounds(patch)
    for rows in (table("lattice", 40, 2), table("normal", 40, 2)):
        distal.linkage(rows, method, **ONE)
        distal.linkage(pdist(rows), method, **ONE)


@job("offer_leads", "offer_listed", "join_components", shape=["specks", "lattice", "duplicates"])
def spanning_tree(patch, shape):
    in_rounds(patch)
    for n in (11, 160):
        distal.linkage(table(shape, n), "single", **ONE)


@job(
    "halve_runs",
    "fit_boxes",
    "find_owners",
    "search_leaves",
    "link_listed",
    "link_pairs",
    "weigh_clusters",
    "name_clusters",
)
def dense_regions(patch):
    for name, value in {"PACKET_ROWS": 2, "PACKET_GROWTH": 1, "PACKETS_PER_CALL": 2}.items():
        patch.setattr(tuning, name, value)
    space = distal.fit(table("blobs", 70, 1), "euclidean", **ONE)
    space.cluster("hdbscan"), space.cluster("dbscan", cutoff=1, min_samples=2)


@job("order_leaves", "add_cophenetic_sums")
def reading_a_tree(patch):
    distal.fit(table("normal", 30), "euclidean", **ONE).tree("centroid").cophenetic_correlation()


@job("claim", "scatter", "read_block")
def butina(patch):
    distal.precomputed(pdist(table("blobs", 60)), **ONE).cluster("butina", cutoff=1.5)


@job("rank_medoids", "price_swaps", "swap_medoids", "stake_on_swaps", dtype=["f4", "f8"])
def kmedoids(patch, dtype):
    offered = table("normal", 6, 11).astype(dtype) ** 2
    evidence_against((np.arange(6) % 2, np.full(6, 0.5), np.full(6, 4.0)), offered, 2)
    distal.fit(table("blobs", 45).astype(dtype), "manhattan", **ONE).cluster("kmedoids", k=3, restarts=2)


@job("round_points", "assign_points", "square_distances", case=[("blobs", 3, "f8"), ("lattice", 18, "f4")])
def kmeans(patch, case):
    shape, k, dtype = case
    distal.fit(table(shape, 43).astype(dtype), "euclidean", **ONE).cluster("kmeans", k=k, restarts=1)
    weighted_kmeans(distal.fit(table(shape, 20), "euclidean", **ONE).source, [2], 0, 1, np.arange(20.0))


@job("assign_wide_points", case=[("normal", 11, "f4"), ("lattice", 3, "f8")])
def kmeans_with_floors(patch, case):
    shape, columns, dtype = case
    rows = table(shape, 6, columns).astype(dtype)
    block, centres = PointBlock(rows, Frame(rows[0], 2.0), floored=True), MovingCentres(2 * (rows[[1, 2, 2]] - rows[0]))
    if block._rounded is None:  # The processor has no products of bytes, and takes their portable form.
        block._rounded = in_bytes(rows, rows[0].astype(float), Options(threads=1), False)
    block.forget(3)
    block.assign(centres), centres.move(centres.values * 0.9), block.assign(centres), block.closest(centres)


@job("find_ties", "pack_signs", "count_swaps", columns=[2, 9, 40])
def rank_correlations(patch, columns):
    rows = table("lattice", 6, columns)
    for values in (table("normal", 5, columns), rows, np.where(table("normal", 6, columns) > 1, np.nan, rows)):
        for weights in (None, np.arange(1.0, columns + 1)):
            distal.fit(values, "kendall", weights=weights, undefined=1, **ONE).condensed()


@job("warp", window=[None, 0, 2])
def time_warping(patch, window):
    patch.setattr(tuning, "CALL_NS", 300)
    patch.setattr(tuning, "NARROW_WARPING_CELLS", 50)
    rng = np.random.default_rng(0)
    distal.pdist([rng.normal(size=n) for n in (3, 1, 4, 12, 2, 5, 3, 3, 2, 4)], "dtw", window=window, **ONE)
    distal.pdist([1e200 * rng.normal(size=(n, 2)) for n in (7, 9)], "dtw", window=window, **ONE)


@job("sum_up_tree", "add_shared_amounts", "merge_branch_lists", "share_branches", name=["unifrac", "weighted_unifrac"])
def along_a_phylogeny(patch, name):
    counts = np.random.default_rng(0).poisson(0.05, (6, 300)).astype(float)
    counts[4], counts[5] = counts[0], 0
    ladder = "(" * 299 + "0:1" + "".join(f",{tip}:0.{tip}):0.3" for tip in range(1, 300)) + ";"
    source = distal.fit(counts, name, tree=ladder, **ONE).source
    source.condensed()
    source.terms(np.array([0, 1]), np.array([2, 5]))


@job("bound_leaves", metric=["euclidean", "canberra", "jaccard"])
def pruned_search(patch, metric):
    values = table("blobs", 60, 9).astype(np.float32)
    rows = distal.fit(values > 0 if metric == "jaccard" else abs(values), metric, **ONE).source
    cover, groups = BallCover(rows, Pivots(rows, 4), 9), np.arange(60) // 20
    cover.bounds(cover.with_groups(groups), cover.rows, np.arange(11), cover.homes, groups)


@job("round_to_bytes", narrow=[False, True])
def rows_as_bytes(patch, narrow):
    in_bytes(table("normal", 3, 150).astype(np.float32), np.full(150, 0.1), Options(threads=1), narrow)


@job("rank_runs", "rename_pairs", "count_runs", "deal_to_runs", "radix_sort_runs")
def pairs_from_an_index(patch):
    firsts, seconds = np.int64([2] * 11 + [0] + [3] * 100), np.random.default_rng(0).permutation(112)
    pairs, names = np.empty((112, 2), np.int32), np.arange(112, dtype=np.int32)
    for own in (True, False):
        rename_pairs(pairs, firsts, seconds, names, names, own)
    sorted_pairs([(pairs, np.arange(112, dtype=np.float32))], 4, 112, Options(threads=1))


@job("deal_by_value")
def ranks_by_buckets(patch):
    patch.setattr(tuning, "RANKED_BUCKET", 8)
    rank_in_place(np.random.default_rng(0).integers(20, size=50) / 3, Options(threads=1))


@job("count_edits_of_few")
def few_strings(patch):
    patch.setattr(tuning, "PASSING_STRINGS", 1)
    distal.cdist(["abc", "", "ba" * 32], ["cab", "", "z", "ab" * 9], "levenshtein", normalize=True, **ONE)


@job("offer_lists", "trim_pools")
def shortlists(patch):
    rng, source = np.random.default_rng(0), distal.fit([[0], [1]], "euclidean", **ONE).source
    for k, width in ((1, 5), (7, 60), (50, 30), (50, 300)):
        lists = Shortlists(source, 2, k)
        lists.take_in(0, (rng.permutation(2 * width).reshape(2, -1) - 1, rng.integers(0, 40, (2, width))), 0)
        lists.sorted()


@job("merge_found", "copy_links", "turn_links", "gather_neighbourhoods", dtype=["f4", "f8"])
def neighbours_of_neighbours(patch, dtype):
    rows = distal.fit(table("lattice", 30, 4).astype(dtype), "euclidean", **ONE).source
    lists, cells = vacant_lists(30, 16, rows.dtype), Cells.of(np.int16([[0, 1 + row % 3] for row in range(26)]), 4)
    search_cells(rows, cells, 20, lists)
    patch.setattr(tuning, "LISTERS_PER_NEIGHBOUR", 0.2)
    for _ in range(2):
        descend(GroupSweep.of(rows), lists, np.arange(30, dtype=np.int32))


@job("sum_up_nodes", "recost_nodes", "rotate_nodes")
def mending_a_ward_tree(patch):
    ladder = np.column_stack([np.arange(11), np.arange(1, 12)]), np.ones(11)
    mended(ladder, table("normal", 12), np.arange(1.0, 13), Options(**ONE))


@job("number_letters", "count_edits", "match_letters", "restore_order", longest=[8, 16, 32, 64, 140])
def string_distances(patch, longest):
    patch.setattr(tuning, "STRING_CALL_STEPS", 1)
    rng = np.random.default_rng(longest)
    texts = ["".join(rng.choice(list("abc"), n)) for n in (longest, longest - 1, 5, 1, 0)]
    for options in ({"metric": "levenshtein", "normalize": longest > 32}, {"metric": "jaro_winkler"}):
        distal.cdist([texts[1][::-1], "", "ab", "b" * 150][: 3 + (longest == 8)], [*texts, "z"], **options, **ONE)


@job("shuffle_strata", "weigh_pairs", "deal_values", "project_points", "average_ranks", "sum_pair_by_pair")
def permutation_tests(patch):
    patch.setattr(tuning, "SCREENED_GROUP_TERMS", 0)
    space, groups = distal.fit(table("normal", 6), "manhattan", **ONE), list("aabbab")
    space.permanova([np.arange(6.0), groups], permutations=1, strata=list("xyxyxy"))
    space.anosim(groups, permutations=1), space.dispersion(groups, permutations=1), space.mantel(space, permutations=1)


@job("fill_panels", "lay_orders", "sum_by_panels")
def mantel_by_panels(patch):
    patch.setattr(tuning, "SCREENED_MANTEL_TERMS", 0)
    space = distal.fit(table("normal", 7), "manhattan", **ONE)
    space.mantel(space, permutations=15)


@job("average_terms")
def gower_with_text(patch):
    rows = {"name": ["Ann", "Anna", None, "Bo", ""], "age": [30, np.nan, 4, 5, 6], "rare": [0, 0, 1, 1, 0]}
    space = distal.fit(rows, types={"name": "text", "rare": "asymmetric"}, **ONE)
    space.condensed(), space.explain()


@job("extend_paths", "trace_ends")
def best_leaf_order(patch):
    distal.linkage(table("normal", 11), "average", optimal_ordering=True, **ONE)


@job("sum_distances", "join_neighbours")
def joined_neighbours(patch):
    distal.fit(table("lattice", 19), "manhattan", **ONE).nj()


@job("sum_clades", "chords_from_products", "link_each", "reorder_cells")
def supported_trees(patch):
    patch.setattr("distal.cluster.hierarchy.support._TENTHS", [10])
    space = distal.fit(table("normal", 4, 9), "pearson", **ONE)
    space.tree("average").support(2), space.nj().support(1)


@job("lower_stress")
def nonmetric_map(patch):
    patch.setattr("distal.analysis.nmds.search._ROUGH", (0.1, 3))
    patch.setattr("distal.analysis.nmds.search._FINE", (1e-9, 9))
    distal.fit(np.random.default_rng(0).integers(0, 2, (13, 3)), "manhattan", **ONE).nmds(restarts=1)


@pytest.mark.parametrize("name", JOBS)
def test_plain_python_and_machine_code_agree(name, monkeypatch):
    (run, kernels), called = JOBS[name], set()

    def bind(kernel, *arguments):
        called.add(kernel.__name__)
        return partial(both_ways, kernel, *arguments)

    monkeypatch.setattr(Kernel, "bind", bind)
    run(monkeypatch)
    assert kernels <= called


def test_every_kernel_has_a_job():
    names = (found.name for found in pkgutil.walk_packages(distal.__path__, "distal.") if "__main__" not in found.name)
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    kernels = {value.__name__ for value in values if isinstance(value, Kernel)}
    assert kernels == set().union(*(kernels for _, kernels in JOBS.values()))
