"""What `fit` and `precomputed` take beside plain tables: AnnData, labelled matrices, pairs, and turned data."""

import gzip
from itertools import combinations, product

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from spreadsheets import as_csv, save_xlsx

import distal
from distal import DistalError
from distal.cli.app import main

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")

RNG = np.random.default_rng(0)
X = RNG.poisson(0.8, (24, 7)) * RNG.random((24, 7))
GENES, CELLS = ["ID", *(f"g{i}" for i in range(6))], [f"c{i}" for i in range(24)]


def command(capsys, *words):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, words)))
    out, err = capsys.readouterr()
    assert ending.value.code == 0, err
    return [line.split(",") for line in out.splitlines()]


@pytest.fixture(params=[np.array, sparse.csr_matrix, sparse.csc_matrix])
def cells(request):
    obs = pd.DataFrame({"batch": pd.Categorical(list("ab") * 12), "depth": X.sum(axis=1), "well": CELLS[::-1]}, CELLS)
    var = pd.DataFrame({"chromosome": list("1122XXY")}, GENES)
    return anndata.AnnData(
        request.param(X), obs, var, layers={"log": request.param(np.log1p(X))}, obsm={"pca": X[:, :2]}
    )


def write_h5ad(data, path):
    def plain(frame):  # Some versions of anndata cannot write pandas 3's strings.
        columns = {
            name: pd.Categorical(cells, pd.Index(sorted(set(cells)), object))
            if cells.dtype.kind == "O"
            else cells.array
            for name, cells in frame.items()
        }
        return pd.DataFrame(columns, frame.index.astype(object))

    data.obs, data.var = plain(data.obs), plain(data.var)
    data.write_h5ad(path)
    return path


class TestAnnData:
    def test_x_is_measured_and_obs_is_kept(self, cells):
        space = distal.fit(cells, "manhattan")
        assert sparse.issparse(space.values) == sparse.issparse(cells.X)
        assert (list(space.labels), space.columns, space.kept) == (CELLS, GENES, ["batch", "depth", "well"])
        cells.X[0, :] *= 2
        cells.obs["depth"] = 0
        assert_allclose(space.condensed(), pdist(X, "cityblock"))
        assert_allclose(space.cluster(k=2).table["depth"], X.sum(axis=1))
        assert set(space.kept) <= set(space.nearest(k=1).table)

    def test_results_line_up_with_obs_whatever_labels_the_rows(self, cells):
        result = distal.fit(cells, id="well").cluster(k=3)
        cells.obs["cluster"] = result.table["cluster"]
        assert list(result.space.labels) == CELLS[::-1]
        assert cells.obs["cluster"].tolist() == result.labels.tolist()
        assert list(result.space.matrix(cells[:3]).index) == CELLS[::-1][:3]

    @pytest.mark.parametrize(("layer", "values"), [("log", np.log1p(X)), ("pca", X[:, :2]), ("obsm/pca", X[:, :2])])
    def test_layer_holds_for_new_rows_and_saved_models(self, cells, tmp_path, layer, values):
        distal.fit(cells, "manhattan", layer=layer).cluster(k=2).save(tmp_path / "model")
        result = distal.load(tmp_path / "model")
        assert_allclose(result.space.matrix(cells[:5]), cdist(values[:5], values, "cityblock"))
        assert result.assign(cells[:5])[["batch", "cluster"]].to_dict("list") == (
            result.table[["batch", "cluster"]].iloc[:5].to_dict("list")
        )

    def test_new_rows_are_matched_by_gene(self, cells):
        space, wanted = distal.fit(cells[:, :6], "manhattan"), cdist(X[:4, :6], X[:, :6], "cityblock")
        for form in (np.array, sparse.csr_matrix):
            new = anndata.AnnData(form(X[:4, ::-1]), var=pd.DataFrame(index=GENES[::-1]))
            assert_allclose(space.matrix(new), wanted)
            with pytest.raises(DistalError, match="lack the fitted column 'ID'"):
                space.matrix(new[:, :6])
        assert_allclose(space.matrix(pd.DataFrame(X[:4], columns=GENES).iloc[:, ::-1]), wanted)

    def test_columns_go_by_name(self, cells):
        assert_allclose(distal.fit(cells, "manhattan", keep="g5").condensed(), pdist(X[:, :6], "cityblock"))
        assert_allclose(distal.fit(cells, "manhattan", weights={"g5": 0}).condensed(), pdist(X[:, :6], "cityblock"))
        assert "depth" in distal.fit(cells, types={"depth": "numeric"}).columns
        assert distal.fit(cells, keep="batch").kept == ["batch", "depth", "well"]

    def test_transposing_keeps_var(self, cells):
        space = distal.fit(cells, "manhattan", transpose=True)
        assert (list(space.labels), space.kept) == (GENES, ["chromosome"])
        assert_allclose(space.matrix(cells), squareform(pdist(X.T, "cityblock")))

    def test_a_file_in_python_and_in_the_commands(self, cells, tmp_path, capsys):
        path, model = write_h5ad(cells, tmp_path / "cells.h5ad"), tmp_path / "model"
        (packed := tmp_path / "cells.gz").write_bytes(gzip.compress(path.read_bytes()))
        for data in (path, packed, anndata.read_h5ad(path, backed="r")):
            assert_allclose(distal.fit(data, "manhattan").condensed(), pdist(X, "cityblock"))
        wanted = list(map(str, distal.fit(cells, layer="log").cluster(k=3).labels))
        for words in (
            ["cluster", path, "--layer", "log", "-k", 3, "--save", model, "--report", tmp_path / "r.html"],
            ["assign", model, path],
        ):
            header, *rows = command(capsys, *words)
            assert "batch" in header
            assert [row[header.index("cluster")] for row in rows] == wanted

    def test_refusals(self, cells, tmp_path):
        with pytest.raises(DistalError, match=r"unknown layer 'pcaa'\. Did you mean 'pca'"):
            distal.fit(cells, layer="pcaa")
        with pytest.raises(DistalError, match="single table"):
            distal.fit(X, layer="pca")
        path = write_h5ad(cells, tmp_path / "cells.h5ad")
        path.write_bytes(path.read_bytes()[:2000])
        with pytest.raises(DistalError, match=r"damaged \.h5ad"):
            distal.fit(path)


