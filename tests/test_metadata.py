"""Metadata, joined by label to tables, transposed tables and matrices of distances."""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import distal
from distal import DistalError
from distal.files.read.metadata import join_metadata

SITES = ["s1", "s2", "s3", "s4", "s5", "s6"]
SOILS = ["clay", "clay", "sand", "sand", "peat", "peat"]
COUNTS = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (6, 4)), pd.Index(SITES, name="site"), list("abcd"))
ABOUT = pd.DataFrame({"site": SITES, "soil": SOILS, "ph": [4.5, 5.0, 6.5, 7.25, 3.5, 3.75]}).iloc[[3, 0, 5, 1, 4, 2]]
PLAIN = distal.fit(COUNTS, "braycurtis")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    COUNTS.to_csv("counts.csv")
    COUNTS.T.rename_axis("taxon").to_csv("turned.csv")
    ABOUT.to_csv("about.csv", index=False)
    PLAIN.matrix().to_csv("matrix.csv")
    return tmp_path


FITS = {
    "frame": lambda **more: distal.fit(COUNTS, "braycurtis", **more),
    "file": lambda **more: distal.fit("counts.csv", "braycurtis", **more),
    "transposed": lambda **more: distal.fit("turned.csv", "braycurtis", transpose=True, **more),
    "array": lambda **more: distal.fit(COUNTS.to_numpy(), "braycurtis", labels=SITES, **more),
    "sparse": lambda **more: distal.fit(csr_array(COUNTS.to_numpy()), "braycurtis", labels=SITES, **more),
    "condensed": lambda **more: distal.precomputed(PLAIN.condensed(), labels=SITES, **more),
    "matrix file": lambda **more: distal.precomputed("matrix.csv", **more),
}


@pytest.mark.parametrize(("kind", "metadata"), list(zip(FITS, cycle([ABOUT, "about.csv", ABOUT.set_index("site")]))))
def test_its_columns_are_kept_in_the_order_of_the_rows_and_change_no_distance(folder, kind, metadata):
    space = FITS[kind](metadata=metadata)
    assert space.kept == ["soil", "ph"]
    assert space.table["soil"].tolist() == SOILS
    assert space.interpreted_table["ph"].tolist() == [4.5, 5.0, 6.5, 7.25, 3.5, 3.75]
    np.testing.assert_allclose(space.condensed(), PLAIN.condensed())


@pytest.mark.parametrize("kind", ["file", "array", "sparse", "condensed"])
def test_results_and_saved_models_carry_it(folder, kind):
    result = FITS[kind](metadata=folder / "about.csv").cluster("average", k=2)
    assert result.table["soil"].tolist() == SOILS
    assert result.crosstab("soil").sum().to_dict() == {"clay": 2, "peat": 2, "sand": 2}
    found = result.space.nearest(k=1).table
    assert found["soil"].tolist() == [SOILS[SITES.index(site)] for site in found["neighbour"]]
    result.save("model.distal")
    assert distal.load("model.distal").table["soil"].tolist() == SOILS


def test_choices_repeat_the_fit_and_new_rows_need_no_metadata():
    space = distal.fit(COUNTS, "braycurtis", metadata=ABOUT, types={"ph": "nominal"}, keep="soil")
    again = distal.fit(COUNTS, **space.choices)
    assert again.interpreted_table["ph"].dtype == "category"
    assert again.nearest(COUNTS.iloc[2:3], k=1).table["soil"].tolist() == ["sand"]


@pytest.mark.parametrize(
    ("ours", "theirs"), [(7, "007"), ("007", 7), ("Plot A", "plot a"), ("X7", "7"), ("a.1", "a-1"), ("é", "e")]
)
def test_a_label_that_nearly_matches_is_named(ours, theirs):
    with pytest.raises(DistalError, match=f"lacks row '{ours}'.*has '{theirs}' for '{ours}'"):
        join_metadata({"name": [theirs, "z"], "soil": ["clay", "sand"]}, [ours, "z"])


def test_a_lacking_row_is_an_error_and_a_spare_one_a_note():
    with pytest.raises(DistalError, match="lacks row 's4'"):
        distal.fit(COUNTS, metadata=ABOUT.iloc[1:])
    assert any("label 's6'" in note for note in distal.fit(COUNTS.iloc[:5], metadata=ABOUT).notes)


def test_a_repeated_label_is_an_error_only_if_its_rows_differ():
    assert join_metadata(pd.concat([ABOUT, ABOUT]), SITES)[0]["soil"].tolist() == SOILS
    with pytest.raises(DistalError, match="more than one row for label 's4'"):
        join_metadata(pd.concat([ABOUT, ABOUT.iloc[:1].assign(soil="chalk")]), SITES)


def test_numbered_samples_are_not_matched_to_the_positions_of_the_metadata():
    about = pd.DataFrame({"sample": [3, 9, 1, 2], "plot": [1, 2, 3, 4]})
    assert join_metadata(about, [1, 2, 3])[0]["plot"].tolist() == [3, 4, 1]
    for samples in ([1, 2, 4, 5], [11, 12, 13, 14]):
        with pytest.raises(DistalError, match="lacks row"):
            join_metadata(about.assign(sample=samples), [1, 2, 3])


def test_a_file_of_numbered_samples_is_joined_by_their_column_wherever_it_is(folder):
    about = pd.DataFrame({"soil": SOILS[::-1], "n": [6, 5, 4, 3, 2, 1]})
    for table in (about, about.astype({"n": float}).iloc[:, ::-1]):
        table.to_csv("about.csv", index=False)
        assert join_metadata("about.csv", range(1, 7))[0]["soil"].tolist() == SOILS
    about[["soil"]].assign(ph=0.5).to_csv("about.csv", index=False)
    with pytest.raises(DistalError, match="lacks row"):
        join_metadata("about.csv", range(1, 6))


def test_frames_are_joined_by_their_bare_indices():
    about = pd.DataFrame({"name": SITES, "soil": SOILS}, range(1, 7)).iloc[::-1]
    assert distal.fit(COUNTS.set_axis(range(1, 7)), metadata=about).table["soil"].tolist() == SOILS
    space = distal.fit(COUNTS.reset_index(drop=True).iloc[[4, 0, 3]], metadata={"soil": SOILS})
    assert space.table["soil"].tolist() == ["peat", "clay", "sand"]


def test_rows_without_labels_are_paired_in_order_only_with_metadata_that_has_none():
    assert distal.fit(COUNTS.to_numpy(), metadata={"soil": SOILS}).table["soil"].tolist() == SOILS
    with pytest.raises(DistalError, match="no labels to join"):
        distal.fit(COUNTS.to_numpy(), metadata=ABOUT.reset_index(drop=True))
    with pytest.raises(DistalError, match="no labels to join"):
        distal.fit(COUNTS.to_numpy(), metadata={"n": [2, 1, 3, 6, 5, 4], "soil": SOILS})


def test_a_column_of_the_same_name_is_renamed_unless_it_is_the_same():
    space = distal.fit(COUNTS.assign(soil=SOILS), "braycurtis", keep="soil", metadata=ABOUT.rename(columns={"ph": "a"}))
    assert space.kept == ["soil", "a (2)"]


def test_the_file_is_never_written_over(folder):
    with pytest.raises(DistalError, match="is an input"):
        distal.fit(COUNTS, metadata="about.csv").save("about.csv")
