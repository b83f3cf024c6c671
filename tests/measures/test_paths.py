"""The dense, weighted, gap, sparse and bit paths all give what the naive loop gives."""

import numpy as np
import pytest
from catalogue_cases import Case, each_measure, each_type, is_binary, uneven_weights, with_gaps
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform

import distal
from distal.engine import matrices
from distal.pairwise.epilogue import Pairs

# Its columns are mixed with each other, so that one column's weight or absence has no meaning.
MIXES_COLUMNS = ("mahalanobis",)
LEARNS = ("seuclidean", "mahalanobis", "gower")


def can_be_sparse(case):
    return case.domain != "POSITIVE" and case.name != "mahalanobis"


@each_type
@each_measure()
def test_dense_rows(case, dtype):
    case.assert_matches_oracle(case.rows(13, 7, dtype))


@each_type
@each_measure(but=MIXES_COLUMNS)
def test_weights(case, dtype):
    case.assert_matches_oracle(case.rows(11, 7, dtype), w=uneven_weights(7))


@each_type
@each_measure(but=MIXES_COLUMNS)
def test_gaps(case, dtype):
    case.assert_matches_oracle(with_gaps(case.rows(13, 9, dtype), 0.3))


@each_type
@each_measure(but=MIXES_COLUMNS)
def test_gaps_with_weights(case, dtype):
    case.assert_matches_oracle(with_gaps(case.rows(11, 9, dtype), 0.3), w=uneven_weights(9))


@each_measure(but=(*MIXES_COLUMNS, "seuclidean"))
def test_every_small_pattern_of_zeros_ties_and_gaps(case):
    """These hold the corners: empty and constant rows, 0/0 terms, x = -y, and pairs with one shared column or none."""
    values = {"BINARY": [0, 1], "POSITIVE": [1, 2], "NON_NEGATIVE": [0, 1, 2], "ANY": [-1, 0, 1]}[case.domain]
    rows = np.array(np.meshgrid(*[[*values, np.nan]] * 3)).reshape(3, -1).T[:-1]
    case.assert_accurate(case.pdist(rows, missing="pairwise", min_overlap=1), case.expected(rows))
    complete = rows[~np.isnan(rows).any(axis=1)]
    case.assert_accurate(case.pdist(complete, min_overlap=1), case.expected(complete))


@each_measure(but=MIXES_COLUMNS, where=lambda case: case.measure.family in ("correlation", "binary"))
def test_tied_patterns_stay_undefined_under_weights_that_round(case):
    """A row that is constant on the shared columns must not be left with a spread of rounding errors."""
    rng = np.random.default_rng(0)
    for seed in range(6):
        rows = with_gaps(rng.integers(2, size=(9, 5)).astype(float), 0.3, seed)
        case.assert_matches_oracle(rows, w=rng.uniform(1, 9, 5))


@each_measure(but=MIXES_COLUMNS)
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_a_whole_weight_equals_that_many_copies_of_the_column(case, gaps):
    rows, copies = with_gaps(case.rows(12, 8), gaps), np.array([2, 1, 3, 0, 1, 2, 1, 1])
    options = {"missing": "pairwise", "min_overlap": 1}
    case.assert_accurate(case.pdist(rows, w=copies, **options), case.pdist(rows.repeat(copies, axis=1), **options))


@each_measure()
def test_weight_zero_removes_a_column_whatever_it_holds(case):
    rows = case.rows(12, 6)
    junk = np.resize([np.nan, np.inf, -1e308, 7], (12, 1))
    case.assert_accurate(case.pdist(np.hstack([junk, rows]), w=[0, 1, 1, 1, 1, 1, 1]), case.expected(rows))


@each_type
@each_measure(where=can_be_sparse)
@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_rows(case, dtype, weighted):
    rows = case.rows(12, 24, dtype) * (np.random.default_rng(2).random((12, 24)) < 0.4)
    rows[-1], rows[3], rows[4] = rows[0], 0, 0
    rows[5] = case.into_domain(np.linspace(1, 2, 24, dtype=dtype))
    options = {"w": uneven_weights(24)} if weighted else {}
    result = case.pdist(sparse.csr_array(rows), **options)
    assert result.dtype == dtype
    case.assert_accurate(result, case.expected(rows, **options))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_every_sparse_format_is_taken(form, kind):
    case = Case("canberra")
    rows = case.rows(9, 6)
    case.assert_accurate(case.pdist(kind(rows).asformat(form)), case.expected(rows))


def test_duplicate_unsorted_and_zero_entries_are_summed_and_left_as_they_were():
    data, columns = np.array([1.0, 2, 3, 0, 5, -5, 4]), np.array([2, 0, 2, 1, 1, 1, 0])
    matrix = sparse.csr_array((data.copy(), columns.copy(), [0, 3, 4, 7]), shape=(3, 3))
    assert_array_equal(distal.pdist(matrix, "canberra"), [2, 1 + 2 / 6, 1])
    assert_array_equal(matrix.data, data)
    assert_array_equal(matrix.indices, columns)


def test_hashed_features_take_no_memory_for_their_empty_columns():
    rows = sparse.csr_array(([3.0, 4.0], ([0, 1], [5, 10**10 - 1])), shape=(3, 10**10))
    assert_array_equal(distal.pdist(rows), [5, 3, 4])


def test_bits_cannot_claim_more_than_their_bytes_hold():
    with pytest.raises(distal.DistalError, match="n_bits"):
        distal.pdist(distal.Bits(np.zeros((2, 1), np.uint8), 500), "jaccard")


