"""The verdict: one cloud is no groups, plain groups are, and the null models keep what they should."""

import warnings

import numpy as np
import pandas as pd
import pytest
from cloud_tables import CLOUDS, GROUPS, blobs, slanted
from scipy import sparse, stats
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_moons
from sklearn.metrics import silhouette_samples

import distal
from distal.analysis.verdict.indices import Separation
from distal.analysis.verdict.judgement import judge
from distal.analysis.verdict.nulls import copula_null, occupancy_null
from distal.analysis.verdict.unimodal import UnimodalMargin, split_evidence
from distal.cluster.methods import METHODS
from distal.files.model.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")
rng = np.random.default_rng
SIZES = [(50, 4), (120, 1), (200, 12)]


def test_one_cloud_is_no_groups_nine_times_in_ten_and_never_clear():
    verdicts = [distal.fit(make(rng(n), n, p)).cluster().verdict for make in CLOUDS.values() for n, p in SIZES]
    assert verdicts.count("none") >= 0.9 * len(verdicts)
    assert "clear" not in verdicts


@pytest.mark.parametrize("kind", GROUPS)
def test_well_separated_groups_are_never_no_groups(kind):
    verdicts = [distal.fit(GROUPS[kind](rng(n), n, p)).cluster().verdict for n, p in SIZES]
    assert "none" not in verdicts
    assert "clear" in verdicts


def test_groups_in_a_column_are_named_when_the_clusters_miss_them():
    table = pd.DataFrame(GROUPS["in one column"](rng(0), 100, 3), columns=["dose", "noise", "loud"])
    result = distal.fit(table * [1, 1, 1000], "euclidean").cluster(k=2)
    assert result.verdict == "weak"
    assert "column 'dose'" in result.verdict_reason


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if "k" in method.counted_by])
def test_every_method_is_judged(method):
    tables = rng(1).normal(size=(150, 3)), blobs(rng(1), 150, 3)
    assert [distal.fit(x, "euclidean").cluster(method, k=3).verdict for x in tables] == ["none", "clear"]


def test_clusters_from_a_cutoff_are_judged_however_many_and_small():
    cloud = rng(2).normal(size=(600, 4))
    pairs = np.repeat(cloud[:300], 2, axis=0) + cloud / 500
    assert distal.fit(cloud, "euclidean").cluster("butina", cutoff=1.2).verdict == "none"
    assert distal.fit(pairs, "euclidean").cluster("butina", cutoff=0.05).verdict == "clear"


def test_curved_groups_are_groups():
    moons = make_moons(300, noise=0.04, random_state=0)[0]
    assert distal.fit(moons, "euclidean").cluster("single", k=2).verdict != "none"


def test_a_small_group_in_a_large_table_is_in_the_sample():
    table = blobs(rng(3), 6000, 5, (499, 1))
    assert distal.fit(table, "euclidean").cluster("single", k=2).verdict != "none"


def test_leaving_the_rows_between_clusters_unlabelled_makes_no_groups():
    space = distal.fit(x := rng(4).normal(size=(300, 2)), "euclidean")
    labels = np.where(abs(x[:, 0]) < 0.7, -1, x[:, 0] > 0)
    assert judge(space.source, space.types, labels, {"method": "kmeans"}, chose_k=False).level == "none"


def flags(grouped):
    """150 rows of 240 flags, whose numbers of flags vary widely."""
    odds = np.where(np.arange(240) % 3 == np.arange(150)[:, None] % 3, 0.3, 0.01) if grouped else 0.08
    return (rng(5).random((150, 240)) < odds * rng(6).uniform(0.5, 2, (150, 1))) | np.eye(150, 240, dtype=bool)


def numbers(grouped, p=8):
    return blobs(rng(5), 150, p) if grouped else slanted(rng(5), 150, p)


def words(grouped):
    letters = rng(5).choice(list("abcdefghijkl"), (150, 12))
    letters[:, :9] = letters[np.arange(150) % 3 if grouped else np.arange(150), :9]
    return ["".join(word) for word in letters]


