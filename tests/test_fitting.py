import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import distal
from distal import DistalError, DistalWarning

EXAMPLES = Path(__file__).parents[1] / "examples"
ARRESTS = pd.read_csv(EXAMPLES / "usarrests.csv", index_col=0)
POINTS = np.random.default_rng(0).normal(size=(12, 4))


def test_a_numeric_file_gets_zscores_and_labels():
    space = distal.fit(EXAMPLES / "usarrests.csv", scale="zscore")
    assert_allclose(space.condensed(), pdist((ARRESTS - ARRESTS.mean()) / ARRESTS.std(ddof=0)), rtol=1e-12)
    pd.testing.assert_frame_equal(space.table, ARRESTS)
    assert space.choices == {"metric": "euclidean", "scale": "zscore", "id": "State"}
    assert list(space.matrix().columns) == list(space.matrix().index) == list(ARRESTS.index)


def test_the_choices_repeat_a_fit():
    options = {"keep": ["species", "year"], "weights": {"sex": 0, "island": 0.5}, "missing": "drop", "power": 0.5}
    space = distal.fit(EXAMPLES / "penguins.csv", **options)
    assert_array_equal(distal.fit(space.origin, **space.choices).condensed(), space.condensed())


def test_a_named_measure_is_not_scaled_and_a_dominant_column_is_warned_of():
    with pytest.warns(DistalWarning, match=r"'Assault' supplies 95\.6% of the distance\. Use scale='zscore'") as seen:
        space = distal.fit(ARRESTS, "euclidean")
    assert seen[0].filename == __file__
    assert_allclose(space.condensed(), pdist(ARRESTS))
    with warnings.catch_warnings(action="error"):
        distal.fit(ARRESTS, "euclidean", scale="zscore")


@pytest.mark.parametrize("metric", [None, "euclidean"])
def test_a_distance_matrix_passed_as_observations_points_to_precomputed(metric):
    for matrix in (squareform(pdist(POINTS)), distal.fit(ARRESTS).matrix()):
        with pytest.warns(DistalWarning, match="precomputed") as seen:
            distal.fit(matrix, metric)
        assert len(seen) == 1


@pytest.mark.parametrize("scale", [None, "range"])
@pytest.mark.parametrize(
    "share",
    [lambda values: values, lambda values: pd.DataFrame(values, copy=False), np.ma.asarray, np.asfortranarray],
)
def test_the_data_and_the_fit_never_change_each_other(share, scale):
    values = POINTS.copy()
    space, expected = (distal.fit(rows, "manhattan", scale=scale) for rows in (share(values), POINTS))
    assert_array_equal(values, POINTS)
    values[:] = 0
    assert_array_equal(space.table, POINTS)
    space.table.iloc[:] = 0
    assert_array_equal(space.condensed(), expected.condensed())


