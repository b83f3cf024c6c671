from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr, zscore
from sklearn.metrics import adjusted_rand_score, r2_score, silhouette_score
from sklearn.neighbors import NearestNeighbors

import distal
from distal.cluster.contingency import adjusted_rand

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.filterwarnings("error::distal.DistalWarning")


@pytest.fixture(scope="module")
def table():
    """Two classes that show in two small columns, beside a large column of noise."""
    rng, kind = np.random.default_rng(0), np.repeat([0, 1], 30)
    columns = {"a": rng.normal(6 * kind), "b": rng.normal(6 * kind), "noise": rng.normal(0, 500, 60)}
    return pd.DataFrame(columns).assign(kind=np.array(["x", "y"])[kind])


def test_without_a_target_there_is_no_winner_and_the_order_is_as_given(table):
    result = distal.compare(table, ["euclidean"], ["none", "zscore"], keep=["kind"], k=2)
    assert result.best is None
    assert "agreement" not in result.table
    assert list(result.table.index) == ["euclidean", "euclidean, zscore"]
    assert "No winner" in repr(result)
    assert "The choice matters" in repr(result)


def test_agreements_and_silhouettes_are_those_of_scipy_and_sklearn(table):
    numbers = table.drop(columns="kind")
    result = distal.compare(numbers, ["euclidean"], ["range", "zscore"], k=3)
    scaled = [(numbers - numbers.min()) / np.ptp(numbers, axis=0), zscore(numbers)]
    labels = [distal.fit(rows, "euclidean").cluster("kmedoids", k=3).labels for rows in scaled]
    assert result.distances.iloc[0, 1] == pytest.approx(spearmanr(*map(pdist, scaled)).statistic)
    assert result.partitions.iloc[0, 1] == pytest.approx(adjusted_rand_score(*labels))
    assert list(result.table["silhouette"]) == pytest.approx(list(map(silhouette_score, scaled, labels)))


@pytest.mark.parametrize("seed", range(5))
def test_the_rand_index_is_sklearns(seed):
    first, second = np.random.default_rng(seed).integers(0, 2 + seed, (2, 40))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_a_target_ranks_by_leave_one_out_neighbours_and_is_not_measured(table):
    result = distal.compare(table, ["manhattan"], ["none", "zscore"], target="kind")
    nearest = NearestNeighbors(metric="manhattan").fit(table.drop(columns="kind")).kneighbors()[1][:, 0]
    kinds = table["kind"].to_numpy()
    assert result.best == result.table.index[0] == "manhattan, zscore"
    assert result.table.loc["manhattan", "agreement"] == pytest.approx((kinds[nearest] == kinds).mean())
    assert result.k == 2


def test_a_labelled_target_is_matched_by_label(table):
    named = table.rename(index="row {}".format)
    result = distal.compare(named[["a", "b"]], "euclidean", target=named["kind"].sample(frac=1, random_state=0))
    assert result.table["agreement"].iloc[0] == 1


def test_a_quantity_is_scored_by_r_squared(table):
    rows, target = table[["a", "noise"]].to_numpy(), table["b"].to_numpy()
    nearest = NearestNeighbors().fit(rows).kneighbors()[1][:, 0]
    result = distal.compare(rows, "euclidean", target=target, k=2)
    assert result.table["agreement"].iloc[0] == pytest.approx(r2_score(target, target[nearest]))


def test_tied_neighbours_do_not_reward_a_table_that_is_sorted_by_class():
    rows, target = np.tile([[0.0, 2], [5, 7]], (20, 1)), ["first"] * 20 + ["second"] * 20
    assert distal.compare(rows, "euclidean", target=target).table["agreement"].iloc[0] == pytest.approx(9 / 19)


def test_the_rows_that_move_are_those_between_the_clusters():
    rng = np.random.default_rng(1)
    rows = np.vstack([rng.normal([0, 0], [0.1, 1], (20, 2)), rng.normal([10, 1000], [0.1, 1], (20, 2)), [[0, 600]]])
    result = distal.compare(rows, "euclidean", ["none", "range"], k=2)
    assert list(result.moves.index) == [40]
    assert list(result.moves["moved"]) == [1]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, distal.Bits.from_dense])
def test_shuffling_the_columns_undoes_real_structure(form):
    bits = np.random.default_rng(2).random((60, 24)) < np.kron(np.eye(2) * 0.8 + 0.1, np.ones((30, 12)))
    table = distal.compare(form(bits), k=2).table
    assert table.index[0] == "jaccard"
    assert (table["silhouette"] > table["shuffled"] + 0.3).all()


def test_a_mixed_file_is_compared_without_the_rows_that_have_no_numbers():
    result = distal.compare(EXAMPLES / "penguins.csv", target="species", keep=["year"])
    assert {"gower", "euclidean, zscore (numeric columns)"} <= set(result.table.index)
    assert "rows 4 and 272" in " ".join(result.notes)
    assert result.table["agreement"].iloc[0] > 0.95


def test_a_choice_that_cannot_work_is_skipped_with_its_reason(table):
    with pytest.warns(distal.DistalWarning, match="Skipped braycurtis, zscore: .*negative"):
        result = distal.compare(table, ["minkowski", "braycurtis"], ["zscore"], "kind", p=3)
    assert list(result.table.index) == ["minkowski p=3, zscore"]


def test_a_large_table_is_sampled_with_its_target():
    rows = np.random.default_rng(3).normal(size=(2500, 2))
    result = distal.compare(rows, "euclidean", target=rows[:, 0] > 0)
    assert "2,000 of the 2,500" in result.notes[0]
    assert result.table["agreement"].iloc[0] > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["euclidian"]}, "Did you mean 'euclidean'"),
        ({"scales": ["zscor"]}, "Did you mean 'zscore'"),
        ({"target": "knid"}, "knid"),
        ({"target": [1, 2]}, "one value a row"),
        ({"target": ["same"] * 60}, "1 distinct"),
        ({"metrics": "braycurtis"}, "no choice can measure"),
    ],
)
def test_bad_requests_are_refused(table, options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.compare(table, **options)


def test_a_kept_column_that_is_held_as_typed_still_counts_as_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "x,dose\n" + "".join(f"{x**1.1},{x / 4:.2f}\n" for x in [*range(10), *range(50, 60)])
    )
    result = distal.fit(path, keep="dose").cluster(k=2)
    assert result.table["dose"].iloc[2] == "0.50"
    assert result.profile()["dose"].tolist() == [4.5 / 4, 54.5 / 4]
    assert "R squared" in distal.compare(path, ["euclidean"], target="dose").findings[0]
