"""What a table gets when no measure or scaling is named."""

import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import zscore

import distal
from distal import DistalWarning
from distal.cli.app import main
from distal.cli.flags import as_flag


def rng(seed=0):
    return np.random.default_rng(seed)


def customers(n=200):
    r = rng()
    return pd.DataFrame(
        {
            "spend, $": r.lognormal(3, 1, n),
            "returns": r.lognormal(0, 1, n) * (r.random(n) < 0.7),
            "age": np.r_[4100, r.uniform(18, 80, n - 1)],
            "member": r.choice([1, 2], n),
            "region": r.choice(list("NESW"), n),
            "size": pd.Categorical(r.choice(list("SML"), n), list("SML"), ordered=True),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(r.integers(0, 900, n), "D"),
        }
    )


def components():
    values = rng().normal(size=(400, 12)) @ rng(1).normal(size=(12, 12))
    u, s, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return (u * s)[:, :8]


def embeddings():
    values = rng().normal(size=(60, 10)) * np.arange(1, 11)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def pixels():
    return np.clip(rng().normal(-20, np.linspace(30, 300, 36), (200, 36)), 0, 255).round()


def species():
    return rng().negative_binomial(0.3, np.linspace(0.02, 0.5, 30), (50, 30))


def test_a_skewed_amount_is_measured_by_its_logarithm_in_any_unit():
    amounts, even = np.exp(np.linspace(0, 6, 100)), rng().random(100)
    for unit in (1e-9, 1, 1e9):
        space = distal.fit({"amount": amounts * unit, "even": even})
        assert_allclose(space.values, zscore(np.c_[np.log(amounts), even]), atol=1e-12)
        assert space.choices["scale"] == {"*": "zscore", "amount": ["log", "zscore"]}
    with_zeros = [distal.fit({"amount": np.r_[0, amounts[1:]] * unit, "even": even}).values for unit in (1, 1e-6)]
    assert_allclose(*with_zeros, atol=1e-12)


@pytest.mark.parametrize("wild", [510, -510, 9.96921e36, 1e300])
def test_a_wild_value_keeps_its_order_and_does_not_squash_its_column(wild):
    values = rng().uniform(40, 60, (150, 3))
    values[:2, 0] = wild, wild / 2
    column = distal.fit(values).values[:, 0]
    assert column[2:].std() > 0.8
    assert abs(column[0]) >= abs(column[1]) > np.abs(column[2:]).max()
    assert_allclose(zscore(column[2:]), zscore(values[2:, 0]), atol=1e-9)


def test_a_small_distant_group_and_a_column_of_mostly_zeros_keep_their_z_scores():
    values = rng().uniform(-1, 1, (1000, 2))
    values[:30, 0] -= 40
    values[15:, 1] = 0
    assert_allclose(distal.fit(values).values, zscore(values), atol=1e-12)


def test_categories_and_flags_add_one_for_a_mismatch():
    r = rng()
    x, flag, kind = r.random(40), r.random(40) < 0.5, r.choice(list("abc"), 40)
    squares = pdist(zscore(x)[:, None], "sqeuclidean") + pdist(flag[:, None], "hamming")
    for spelled in (flag, flag * 1, flag * 5 + 2.5, np.where(flag, "yes", "no"), np.where(flag, "M", "F")):
        assert_allclose(distal.fit({"x": x, "flag": spelled}).condensed() ** 2, squares)
    mismatches = pdist(np.unique(kind, return_inverse=True)[1][:, None], "hamming")
    space = distal.fit({"x": x, "flag": flag, "kind": kind}, weights={"kind": 3})
    assert_allclose(space.condensed() ** 2, squares + 3 * mismatches)


def test_the_coordinates_of_mixed_rows_have_their_distances_new_levels_included():
    table = customers()
    space = distal.fit(table, weights={"region": 2, "age": 0.5})
    assert_allclose(pdist(space.source.points()), space.condensed(), atol=1e-12)
    codes = space.values[:5].copy()
    codes[:2, space.columns.index("region")] = -1
    new = space.source.adopt(codes)
    assert_allclose(cdist(new.points(), space.source.points()), space.source.matrix(new), atol=1e-12)
    assert space.matrix(table.iloc[:1].assign(region="abroad")).iloc[0, 0] == pytest.approx(2**0.5)


def test_a_search_through_boxes_finds_the_nearest_mixed_rows():
    r = rng()
    space = distal.fit({"x": r.random(6000), "y": r.random(6000), "kind": r.choice(list("abcdefg"), 6000)})
    points = space.source.points()
    assert_allclose(space.nearest(k=3).distances[:200], np.sort(cdist(points[:200], points))[:, 1:4], atol=1e-12)


@pytest.mark.parametrize(
    ("values", "word"),
    [
        (components(), "principal components"),
        (components()[:, :2], "principal components"),
        (components()[::2], "principal components"),
        (embeddings(), "embeddings"),
        (pixels(), "pixels"),
    ],
)
def test_columns_that_share_a_unit_are_not_scaled(values, word):
    for data in (values, pd.DataFrame(values)):
        space = distal.fit(data)
        assert space.choices == {"metric": "euclidean"}
        assert word in " ".join(space.notes)
        assert_allclose(space.condensed(), pdist(values))


