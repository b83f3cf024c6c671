"""The accuracy that is promised, for every measure, in both types, on the inputs that break the usual shortcuts."""

import numpy as np
import pytest
from catalogue_cases import CASES, Case, each_measure, each_type, takes_numbers, uneven_weights, with_gaps
from numpy.testing import assert_array_equal
from scipy import sparse

import distal


def _far(rows):
    """Return an offset that leaves a few digits to the differences."""
    return 1.7e11 if rows.dtype == np.float64 else 5e4


def _extremes(rows):
    return (1e160, 1e-170) if rows.dtype == np.float64 else (1e25, 1e-27)


def _mixed(rows, axis):
    huge, tiny = _extremes(rows)
    scales = np.resize([huge, 1, tiny], rows.shape[axis])
    return rows * np.expand_dims(scales, 1 - axis)


def _one_huge_shared_column(rows):
    rows = rows * _extremes(rows)[1]
    rows[:, 0] = _extremes(rows)[0]
    return rows


HARD = {
    "offset": lambda rows: rows + _far(rows),
    "offset by row": lambda rows: rows + _far(rows) * (np.arange(len(rows)) % 3)[:, None],
    "huge": lambda rows: rows * _extremes(rows)[0],
    "tiny": lambda rows: rows * _extremes(rows)[1],
    "nearly the largest": lambda rows: rows / np.abs(rows).max() * (np.finfo(rows.dtype).max / 1.5),
    "subnormal": lambda rows: rows * (np.finfo(rows.dtype).smallest_normal / 8),
    "mixed rows": lambda rows: _mixed(rows, 0),
    "mixed columns": lambda rows: _mixed(rows, 1),
    "one huge shared column": _one_huge_shared_column,
    "nearly equal": lambda rows: (rows[0] + 3) * (1 + 300 * np.finfo(rows.dtype).eps * rows),
    "nearly opposite": lambda rows: np.resize([[1], [-1]], (len(rows), 1)) * rows[0] * (1 + 1e-5 * rows),
}


def hard_rows(case, kind, dtype, shape=(7, 6)):
    return case.into_domain(HARD[kind](case.rows(*shape, dtype)).astype(dtype))


def given(case, columns):
    """Return V or VI, since what they would be learned as need not exist on these rows."""
    if case.name == "mahalanobis":
        return {"VI": np.eye(columns) + 0.25}
    return {"V": uneven_weights(columns)} if case.name == "seuclidean" else {}


each_kind = pytest.mark.parametrize("kind", HARD)


@each_kind
@each_type
@each_measure(where=takes_numbers)
def test_hard_rows(case, dtype, kind):
    case.assert_matches_oracle(hard_rows(case, kind, dtype), **given(case, 6))


@each_kind
@each_type
def test_hard_series(dtype, kind):
    for case in (Case("dtw"), Case("dtw", {"window": 1})):
        case.assert_matches_oracle(hard_rows(case, kind, dtype))


@each_kind
@each_type
@each_measure(where=takes_numbers, but=["mahalanobis"])
def test_hard_rows_with_gaps_and_weights(case, dtype, kind):
    case.assert_matches_oracle(with_gaps(hard_rows(case, kind, dtype, (6, 8))), w=uneven_weights(8), **given(case, 8))


@each_kind
@each_type
@each_measure(where=takes_numbers, but=["mahalanobis", "aitchison"])
def test_hard_sparse_rows(case, dtype, kind):
    rows = np.hstack([hard_rows(case, kind, dtype, (6, 5)), np.zeros((6, 40), dtype)])
    rows[1, 1] = 0
    options = given(case, 45) | ({"w": np.arange(45) < 12} if case.name == "kendall" else {})
    case.assert_accurate(case.pdist(sparse.csr_array(rows), **options), case.expected(rows, **options))


@each_type
@pytest.mark.parametrize("p", [2, 2.7, 3, 100])
def test_a_sum_that_overflows_only_when_it_is_scaled_up_over_gaps(p, dtype):
    rows = np.array([[0, np.nan], [(0.8 * float(np.finfo(dtype).max)) ** (1 / p), 0]], dtype)
    case = Case("minkowski", {"p": p})
    case.assert_accurate(case.pdist(rows, missing="pairwise"), case.expected(rows))


