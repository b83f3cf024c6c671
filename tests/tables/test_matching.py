import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import distal
from distal import DistalError, DistalWarning

RNG = np.random.default_rng(0)
OLD = pd.DataFrame(RNG.poisson(9, (25, 5)), columns=list("abcde"))
NEW = pd.DataFrame(RNG.poisson(9, (6, 6)), columns=list("fedcba"))


def test_columns_are_matched_by_name_and_the_rest_are_carried():
    space = distal.fit(OLD, "manhattan")
    assert_allclose(space.matrix(NEW), cdist(NEW[list("abcde")], OLD, "cityblock"))
    assert_array_equal(space.nearest(NEW, k=1).table["f"], NEW["f"])
    assert_allclose(space.matrix(NEW.rename(columns=str.upper)), space.matrix(NEW))


def test_one_row_may_come_in_any_form():
    space, row = distal.fit(OLD), NEW[list("abcde")].iloc[2]
    for new in (row[::-1], row.to_dict(), [row.to_dict()], row.to_numpy(), list(row), sparse.csr_array([row])):
        assert_array_equal(space.matrix(new), space.matrix(NEW)[2:3])


def test_a_fit_without_names_takes_columns_by_position():
    space, new = distal.fit(OLD.to_numpy()), NEW[list("abcde")]
    for other in (new, pd.DataFrame(new.to_numpy()).iloc[:, ::-1], sparse.coo_array(new)):
        assert_array_equal(space.matrix(other), space.matrix(new.to_numpy()))
    with pytest.raises(DistalError, match="have 6 columns, and the fitted rows have 5"):
        space.matrix(NEW)


def test_a_lacking_column_is_refused():
    with pytest.raises(DistalError, match=r"lack the fitted column 'c'.*absent=0"):
        distal.fit(OLD).matrix(NEW.drop(columns="c"))
    with pytest.raises(DistalError, match="lack the fitted columns"):
        distal.fit(OLD, absent=0).matrix(NEW[["f"]])


def test_a_rows_answer_does_not_depend_on_its_company():
    old = pd.DataFrame({"x": [1.0, 5, 3, 9], "k": list("abab"), "f": ["yes", "no", "no", "yes"], "r": [1, 2, 10, 2]})
    new = pd.DataFrame({"x": ["50", None, "2"], "k": ["z", "B", "NA"], "f": ["F", None, "yes"], "r": [6, 99, 1]})
    space = distal.fit(old, "gower", types={"r": "ordinal"})
    together = space.matrix(new)
    assert_array_equal(together, np.vstack([space.matrix(new[row : row + 1]) for row in range(3)]))
    assert_allclose(together[1], [(1 + 1 + 0 + 0.25) / 4, (0 + 0.5) / 2, (3 / 8 + 1 + 0.5) / 3])
    assert "Column 'k' has new values" in space.notes[-1]


def test_categories_match_whether_they_were_read_as_numbers_or_text():
    space = distal.fit({"zip": [10, 20, 20]}, types={"zip": "nominal"})
    for cells in ([20.0], ["20"], pd.Categorical([20])):
        assert_array_equal(space.matrix({"zip": cells}), [[1, 0, 0]])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"x": "tall"}, "'tall' in row 0, column 'x' is not a number"),
        ({"f": 2}, "2 in row 0, column 'f' is not 0 or 1"),
        ({"day": 5}, "5 in row 0, column 'day' is not a date"),
        ({"size": "XL"}, "'XL' in row 0 is not among the levels 'S' and 'L'"),
        ({"x": np.inf}, "row 0, column 'x' is infinite"),
    ],
)
def test_a_cell_that_the_fitted_column_cannot_hold_is_refused(new, message):
    old = {"x": [1, 2], "f": [True, False], "day": ["2020-01-01", "2020-02-01"], "size": ["S", "L"]}
    with pytest.raises(DistalError, match=message):
        distal.fit(old, types={"size": ["S", "L"]}).matrix({name: cells[0] for name, cells in old.items()} | new)


@pytest.mark.parametrize(("metric", "scale"), [("braycurtis", None), ("euclidean", "proportion"), ("cosine", None)])
def test_absent_counts_a_column_that_either_side_lacks_as_zero(metric, scale):
    space, new = distal.fit(OLD, metric, scale=scale, absent=0), NEW.drop(columns="c").assign(note="seen")
    both = [side.reindex(columns=list("abcdef"), fill_value=0).to_numpy() for side in (new, OLD)]
    both = [side / side.sum(axis=1, keepdims=True) if scale else side for side in both]
    before = space.condensed()
    assert_allclose(space.matrix(new), cdist(*both, metric))
    assert_allclose(space.nearest(new, k=1).distances[:, 0], cdist(*both, metric).min(axis=1))
    assert "new rows lack column 'c'" in space.notes[-2]
    assert "fitted rows lack column 'f'" in space.notes[-1]
    assert_array_equal(space.condensed(), before)


@pytest.mark.parametrize("metric", ["squared_chord", "braycurtis", "manhattan", "cosine", "chebyshev"])
@pytest.mark.parametrize("scale", [None, "proportion"])
def test_a_one_sided_column_that_would_supply_most_of_the_distance_is_refused(metric, scale):
    deep = NEW.drop(columns="f").assign(depth=np.arange(6) * 100)
    with pytest.raises(DistalError, match=r"column 'depth' is in only one.*id='depth'"):
        distal.fit(OLD, metric, scale=scale, absent=0).matrix(deep)
    for role in ("id", "keep"):
        space = distal.fit(OLD, metric, scale=scale, absent=0, **{role: "depth"})
        assert_array_equal(space.matrix(deep), space.matrix(deep.assign(depth=range(6))))


def test_id_and_keep_need_be_in_only_one_table():
    old, new = OLD.assign(warmth=np.arange(25.0)), NEW.assign(depth=np.arange(6) * 10)
    table = distal.fit(old, id="depth", keep="warmth", new_columns=list(new)).nearest(new, k=1).table
    assert_array_equal(table["row"], new["depth"])
    assert_array_equal(table["warmth"], table["neighbour"])
    with pytest.warns(DistalWarning, match="neither"):
        distal.fit(OLD, id="depth", absent=0).matrix(OLD)


def test_incomplete_new_rows_are_dropped_with_a_warning_if_the_fitted_ones_were():
    with pytest.warns(DistalWarning, match="row 1"):
        result = distal.fit(OLD, missing="drop").matrix(OLD[:3].mask(OLD.index[:3].to_series() == 1, axis=0))
    assert list(result.index) == [0, 2]


@pytest.mark.parametrize("old", [OLD, OLD.to_numpy(), OLD.assign(kind=list("ab" * 12 + "a"), e=OLD.e > 9)])
def test_no_new_rows_get_no_answers(old):
    space = distal.fit(old)
    assert space.matrix(old[:0]).shape == (0, 25)
    assert space.nearest(old[:0]).indices.shape == (0, 5)
    assert len(space.within(1, old[:0]).table) == 0


def test_a_series_is_a_column_where_one_column_was_fitted():
    column = pd.Series([1, 2, 4], list("xyz"), name="a")
    assert_array_equal(distal.fit(column, "euclidean").matrix(column[1:]), [[1, 0, 2], [3, 2, 0]])