def test_scikit_bio_distance_matrix(tmp_path):
    from skbio import DistanceMatrix

    matrix = DistanceMatrix(pdist(X[:4]), ["7.1", "7.10", "3", "007"])
    for data in (matrix, matrix.write(str(tmp_path / "d.tsv"))):
        space = distal.precomputed(data)
        assert tuple(space.labels) == matrix.ids
        assert_allclose(space.condensed(), pdist(X[:4]))
    assert_allclose(distal.fit(matrix).condensed(), pdist(X[:4]))


SQUARE = squareform([1, 2, 6, 1.5, 5, 4])


@pytest.mark.parametrize("labels", [["7.1", "7.10", "7.2", "7.20"], ["31", "7", "112", "54"], ["0", "1", "2", "x"]])
@pytest.mark.parametrize("layout", ["blank", "OTU", "no corner", "top only", "side only", "triangle"])
def test_a_matrix_keeps_its_labels_as_typed(tmp_path, layout, labels):
    cells = np.where(np.tri(4) > 0, SQUARE.astype(str), "") if layout == "triangle" else SQUARE
    rows = [[label] * (layout != "top only") + list(row) for label, row in zip(labels, cells.tolist(), strict=True)]
    corner = {"blank": [""], "OTU": ["within"], "triangle": [""]}.get(layout, [])
    rows = rows if layout == "side only" else [corner + labels, *rows]
    (path := tmp_path / "d.csv").write_text(as_csv(rows))
    for data in [path] + [save_xlsx(tmp_path / "d.xlsx", convert=str, data=rows)] * (layout != "no corner"):
        space = distal.precomputed(data)
        assert list(map(str, space.labels)) == labels
        assert_allclose(space.matrix(), SQUARE)


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("values", [SQUARE, squareform([1, 2, 3, 3, 2, 1])])
def test_a_matrix_without_labels_is_neither_labelled_nor_pairs(tmp_path, n, values):
    np.savetxt(path := tmp_path / "d.csv", square := values[:n, :n], "%g", ",")
    for data in (path, square.tolist(), pd.DataFrame(square)):
        assert_allclose(distal.precomputed(data).matrix(), square)