@each_measure(where=is_binary)
@pytest.mark.parametrize("n_bits", [1, 13, 64, 200, 1031])
def test_bits_and_bools(case, n_bits):
    rows = np.random.default_rng(n_bits).random((7, n_bits)) < np.array([[0, 0, 0.1, 0.5, 0.5, 0.9, 1]]).T
    expected = case.expected(rows)
    case.assert_accurate(case.pdist(rows), expected)
    case.assert_accurate(case.pdist(distal.Bits.from_packed(np.packbits(rows, axis=1), n_bits)), expected)


@each_measure(where=lambda case: case.domain != "POSITIVE")
@pytest.mark.parametrize("weighted", [False, True])
def test_bits_count_as_zeros_and_ones_under_any_measure(case, weighted):
    rows = np.random.default_rng(3).random((16, 11)) < 0.5
    options = {"w": uneven_weights(11)} if weighted and case.name not in MIXES_COLUMNS else {}
    result = case.pdist(distal.Bits.from_packed(np.packbits(rows, axis=1), 11), **options)
    case.assert_accurate(result, case.expected(rows, **options))


@each_measure()
@pytest.mark.parametrize("gaps", ["none", "first", "second"])
def test_cdist_is_a_block_of_pdist(case, gaps):
    rows = case.rows(40, 9)
    if gaps != "none" and case.name not in MIXES_COLUMNS:
        part = slice(0, 17) if gaps == "first" else slice(17, 40)
        rows[part] = with_gaps(rows[part])
    block = squareform(case.pdist(rows, missing="pairwise"), checks=False)[:17, 17:]
    case.assert_accurate(case.cdist(rows[:17], rows[17:], missing="pairwise"), block)


@each_measure(where=can_be_sparse, but=LEARNS)
def test_cdist_takes_sparse_rows_on_either_side(case):
    rows = case.rows(20, 9)
    first, second = rows[:7], rows[7:]
    for sides in ((sparse.csr_array(first), second), (first, sparse.csc_array(second))):
        case.assert_accurate(case.cdist(*sides), case.cdist(first, second))


@each_type
@each_measure()
def test_many_ragged_tiles(case, dtype):
    rows = case.rows(701, 37 if case.name != "mahalanobis" else 5, dtype)
    chosen = np.random.default_rng(0).integers(701 * 700 // 2, size=12)
    chosen[:2] = 0, -1
    pairs = np.transpose(np.triu_indices(701, 1))[chosen]
    case.assert_accurate(case.pdist(rows)[chosen], case.expected(rows, pairs))


@each_type
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_gower_on_every_type_of_column(dtype, gaps):
    rng = np.random.default_rng(0)
    types = ["numeric", "numeric", "nominal", "ordinal", "binary", "asymmetric", "asymmetric"]
    rows = np.column_stack([rng.normal(size=20), np.ones(20), *(rng.integers(top, size=20) for top in (4, 3, 2, 2, 2))])
    Case("gower", {"types": types}).assert_matches_oracle(with_gaps(rows.astype(dtype), gaps), w=uneven_weights(7))


def test_gower_compares_categories_only_for_equality():
    Case("gower", {"types": ["nominal", "binary"]}).assert_matches_oracle(np.array([[0.1, 0.5], [0.2, 0.5], [7, 0.75]]))


@each_measure(where=lambda case: case.measure.complement)
@pytest.mark.parametrize(("factor", "power"), [(2.5, 2), (3, 0)])
def test_factor_and_power_reshape_a_distance_and_keep_zero(case, factor, power):
    rows = case.rows(9, 12)
    case.assert_matches_oracle(rows, factor=factor, power=power)


@pytest.mark.parametrize("name", ["pearson", "abs_pearson", "spearman", "abs_spearman", "kendall"])
def test_a_correlation_needs_three_shared_columns_by_default(name):
    rows = [[1, 2, 4, np.nan], [2, 1, 5, 7], [np.nan, 3, 1, 2]]
    assert_array_equal(np.isnan(Case(name).pdist(rows, missing="pairwise")), [False, True, False])
    with pytest.raises(distal.DistalError, match="rows 0 and 2"):
        distal.pdist(rows, name, missing="pairwise")
    assert distal.pdist(rows, name, missing="pairwise", undefined=7)[1] == 7


@pytest.mark.parametrize("weights", [None, np.linspace(0.3, 2, 11)], ids=["plain", "weighted"])
def test_ranking_afresh_gives_the_same_bits_in_any_block(weights):
    rng = np.random.default_rng(5)
    rows = np.where(rng.random((29, 11)) < 0.2, np.nan, rng.integers(0, 6, (29, 11)))
    source = distal.fit(rows, "spearman", weights=weights, undefined=np.nan).source
    tiles, (first, second) = source.tiles(source), np.indices((29, 29)).reshape(2, -1)
    expected = source.paired(first, second).reshape(29, 29)
    for down, across in [(range(29), range(29)), (range(3, 14), range(5, 27)), (range(9, 10), range(17, 19))]:
        block = np.full((len(down) + 2, len(across)), -1.0)
        tiles.feed(matrices.STORES[8], matrices.into(block[1:-1], down, across), down, across, Pairs.ALL)
        np.testing.assert_array_equal(block[1:-1], expected[np.ix_(down, across)])
        assert (block[[0, -1]] == -1).all()