KINDS = {
    "bits": lambda grouped: distal.fit(distal.Bits.from_dense(flags(grouped)), "jaccard"),
    "sparse": lambda grouped: distal.fit(sparse.csr_array(flags(grouped) * rng(7).random((150, 240))), "cosine"),
    "gaps": lambda grouped: distal.fit(np.where(rng(7).random((150, 8)) < 0.1, np.nan, numbers(grouped)), "manhattan"),
    "float32": lambda grouped: distal.fit(numbers(grouped).astype(np.float32), "euclidean"),
    "huge": lambda grouped: distal.fit(numbers(grouped) * 1e200, "euclidean"),
    "wide": lambda grouped: distal.fit(numbers(grouped, 1200), "euclidean"),
    "function": lambda grouped: distal.fit(numbers(grouped)[:60], lambda u, v: abs(u - v).sum()),
    "strings": lambda grouped: distal.fit(words(grouped), "levenshtein"),
    "text in a table": lambda grouped: distal.fit({"w": words(grouped)}, "gower", types={"w": "text"}),
    "matrix": lambda grouped: distal.precomputed(pdist(numbers(grouped))),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows_is_judged(kind):
    cloud, groups = (KINDS[kind](grouped).cluster("kmedoids", k=3) for grouped in (False, True))
    assert (cloud.verdict, groups.verdict) == ("none", "clear")
    from_columns = kind in ("bits", "sparse", "gaps", "float32", "huge")
    assert ("rests on the distances alone" in groups.verdict_reason) != from_columns


def test_places_astride_the_date_line_are_one_cloud():
    places = {"lat": rng(8).normal(-17, 2, 200), "lon": rng(9).normal(0, 3, 200) % 360 - 180}
    assert distal.fit(places, "haversine").cluster(k=2).verdict == "none"


def test_ties_that_give_a_perfect_silhouette_are_no_groups():
    space = distal.fit(rng(8).normal(size=(300, 4)), "kendall")
    for result in (space.cluster(k=24), distal.precomputed(space.condensed()).cluster(k=24)):
        assert result.silhouette == pytest.approx(1)
        assert result.verdict == "none"


def test_rows_with_hardly_any_values_are_no_groups():
    table = np.full((200, 10), np.nan)
    table[np.arange(200), np.arange(200) % 10] = rng(9).normal(size=200)
    result = distal.fit(table, "manhattan", undefined=1000).cluster("average", k=10)
    assert result.silhouette > 0.95
    assert result.verdict == "none"


@pytest.mark.parametrize(("rows", "k"), [(1, 1), (3, 2), (6, 6), (40, 1), (40, 40)])
def test_where_there_is_nothing_to_compare_there_are_no_groups(rows, k):
    assert distal.fit(rng(0).random((rows, 2)), "euclidean").cluster("kmedoids", k=k).verdict == "none"


def test_no_groups_warns_and_leads_the_notes_only_where_k_was_chosen():
    space = distal.fit(rng(10).normal(size=(100, 3)))
    with pytest.warns(distal.DistalWarning, match="Verdict: none"):
        assert space.cluster().notes[0].startswith("Verdict: none")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        given = space.cluster("ward", k=3)
        assert "_verdict" not in vars(given)
        assert given.verdict == "none"
        assert not any("Verdict" in note for note in [*space.notes, *given.notes])
        assert distal.fit(blobs(rng(10), 100, 3)).cluster().notes[0].startswith("Verdict: clear")


def test_the_draws_do_not_depend_on_threads(monkeypatch):
    scored, of = [], Separation.of
    monkeypatch.setattr(Separation, "of", lambda *arguments: scored.append(of(*arguments)) or scored[-1])
    for threads in (1, 3):
        assert distal.fit(slanted(rng(11), 900, 20), threads=threads).cluster("kmeans", k=3).verdict == "none"
    assert scored[: len(scored) // 2] == scored[len(scored) // 2 :]


def test_a_model_keeps_its_verdict_and_one_without_works_it_out(tmp_path):
    distal.fit(blobs(rng(12), 60, 3)).cluster(k=3).save(path := tmp_path / "m.distal")
    document = read_archive(path)
    assert document["clustering"]["verdict"]["level"] == "clear"
    document["clustering"]["verdict"]["level"] = "weak"
    write_archive(path, document)
    assert distal.load(path).verdict == "weak"
    document["clustering"]["verdict"]["level"] = "superb"
    write_archive(path, document)
    with pytest.raises(distal.DistalError, match="verdict"):
        distal.load(path)
    del document["clustering"]["verdict"]
    write_archive(path, document)
    assert distal.load(path).verdict == "clear"


@pytest.mark.parametrize("seed", range(5))
def test_a_margin_is_the_isotonic_fit_on_each_side_of_its_mode(seed):
    margin = UnimodalMargin.of(np.r_[rng(seed).gamma(2, size=80), rng(seed).normal(15, 1, 30)])
    widths = np.diff(margin.edges)
    wide = widths > 1e-9
    raw, smooth = (np.diff(mass)[wide] / widths[wide] for mass in (margin.below / 110, margin.cumulative))

    def with_mode_at(top):
        rising = isotonic_regression(raw[:top], weights=widths[wide][:top]).x
        falling = isotonic_regression(raw[top + 1 :], weights=widths[wide][top + 1 :], increasing=False).x
        return np.r_[rising, raw[top], falling]

    assert any(np.allclose(smooth, with_mode_at(top), rtol=1e-6) for top in range(1, len(raw) - 1))


def test_a_cloud_keeps_margins_correlations_and_gaps_and_loses_the_groups():
    base, kind = slanted(rng(13), 1500, 2), np.arange(1500) % 3
    table = np.c_[
        np.exp(base[:, 0]), np.clip(np.rint(base[:, 1] / 2), -3, 3), kind, 20 * kind + rng(14).normal(size=1500)
    ]
    table[::10, 0] = np.nan
    drawn = copula_null(table, np.array([False, False, True, False]))(rng(0))
    np.testing.assert_array_equal(np.isnan(drawn), np.isnan(table))
    assert stats.ks_2samp(drawn[:, 0], table[:, 0], nan_policy="omit").statistic < 0.06
    assert set(drawn[:, 1]) <= set(table[:, 1])
    assert sorted(drawn[:, 2]) == sorted(kind)
    before, after = (pd.DataFrame(x).corr("spearman") for x in (table, drawn))
    assert after.loc[0, 1] == pytest.approx(before.loc[0, 1], abs=0.04)
    assert abs(after.loc[2, 3]) < 0.1
    assert split_evidence(table[:, 3], 5) > 100 > 6 > split_evidence(drawn[:, 3], 5)


def test_a_cloud_of_flags_keeps_the_sizes_of_rows_and_the_frequencies_of_columns():
    table = rng(15).random((800, 100)) < rng(16).uniform(0.02, 0.3, 100) * rng(17).uniform(0.2, 2, (800, 1))
    drawn = occupancy_null(table.astype(float))(rng(0))
    assert stats.ks_2samp(drawn.sum(axis=1), table.sum(axis=1)).statistic < 0.07
    np.testing.assert_allclose(drawn.mean(axis=0), table.mean(axis=0), atol=0.06)


@pytest.mark.parametrize(
    "column",
    [
        np.r_[rng(0).integers(1, 6, 300), [3.02] * 9],
        np.log1p(rng(0).poisson(1, 300)),
        rng(0).standard_t(2, 300).clip(-3, 3),
        np.rint(rng(0).normal(size=300) * 3) / 10 * (1 + 1e-9 * rng(1).integers(0, 2, 300)),
    ],
    ids=["filled with the mean", "logs of counts", "clipped", "rounded in two ways"],
)
def test_heaps_of_equal_values_are_no_split(column):
    assert split_evidence(column, 5) < 6


def test_the_silhouette_is_scikit_learns_with_each_cluster_weighted_by_the_root_of_its_size():
    square, labels = squareform(pdist(rng(18).random((45, 3)))), np.repeat([0, 1, 2], [25, 16, 4])
    means = pd.Series(silhouette_samples(square, labels, metric="precomputed")).groupby(labels).mean()
    assert Separation.of(square, square**2, labels).silhouette == pytest.approx(np.average(means, weights=[5, 4, 2]))