def test_centred_columns_in_different_units_are_scaled():
    for spreads in ([1000, 1], [1000, 10, 1], [1000, 1, 1, 1, 1, 1], [1, 2, 3, 4, 5, 6]):
        assert_allclose(distal.fit(rng().normal(size=(300, len(spreads))) * spreads).values.std(axis=0), 1)


def test_sparse_counts_get_bray_curtis_unless_they_share_a_ceiling_or_are_indicators():
    counts = species()
    for data in (counts, pd.DataFrame(counts), sparse.csr_array(counts)):
        assert_allclose(distal.fit(data).condensed(), pdist(counts, "braycurtis"))
    ratings = rng().integers(1, 6, counts.shape) * (counts > 0)
    indicators = np.c_[rng().integers(20, 90, (50, 9)) * np.arange(1, 10), rng().random((50, 60)) < 0.1]
    for data in (ratings, indicators, counts + 0.5 * (counts > 0)):
        assert distal.fit(data).choices["metric"] == "euclidean"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("remarks", [f"seen on day {i} near the nest" if i % 3 == 0 else "" for i in range(200)]),
        ("comment", [f"the parcel came {i % 30} days too late" for i in range(200)]),
        ("zip", [10001 + i % 7 * 900 for i in range(200)]),
        ("area", [f"0{2100 + i % 40}" for i in range(200)]),
        ("ward", [f"SW{i % 30} 1AA" for i in range(200)]),
        ("store_id", [i % 9 for i in range(200)]),
        ("surname", [f"Mc{chr(97 + i % 26)}{chr(97 + i % 5)}" for i in range(200)]),
        ("line", list(range(501, 701))),
    ],
)
def test_text_codes_and_row_numbers_are_kept_unless_they_are_given_a_type(name, cells, tmp_path):
    plain = customers().drop(columns=["size", "joined"])
    table = plain.assign(**{name: cells})
    table.to_csv(tmp_path / "t.csv", index=False)
    for data in (table, tmp_path / "t.csv"):
        space = distal.fit(data)
        assert space.choices["keep"] == [name]
        assert_allclose(space.condensed(), distal.fit(plain).condensed())
    assert name in distal.fit(table, types={name: "nominal"}).columns


def test_an_array_s_row_numbers_are_kept_as_a_frame_s_are():
    values = np.c_[rng().random((30, 2)), np.arange(30)]
    space = distal.fit(values)
    assert_array_equal(space.condensed(), distal.fit(values[:, :2]).condensed())
    assert space.matrix(values[:1]).iloc[0, 0] == 0
    assert_array_equal(distal.fit(values, **space.choices).condensed(), space.condensed())


@pytest.mark.parametrize("table", [customers(), pd.DataFrame(rng().lognormal(size=(40, 60)) - np.arange(60) % 2)])
def test_the_choices_repeat_the_fit_in_python_in_the_command_and_from_a_model(table, tmp_path):
    table.to_csv(path := tmp_path / "t.csv", index=False, header=[f"c {name}" for name in table])
    space = distal.fit(path)
    assert_array_equal(distal.fit(path, **space.choices).condensed(), space.condensed())
    flags = shlex.split(" ".join(as_flag(name, value) for name, value in space.choices.items()))
    with pytest.raises(SystemExit, match="0"):
        main(["matrix", str(path), *flags, "-o", str(tmp_path / "d.npy")])
    assert_array_equal(np.load(tmp_path / "d.npy"), space.matrix())
    space.save(tmp_path / "m.distal")
    assert_array_equal(distal.load(tmp_path / "m.distal").matrix(path), space.matrix(path))


def test_a_sparse_matrix_is_prepared_as_its_dense_twin():
    values = rng().lognormal(size=(200, 6)) * (rng(1).random((200, 6)) < 0.4)
    values[:, 0], values[0, 1] = values[:, 0] > 0, 1e9
    space = distal.fit(sparse.csr_array(values))
    assert sparse.issparse(space.values)
    assert_allclose(space.condensed(), distal.fit(values).condensed(), atol=1e-9)


def test_a_large_offset_costs_no_digits_in_float32():
    values = rng().standard_t(2, (200, 2)) + 1.7e9
    assert_allclose(distal.fit(values, dtype="float32").values, distal.fit(values).values, atol=1e-6)


@pytest.mark.parametrize(("column", "value"), [("spend, $", 1e9), ("spend, $", -500), ("returns", 1e4), ("age", -400)])
def test_a_wild_new_row_is_far(column, value):
    table = customers()
    result = distal.fit(table).cluster(k=2)
    ordinary = table.iloc[[int(np.argmin(np.abs(result.space.values[:, :3]).sum(axis=1)))]]
    assert result.assign(pd.concat([ordinary, ordinary.assign(**{column: value})]))["far"].tolist() == [False, True]


def test_a_dominant_column_of_gene_numbers_is_pointed_to_id():
    table = pd.DataFrame(species()).assign(entrez=rng().choice(90_000, 50, replace=False))
    with pytest.warns(DistalWarning, match=r"'entrez' supplies 9\d.*id='entrez'"):
        distal.fit(table)


@pytest.mark.parametrize(
    ("table", "first"),
    [(customers(60), "mixed, auto"), (species(), "braycurtis"), (components()[:100], "euclidean")],
)
def test_compare_starts_with_the_default(table, first):
    assert distal.compare(table, k=2).table.index[0] == first