class TestPairs:
    @pytest.mark.parametrize(
        "labels", ["ab", "cab", [3, 1, 2], ["7.1", "7.10", "7.2", "8"], ["1", "2", "3", "x"], "qwerty"]
    )
    @pytest.mark.parametrize("melted", [False, True])
    def test_a_list_a_frame_and_a_file(self, tmp_path, labels, melted):
        square, n = squareform(pdist(X[: len(labels)])), len(labels)
        places = product(range(n), repeat=2) if melted else combinations(range(n), 2)
        pairs = [(labels[i], labels[j], square[i, j].item()) for i, j in places]
        (bare := tmp_path / "bare.tsv").write_text(as_csv(pairs, "\t"))
        (headed := tmp_path / "headed.csv").write_text(as_csv([["from", "to", "km"], *pairs]))
        for data in (pairs, pd.DataFrame(pairs), bare, headed):
            space = distal.precomputed(data)
            assert list(map(str, space.labels)) == list(map(str, labels))
            assert_allclose(space.matrix(), square)

    def test_any_order_and_distals_own_table(self, tmp_path, capsys):
        table = distal.fit(pd.DataFrame(X, CELLS), "euclidean").within(99).table.sample(frac=1, random_state=0)
        assert_allclose(distal.precomputed(table).matrix().loc[CELLS, CELLS], squareform(pdist(X)))
        table.to_csv(path := tmp_path / "pairs.csv", index=False)
        assert len(command(capsys, "cluster", path, "--precomputed", "-k", 2)) == 25

    def test_similarities_and_pairs_left_out(self):
        pairs = [("a", "a", 1), ("a", "b", 0.75), ("b", "c", 0.5)]
        assert distal.precomputed(pairs, similarity=True, undefined=1).condensed().tolist() == [0.25, 1, 0.5]

    @pytest.mark.parametrize(
        ("more", "message"),
        [
            ([("c", "d", 1), ("a", "d", 1)], "lacks 1 of the 6 pairs of its 4 labels, such as rows 'b' and 'd'"),
            ([("a", "b", 1)], "rows 'a' and 'b' is listed twice"),
            ([("b", "a", 9)], "rows 'b' and 'a' has 1 one way and 9 the other"),
            ([("c", "c", 1)], "rows 'c' and 'c' has the value 1, and must have 0"),
            ([("c", "a", "far")], "rows 'c' and 'a' has the value 'far', which is not a number"),
            ([("c", None, 1)], "pair 4 of the list lacks a label"),
            ([("c", "d")], r"item 3 of the list is \('c', 'd'\)"),
        ],
    )
    def test_refusals(self, more, message):
        with pytest.raises(DistalError, match=message):
            distal.precomputed([("a", "b", 1), ("a", "c", 2), ("b", "c", 3), *more])

    def test_three_columns_of_observations_are_sent_to_fit(self):
        for data in (RNG.random((30, 3)), RNG.integers(0, 5, (30, 3))):
            with pytest.raises(DistalError, match="fit instead"):
                distal.precomputed(data)


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_array, pd.DataFrame, lambda x: pd.DataFrame(x, CELLS).reset_index()]
)
def test_transpose_turns_the_fitted_rows_and_new_ones(form):
    space = distal.fit(form(X), "manhattan", transpose=True)
    assert_allclose(space.condensed(), pdist(X.T, "cityblock"))
    assert_allclose(space.matrix(form(X[:, :3] + 1)), cdist(X.T[:3] + 1, X.T, "cityblock"))
    assert_allclose(space.matrix(X[:, 0]), cdist(X.T[:1], X.T, "cityblock"))


def test_a_transposed_model_takes_new_rows_either_way_round(tmp_path, capsys):
    frame, model = pd.DataFrame(X, CELLS, list("abcdefg")), tmp_path / "model"
    frame.assign(remark="x").to_csv(columns := tmp_path / "columns.csv")
    frame.T.to_csv(rows := tmp_path / "rows.csv")
    fitted = command(capsys, "cluster", columns, "--transpose", "--keep", "remark", "-k", 2, "--save", model)
    for words in ([columns], [columns, "--transpose", "--keep", "remark"], [rows]):
        assigned = command(capsys, "assign", model, *words)
        assert [(row[0], row[-3]) for row in assigned[1:]] == [(row[0], row[-1]) for row in fitted[1:]]


def test_a_matrix_of_three_rows_with_decimal_commas_is_no_list_of_pairs(tmp_path):
    (path := tmp_path / "matrix.csv").write_text("a;b;c\n0;0,25;0,5\n0,25;0;0,75\n0,5;0,75;0\n")
    assert distal.precomputed(path).matrix().loc["a"].tolist() == [0, 0.25, 0.5]


def test_three_pairs_whose_labels_are_equal_as_numbers(tmp_path):
    (path := tmp_path / "pairs.tsv").write_text("7.1\t7.10\t.5\n7.1\tb\t.2\n7.10\tb\t.4\n")
    assert distal.precomputed(path).matrix().loc["b"].to_dict() == {"7.1": 0.2, "7.10": 0.4, "b": 0}
