"""A cutoff or radius past all that the measure can give."""

import numpy as np
import pytest

import distal
from distal.cli.app import main
from distal.formulas.catalogue import CATALOGUE

pytestmark = pytest.mark.filterwarnings("ignore::distal.DistalWarning")
BITS = np.random.default_rng(0).integers(0, 2, (12, 20))
PAST = "past the range"


def calls(space):
    yield space.within
    yield lambda cutoff: space.cluster("butina", cutoff=cutoff)
    yield lambda cutoff: space.cluster(cutoff=cutoff)
    yield lambda cutoff: space.tree("centroid").cut(cutoff=cutoff)


def ends_at(space, highest):
    for call in calls(space):
        call(highest), call(np.inf)
        with pytest.raises(distal.DistalError, match=PAST):
            call(highest * 1.01)


@pytest.mark.parametrize("measure", CATALOGUE.values(), ids=CATALOGUE)
def test_the_declared_top_is_that_of_the_described_range(measure):
    top = measure.range.removeprefix("0 to ").replace("the number of columns", "1").replace("the longer length", "inf")
    top = top.replace("the span of the positions", "inf").replace(" times the radius", " * 6371.0088")
    assert measure.highest == pytest.approx(eval(top, vars(np)))


@pytest.mark.parametrize(
    ("metric", "options", "highest"),
    [
        ("hamming", {}, 1),
        ("pearson", {}, 2),
        ("pearson", {"factor": 10, "power": 2}, 40),
        ("jaccard", {"factor": 100}, 100),
        ("jaccard", {"undefined": 5}, 5),
        ("canberra", {}, 20),
        ("canberra", {"weights": [3] * 19 + [0]}, 57),
        ("jensenshannon", {"base": 2}, 1),
    ],
)
def test_every_call_refuses_a_threshold_past_the_range(metric, options, highest):
    ends_at(distal.fit(BITS, metric, **options), highest)


def test_similarities_end_at_2_unless_some_are_below_minus_1():
    ends_at(distal.precomputed(np.corrcoef(BITS), similarity=True), 2)
    ends_at(distal.precomputed(np.corrcoef(BITS), similarity=True, factor=50), 100)
    assert len(distal.precomputed([0.5, -9, -20], similarity=True).within(15)) == 2


def test_ward_and_unbounded_measures_take_any_cutoff():
    assert distal.fit(BITS, "hellinger").cluster("ward", cutoff=70).k == 1
    assert distal.fit(BITS, "hellinger").tree("Ward").cut(cutoff=70).max() == 0
    assert distal.fit(BITS, "manhattan").cluster(cutoff=1e9).k == distal.precomputed([1.0, 2, 3]).cluster(cutoff=9).k


@pytest.mark.parametrize(("command", "flag"), [("cluster", "--cutoff"), ("nearest", "--within")])
def test_the_command_turns_a_count_of_columns_into_a_share(tmp_path, capsys, command, flag):
    np.save(tmp_path / "bits.npy", BITS)
    with pytest.raises(SystemExit, match="2"):
        main([command, str(tmp_path / "bits.npy"), "--metric", "hamming", flag, "7"])
    error = capsys.readouterr().err
    assert f"{flag} 7 is {PAST}" in error
    assert "7 of 20 is 0.35" in error