@each_type
@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("kind", ["offset", "huge", "tiny", "mixed columns", "nearly equal"])
def test_variances_are_learned_from_hard_rows(name, kind, dtype):
    Case(name).assert_matches_oracle(hard_rows(Case(name), kind, dtype, (12, 3)))


@each_type
@pytest.mark.parametrize("name", ["seuclidean", "mahalanobis", "gower"])
def test_close_rows_stay_accurate_when_columns_are_rescaled(name, dtype):
    rows = Case(name).rows(12, 3, dtype) + 3
    rows[1] = rows[0] * (1 + 8 * np.finfo(dtype).eps)
    Case(name).assert_matches_oracle(rows)


@each_type
@each_measure(but=["mahalanobis"])
@pytest.mark.parametrize("kind", ["huge", "tiny", "mixed"])
@pytest.mark.minutes
def test_extreme_weights(case, dtype, kind):
    rows = case.rows(7, 6, dtype)
    huge, tiny = _extremes(rows)
    scales = {"huge": huge, "tiny": tiny, "mixed": np.resize([1e12, 1, 1e-12], 6)}[kind]
    if case.params.get("variant") == "a":
        scales = np.maximum(scales, 1)  # tau-a counts pairs of columns, which takes at least two columns' weight
    case.assert_matches_oracle(rows, w=uneven_weights(6) * scales)


@each_type
@each_measure(but=["mahalanobis", "kendall"])
@pytest.mark.minutes
def test_twenty_thousand_columns(case, dtype):
    """A few columns, repeated, are those columns with a weight; and equal terms are a running sum's worst case."""
    rows, options = case.rows(5, 8, dtype, seed=4), given(case, 8)
    wide = {key: np.repeat(value, 2500) for key, value in options.items()}
    case.assert_accurate(case.pdist(rows.repeat(2500, axis=1), **wide), case.expected(rows, w=[2500] * 8, **options))


@pytest.mark.parametrize("columns", [64, 65, 504, 20_000])
@pytest.mark.parametrize("variant", ["a", "b"])
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_kendall_on_wide_rows(columns, variant, gaps):
    case, copies = Case("kendall", {"variant": variant}), np.bincount(np.arange(columns) % 21)
    rows = with_gaps(case.rows(5, 21), gaps)
    result = case.pdist(rows[:, np.arange(columns) % 21], missing="pairwise")
    case.assert_accurate(result, case.expected(rows, w=copies))


