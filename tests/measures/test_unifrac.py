"""UniFrac, against a plain loop over the branches in exact arithmetic, and against scikit-bio's answers."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from catalogue_cases import each_type
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform

import distal
from distal.cli.app import main

FORMS = {
    "unifrac": ("unifrac", {}),
    "raw": ("weighted_unifrac", {}),
    "normalised": ("weighted_unifrac", {"normalize": True}),
}
each_form = pytest.mark.parametrize("form", FORMS)
TREE = "((a:1,b:2):3,(c:1,d:1):4);"
SAMPLES = pd.DataFrame([[1, 0, 0, 0], [1, 3, 0, 1], [0, 0, 0, 0], [0, 0, 0, 0]], columns=list("abcd"))
#: From scikit-bio 0.7.4's beta_diversity.
REFERENCE = {"unifrac": [7 / 11, 1, 1, 1, 1, 0], "raw": [3.6, 4, 4, 4.8, 4.8, 0], "normalised": [9 / 22, 1, 1, 1, 1, 0]}


def pdist(form, rows, tree=TREE, **options):
    name, own = FORMS[form]
    return distal.pdist(rows, name, tree=tree, **own, **options)


def random_tree(n_tips, rng):
    """Return Newick text with forks of one to three children, and each branch as its length and its tips."""
    clades, branches = [(str(tip), [tip]) for tip in range(n_tips)], []
    while len(clades) > 1:
        children = [clades.pop(rng.integers(len(clades))) for _ in range(min(len(clades), rng.integers(1, 4)))]
        lengths = (rng.exponential(size=len(children)) * (rng.random(len(children)) > 0.1)).tolist()
        branches += [(length, tips) for length, (_, tips) in zip(lengths, children, strict=True)]
        text = ",".join(f"{text}:{length!r}" for length, (text, _) in zip(lengths, children, strict=True))
        clades.append((f"({text})0.95", [tip for _, tips in children for tip in tips]))
    return clades[0][0] + ";", branches


def exact(form, rows, branches):
    def shares(row):
        row = [Fraction(value) for value in row]
        size = sum(row) or 1
        below = [sum(row[tip] for tip in tips if tip < len(row)) / size for _, tips in branches]
        return [
            Fraction(length) * (share > 0 if form == "unifrac" else share)
            for (length, _), share in zip(branches, below, strict=True)
        ]

    for x, y in combinations([np.array(shares(row)) for row in rows.tolist()], 2):
        whole = {"unifrac": np.maximum(x, y).sum(), "raw": 1, "normalised": (x + y).sum()}[form]
        yield float(np.abs(x - y).sum() / (whole or 1))


@each_form
def test_the_answers_of_scikit_bio_with_empty_samples(form):
    assert_allclose(pdist(form, SAMPLES), REFERENCE[form])
    assert_allclose(pdist(form, SAMPLES[list("dbca")]), REFERENCE[form])
    assert_allclose(pdist(form, SAMPLES.to_numpy(), taxa=list("abcd")), REFERENCE[form])


@each_type
@each_form
def test_hard_samples_on_a_tree_with_spare_tips(form, dtype):
    rng = np.random.default_rng(0)
    text, branches = random_tree(420, rng)
    rows = (rng.poisson(3, (7, 400)) * (rng.random((7, 400)) < 0.6)).astype(dtype)
    rows[1], rows[2], rows[3], rows[4] = (
        rows[0],
        rows[0] * (1 + 1e-5 * rows[5]),
        0,
        rows[4] * (np.finfo(dtype).max / 20),
    )
    result = pdist(form, rows, text)
    assert result.dtype == dtype
    assert result[0] == 0
    assert_allclose(result, list(exact(form, rows, branches)), 1e-4 if dtype == np.float32 else 1e-10, 1e-14)
    assert_array_equal(pdist(form, sparse.csr_array(rows), text), result)


@each_form
def test_blocks_threads_and_listed_pairs_agree_bit_for_bit_and_the_axioms_hold(form):
    rng, (name, options) = np.random.default_rng(1), FORMS[form]
    text, rows = random_tree(350, rng)[0], rng.poisson(rng.exponential(0.4, (150, 350)))
    space = distal.fit(rows, name, tree=text, threads=3, **options)
    square = distal.cdist(rows, rows.copy(), name, tree=text, threads=1, **options)
    assert_array_equal(squareform(space.condensed()), square)
    first, second = rng.integers(150, size=(2, 200))
    assert_array_equal(space.source.paired(first, second), square[first, second])
    assert_array_equal(space.nearest(k=3).distances, np.sort(square)[:, 1:4])
    if "triangle" in space.measure.axioms:
        assert (square[:, None] <= square[:, :, None] + square[None] + 1e-12).all()


def test_a_ladder_of_twenty_thousand_tips():
    n = 20_000
    ladder = "(" * (n - 1) + "0:1" + "".join(f",{tip}:1):1" for tip in range(1, n)) + ";"
    rows = sparse.csr_array(([1, 1], ([0, 1], [0, n - 1])))
    assert_array_equal(pdist("raw", rows, ladder), [n])


@pytest.mark.parametrize(
    "text",
    [
        "[&R] (\r\n (a:1, 'b':2e0)'x, (y)':3[&&NHX:S=a,b],\r\n (c:1,d:1)100:4\r\n)root:0.0;\r\n",
        "((a:1,b:2):3,((c:1,d:1,e):2,f:-1):2)",
        "((a:1,b:2):3,(c:1,d:1):4):10;",
    ],
)
def test_comments_support_values_spare_tips_and_a_length_on_the_root_change_nothing(text, tmp_path):
    (path := tmp_path / "tree.nwk").write_text(text, encoding="utf-8-sig")
    for tree in (text, path, str(path)):
        assert_allclose(pdist("unifrac", SAMPLES, tree), REFERENCE["unifrac"])


def test_quoted_names_and_underscores_match_the_columns():
    named = SAMPLES.set_axis(["E. coli", "it's (b)", "c_1", 7], axis=1)
    assert_allclose(pdist("raw", named, "((E._coli:1,'it''s (b)':2):3,('c 1':1,7:1):4);"), REFERENCE["raw"])


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (None, "needs a tree"),
        ("no such file.nwk", "cannot be read: No such file"),
        ("((a:1,b:2):3,c:1);", "no tip for column 'd'"),
        ("(x:1,y:1);", "such as 'x'.*transpose"),
        ("((a:1,b:2):3,(c:1,d:1,a:1):4);", "column 'a' stands more than once"),
        ("((a:1,b:2):3,(c:1,d:1));", "above the tip of column 'c' whose length is missing"),
        ("((a:1,b:-2):3,(c:1,d:1):4);", "above the tip of column 'b' whose length"),
        ("((a:1,b:2):3,(c:1,d:1):4", "ends before its last bracket"),
        ("((a:1,b:x):3,(c:1,d:1):4);", "not a number at character 9"),
        ("(a:1,b:2):3,(c:1,d:1):4);", "out of place at character 12"),
        (TREE + TREE, "goes on after its semicolon"),
    ],
)
def test_a_bad_tree_is_explained(tree, message):
    with pytest.raises(distal.DistalError, match=message):
        pdist("unifrac", SAMPLES, tree)


def test_weights_and_gaps_are_refused_but_weight_zero_leaves_a_column_out():
    with pytest.raises(distal.DistalError, match="weights have no meaning"):
        pdist("raw", SAMPLES, w=[1, 2, 1, 1])
    with pytest.raises(distal.DistalError, match=r"column 'b'.* is missing"):
        pdist("raw", SAMPLES.replace(3, np.nan), missing="pairwise")
    assert_allclose(pdist("raw", SAMPLES.assign(depth=9), w=[1, 1, 1, 1, 0]), REFERENCE["raw"])


def test_a_model_holds_its_tree_and_new_samples_may_bring_other_tips(tmp_path):
    (path := tmp_path / "tree.nwk").write_text(TREE)
    space = distal.fit(SAMPLES.iloc[:2].drop(columns="c"), "weighted_unifrac", tree=path, normalize=True, absent=0)
    with pytest.raises(distal.DistalError, match=r"tree\.nwk"):
        space.save(path)
    space.save(tmp_path / "model.distal")
    path.unlink()
    new = pd.DataFrame({"d": [5], "c": [1], "a": [2], "b": [9]})
    expected = pdist("normalised", pd.concat([new, SAMPLES.iloc[:2]]))[:2]
    assert_allclose(distal.load(tmp_path / "model.distal").matrix(new).iloc[0], expected)


def test_a_branch_is_put_down_to_the_tips_that_differ_below_it():
    shares = distal.fit(SAMPLES.iloc[:2], "unifrac", tree=TREE).explain()
    assert_allclose(shares, np.array([0, 2, 0, 5]) / 7)


def test_the_command_reads_a_tree_for_taxa_in_rows_and_will_not_write_over_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree.txt").write_text(TREE)
    SAMPLES.set_axis(list("wxyz")).T.rename_axis("#OTU ID").to_csv("table.tsv", sep="\t")
    command = ["matrix", "table.tsv", "--transpose", "--metric", "unifrac", "--param", "tree=tree.txt", "-o"]
    for output, fails in (("out.csv", False), ("tree.txt", True)):
        with pytest.raises(SystemExit) as end:
            main([*command, output])
        assert bool(end.value.code) == fails
    assert_allclose(squareform(pd.read_csv("out.csv", index_col=0)), REFERENCE["unifrac"])
    assert "tree.txt" in capsys.readouterr().err
    assert (tmp_path / "tree.txt").read_text() == TREE