def test_sparse_duplicates_add_up_without_wrapping_and_stay_the_callers():
    rows = sparse.csr_array((np.uint8([200, 1, 200, 7]), [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    space = distal.fit(rows, "manhattan")
    assert (rows.data.tolist(), rows.indices.tolist()) == ([200, 1, 200, 7], [1, 0, 1, 0])
    rows.data[:] = 0
    assert_array_equal(space.condensed(), [406])


def test_bits_are_copied():
    packed = np.uint8([[0b1100], [0b0110]])
    space = distal.fit(distal.Bits.from_packed(packed, 8))
    packed[:] = 0
    assert_allclose(space.condensed(), [2 / 3])


@pytest.mark.parametrize(
    ("data", "options", "dtype"),
    [
        (POINTS.astype("f4"), {}, "f4"),
        (POINTS.astype("f2"), {}, "f4"),
        (pd.DataFrame(POINTS, dtype="Float32"), {}, "f4"),
        (sparse.csr_array(POINTS.astype("f4")), {}, "f4"),
        (POINTS.astype("f4"), {"dtype": "float64"}, "f8"),
        (POINTS + 1e9, {"dtype": "float32"}, "f4"),
        ((POINTS * 9).astype("i1"), {}, "f8"),
    ],
)
def test_the_type_of_the_result_follows_the_input(data, options, dtype):
    distances = distal.fit(data, **options).condensed()
    exact = np.asarray(data.toarray() if sparse.issparse(data) else data, float)
    assert distances.dtype == dtype
    assert_allclose(distances, pdist((exact - exact[0]) / exact.std(axis=0)), rtol=1e-5 if dtype == "f4" else 1e-12)


def test_gaps_are_alike_as_nan_masks_and_nulls():
    whole = np.arange(20).reshape(5, 4) ** 2
    gaps = np.eye(5, 4, 1, bool) | np.eye(5, 4, -3, bool) & (whole < 200)
    forms = [np.where(gaps, np.nan, whole), np.ma.masked_array(whole, gaps), np.where(gaps, None, whole)]
    forms.append(pd.DataFrame(whole, dtype="Int64").mask(gaps))
    for data in forms:
        assert_array_equal(distal.fit(data).condensed(), distal.fit(forms[0]).condensed())
        space = distal.fit(data, missing="drop")
        assert list(space.labels) == [4]
        assert "rows 0, 1, 2 and 3" in " ".join(space.notes)
        with pytest.raises(DistalError, match=r"row 0, column '?1'? \(and 3 more\) is missing"):
            distal.fit(data, missing="raise")


def test_dropped_rows_have_no_part_in_the_scaling():
    gapped = ARRESTS.mask(ARRESTS.max() == ARRESTS)
    assert_array_equal(distal.fit(gapped, missing="drop").condensed(), distal.fit(gapped.dropna()).condensed())
    with pytest.raises(DistalError, match="every row has a gap"):
        distal.fit([[1, np.nan], [np.nan, 2]], missing="drop")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.arange(6.0), {}, "reshape.*precomputed"),
        (np.zeros((2, 2, 2)), {}, "not rows by columns"),
        (np.zeros((0, 3)), {}, "no rows"),
        (pd.DataFrame(index=[1, 2]), {}, "no columns"),
        ([[1, 2], [3]], {}, "differ in length"),
        (POINTS * 1j, {}, "complex"),
        (object(), {}, "not a table"),
        (None, {}, "no rows"),
        (pd.DataFrame(POINTS, columns=list("abca")), {}, "more than one column 'a'"),
        ({"x": [1, 2, 3], "tags": [[1], [2], [1]]}, {}, "column 'tags' holds lists"),
        (POINTS, {"scael": "range"}, "Did you mean 'scale'"),
        (POINTS, {"w": [1, 1, 1, 1]}, "weights"),
        (POINTS, {"absent": "zero"}, "absent"),
        (POINTS, {"sheet": 1}, "option 'sheet'"),
        (sparse.csr_array(POINTS), {"keep": [0]}, "measured whole"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(DistalError, match=message):
        distal.fit(data, **options)


def test_similarity_ignores_factor_and_power():
    for options in ({}, {"factor": 3, "power": 0}):
        space = distal.fit(POINTS, "cosine", **options)
        assert_allclose(space.similarity(), 1 - cdist(POINTS, POINTS, "cosine"), atol=1e-14)
        assert_allclose(space.similarity(POINTS[:2] + 1), 1 - cdist(POINTS[:2] + 1, POINTS, "cosine"), atol=1e-14)
    with pytest.raises(DistalError, match="no similarity"):
        distal.fit(POINTS).similarity()


def test_precomputed_takes_arrays_frames_and_files(tmp_path):
    square = distal.fit(ARRESTS).matrix()
    square.to_csv(tmp_path / "labelled.csv")
    square.to_csv(tmp_path / "headed.csv", index=False)
    np.save(tmp_path / "bare.npy", square)
    for matrix in (square, square.iloc[:, ::-1], square.reset_index(), *tmp_path.glob("*.csv")):
        pd.testing.assert_frame_equal(distal.precomputed(matrix).matrix(), square, check_names=False)
    for matrix in (squareform(square), square.to_numpy().tolist(), tmp_path / "bare.npy"):
        space = distal.precomputed(matrix, labels=square.index)
        pd.testing.assert_frame_equal(space.nearest().table, distal.fit(ARRESTS).nearest().table)


def test_precomputed_similarities_become_distances():
    similar = np.corrcoef(POINTS)
    space = distal.precomputed(similar, similarity=True, factor=2, power=0.5)
    assert_allclose(space.condensed(), 2 * np.sqrt(pdist(POINTS, "correlation")))
    assert_allclose(space.similarity(), similar)


def test_precomputed_refuses_what_it_cannot_be_or_do():
    with pytest.raises(DistalError, match="rows 'a' and 'b'"):
        distal.precomputed(pd.DataFrame([[0, 1], [2, 0]], list("ab"), list("ab")))
    with pytest.raises(DistalError, match="2 labels for 3 rows"):
        distal.precomputed([1, 2, 3], labels=list("ab"))
    with pytest.raises(DistalError, match="no measure for new rows"):
        distal.precomputed([1, 2, 3]).nearest([[1, 2, 3]])


def test_fitting_an_array_loads_no_pandas():
    code = (
        "import distal, sys; distal.fit([[1, 2], [3, 5], [4, 4]], 'l1', scale='range').condensed(); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "pandas" not in loaded
