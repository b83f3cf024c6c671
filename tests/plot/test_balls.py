from math import gamma, inf

import numpy as np
import pytest

import distal
from distal.formulas.catalogue import CATALOGUE


def area(ax):
    x, y = ax.collections[0].get_paths()[0].vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def test_the_gallery_has_the_area_of_each_minkowski_ball():
    expected = [4 * gamma(1 + 1 / p) ** 2 / gamma(1 + 2 / p) for p in (1, 2, 3, 4, 20, inf)]
    assert [area(ax) for ax in distal.plot.gallery().axes] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("metric", "options", "expected"),
    [
        ("euclidean", {"radius": 30, "centre": (100, -5)}, 900 * np.pi),
        ("euclidean", {"w": [1e-4, 4e-4]}, 5000 * np.pi),
        ("minkowski", {"p": 0.5}, 2 / 3),
        ("mahalanobis", {"VI": [[2, 1], [1, 2]]}, np.pi / 3**0.5),
        (distal.Measure("tenfold", term=lambda x, y: 10 * abs(x - y)), {}, 0.02),
    ],
)
def test_the_whole_ball_is_in_the_picture(metric, options, expected):
    assert area(distal.plot.unit_ball(metric, **options).axes[0]) == pytest.approx(expected, rel=0.01)


PICTURED = [name for name, measure in CATALOGUE.items() if measure.has_formula]


@pytest.mark.parametrize("name", [name for name in PICTURED if name not in ("mahalanobis", "seuclidean")])
def test_every_measure_has_a_picture(name):
    options = {"tree": "(0:1,1:2);"} if "tree" in CATALOGUE[name].options else {}
    ax = distal.plot.unit_ball(name, **options).axes[0]
    assert ax.get_title("left") == name
    assert len(ax.lines) == 4 or len(ax.collections[0].get_paths()[0])


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("mahalanobis", {}, "Give VI"),
        ("l2", {"radius": -1}, "not a radius"),
        ("l2", {"centre": (1, 2, 3)}, "two numbers"),
    ],
)
def test_bad_requests_are_refused(metric, options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.plot.unit_ball(metric, **options)