@each_type
@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "cosine", "pearson", "eisen", "angular", "hellinger"])
@pytest.mark.parametrize("spread", [1e-1, 1e-2, 1e-3, 1e-5])
def test_tight_clusters_on_wide_rows(name, spread, dtype):
    """Wide rows invite the dot-product shortcut, which cancels within a cluster however the rows are centred."""
    rng, case = np.random.default_rng(0), Case(name)
    centres = rng.normal(size=(3, 400)) * [[1], [30], [-1]] + 5
    rows = case.into_domain((centres[np.arange(300) % 3] + spread * rng.normal(size=(300, 400))).astype(dtype))
    rows[299] = rows[2]
    first, second = np.array([0, 0, 1, 2, 100, 2]), np.array([1, 3, 298, 296, 250, 299])
    expected = case.expected(rows[np.r_[first, second]], [(at, at + 6) for at in range(6)])
    condensed = case.pdist(rows)[300 * first - first * (first + 3) // 2 + second - 1]
    for result in (condensed, case.cdist(rows[:150], rows)[first, second]):
        case.assert_accurate(result, expected)
        assert result[-1] == 0


def at_zero_from_itself(case):
    return case.name != "russellrao" and case.params.get("variant") != "a"


@each_type
@each_measure()
@pytest.mark.parametrize(("columns", "gaps"), [(11, 0), (11, 0.1), (300, 0)])
def test_equal_rows_are_at_zero_and_the_matrix_is_its_transpose(case, dtype, columns, gaps):
    rows = with_gaps(case.rows(45, columns, dtype), gaps * (case.name != "mahalanobis"))
    rows = np.vstack([rows, rows[::-1]])
    square = case.cdist(rows, rows.copy(), missing="pairwise", **given(case, columns))
    assert_array_equal(square, square.T)
    if at_zero_from_itself(case):
        assert not np.diag(square).any()
        assert not np.diag(square[::-1]).any()


@each_type
@each_measure()
def test_threads_and_layout_change_no_bit(case, dtype):
    rows = case.rows(600, 40, dtype)
    read_only = rows.copy()
    read_only.flags.writeable = False
    layouts = [
        np.asfortranarray(rows),
        rows.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
        rows[::-1, ::-1].copy()[::-1, ::-1],
        rows.astype(rows.dtype.newbyteorder()),
        np.frombuffer(b"\0" + rows.tobytes(), dtype, offset=1).reshape(rows.shape),
        read_only,
    ]
    expected = case.pdist(rows, threads=1).tobytes()
    for threads, layout in enumerate(layouts, start=2):
        assert case.pdist(layout, threads=threads).tobytes() == expected


@each_type
@pytest.mark.parametrize("name", ["euclidean", "cosine", "spearman", "kendall", "jensenshannon"])
@pytest.mark.parametrize("gaps", [0, 0.05])
def test_threads_and_layout_change_no_bit_on_wide_rows(name, gaps, dtype):
    rows = with_gaps(Case(name).rows(150, 300, dtype), gaps)
    options = {"missing": "pairwise", "w": None if name == "kendall" else uneven_weights(300)}
    expected = Case(name).pdist(rows, threads=1, **options)
    assert_array_equal(Case(name).pdist(np.asfortranarray(rows), threads=5, **options), expected)


@each_measure(where=takes_numbers)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.uint64, np.int64])
def test_integers_never_wrap(case, dtype):
    limits = np.iinfo(dtype)
    rows = np.random.default_rng(0).integers(limits.min if case.domain == "ANY" else 1, limits.max, (6, 4), dtype)
    result = case.pdist(rows)
    assert result.dtype == np.float64
    case.assert_accurate(result, case.expected(rows))


@each_measure()
def test_half_floats_are_measured_in_float32_and_dtype_overrides_the_input(case):
    rows = (case.rows(8, 5) * (1 if case.domain == "BINARY" else 2e4)).astype(np.float16)
    for result, dtype in (
        (case.pdist(rows), np.float32),
        (case.pdist(rows, dtype="float64"), np.float64),
        (case.pdist(rows.astype(float), dtype=np.float32), np.float32),
    ):
        assert result.dtype == dtype
        case.assert_accurate(result, case.expected(rows))


@each_measure()
@pytest.mark.parametrize("missing", ["raise", "pairwise"])
def test_infinity_is_refused_by_its_cell(case, missing):
    rows = case.rows(9, 6)
    rows[7, 4] = np.inf
    with pytest.raises(distal.DistalError, match=r"row 7.*column 4|column 4.*row 7"):
        case.pdist(rows, missing=missing)


@each_measure()
def test_a_gap_is_refused_by_default(case):
    rows = case.rows(9, 6)
    rows[7, 4] = np.nan
    with pytest.raises(distal.DistalError, match="row 7"):
        case.pdist(rows)


@pytest.mark.parametrize("case", [case for case in CASES if case.domain != "ANY"], ids=str)
def test_a_value_outside_the_domain_is_refused_with_the_fix(case):
    rows = case.rows(9, 6)
    rows[7, 4], fix = {"BINARY": (2, "presence"), "NON_NEGATIVE": (-1, "shift"), "POSITIVE": (0, "")}[case.domain]
    with pytest.raises(distal.DistalError, match=f"row 7.*{fix}"):
        case.pdist(rows)


@each_measure(but=["mahalanobis"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_the_callers_data_is_never_changed(case, gaps):
    rows, weights = with_gaps(case.rows(9, 8), gaps), uneven_weights(8)
    before = rows.tobytes(), weights.tobytes()
    case.pdist(rows, missing="pairwise")
    case.cdist(rows[:3], rows[3:], w=weights, missing="pairwise")
    assert (rows.tobytes(), weights.tobytes()) == before
