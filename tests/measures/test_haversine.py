"""Great-circle distances, against unit vectors in 60-digit arithmetic and against scikit-learn."""

from decimal import Decimal, localcontext
from itertools import combinations
from math import atan2

import numpy as np
import pandas as pd
import pytest
from catalogue_cases import each_type
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.metrics.pairwise import haversine_distances

import distal
from distal import tuning

RADIUS = 6371.0088
PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494459")


def sine(degrees):
    term = total = angle = (degrees % 360) * PI / 180
    for k in range(1, 50):
        term *= -angle * angle / (2 * k * (2 * k + 1))
        total += term
    return total


def exact(places):
    with localcontext(prec=60):
        vectors = [
            np.array([sine(lat + 90) * sine(lon + 90), sine(lat + 90) * sine(lon), sine(lat)])
            for lat, lon in ([Decimal(float(value)) for value in place] for place in places)
        ]
        lengths = (((u - v) @ (u - v), (u + v) @ (u + v)) for u, v in combinations(vectors, 2))
        return np.array([2 * RADIUS * atan2(apart.sqrt(), together.sqrt()) for apart, together in lengths])


def scattered(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([np.degrees(np.arcsin(rng.uniform(-1, 1, n))), rng.uniform(-180, 180, n)])


def chord_points(places):
    lat, lon = np.radians(places).T
    return RADIUS * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def test_it_is_scikit_learns_times_the_radius():
    places = scattered(200)
    angles = haversine_distances(np.radians(places[:70]), np.radians(places[70:]))
    assert_allclose(distal.cdist(places[:70], places[70:], "haversine"), RADIUS * angles, 1e-11)
    assert_allclose(distal.cdist(places[:70], places[70:], "haversine", sphere_radius=1), angles, 1e-11)


@each_type
@pytest.mark.parametrize("centre", [(48.85, 2.35), (0, 180), (-33.9, -180), (89.99999, 10), (-90, 0), (1e-9, 720)])
def test_it_is_accurate_from_a_hairs_breadth_to_the_antipodes(centre, dtype):
    steps = np.random.default_rng(0).normal(size=(12, 2)) * np.logspace(-10, 1, 12)[:, None]
    near = np.add(centre, steps)
    near[::2, 1] -= 360
    places = np.vstack([[(5, 5), centre, centre], near, near * [-1, 1] + [0, 180]])
    places = np.column_stack([places[:, 0].clip(-90, 90), places[:, 1]]).astype(dtype)
    result = distal.pdist(places, "haversine")
    assert result.dtype == dtype
    assert_allclose(result, exact(places), 1e-4 if dtype == np.float32 else 1e-10, 1e-40)
    square = distal.cdist(places, places.copy(), "haversine")
    assert_array_equal(square, square.T)
    assert not square.diagonal().any()


def test_tiny_angles_integers_and_sparse_rows():
    assert_allclose(distal.pdist([[0, 0], [3e-170, 4e-170]], "haversine"), 5e-170 * RADIUS * np.pi / 180, 1e-10)
    for rows in (np.array([[0, 0], [0, 90]], np.int8), sparse.csr_array([[0, 0], [0, 90]])):
        assert_allclose(distal.pdist(rows, "haversine"), RADIUS * np.pi / 2)


@each_type
def test_the_tree_of_boxes_gives_the_sweeps_neighbours(dtype, monkeypatch):
    monkeypatch.setattr(tuning, "BOX_ROWS", 100)
    rng = np.random.default_rng(1)
    town = np.add([51.5, 179.999], rng.normal(size=(600, 2)) * 10.0 ** rng.integers(-9, -1, (600, 1)))
    places = np.vstack([scattered(600), town, town[:50]]).astype(dtype)
    space = distal.fit(places, "haversine")
    square = space.matrix().to_numpy() + np.diag(np.full(len(places), np.inf, dtype))
    found = space.nearest(k=4)
    assert space.source.remembers("boxes")
    assert_array_equal(found.distances, np.sort(square)[:, :4])
    assert_array_equal(found.indices[::9], np.argsort(square[::9], kind="stable")[:, :4])
    for radius in (1e-6, 900):
        assert_array_equal(space.source.within(radius)[:2], np.nonzero(np.triu(square <= radius)))
    lonely = distal.fit(town.astype(dtype), "haversine")
    opposite = town[:300] * [-1, 1] - [0, 180]
    assert_array_equal(lonely.nearest(opposite, k=2).distances, np.sort(lonely.matrix(opposite).to_numpy())[:, :2])


def test_ward_and_kmeans_work_on_the_chords_across_the_date_line(recwarn):
    rng = np.random.default_rng(0)
    places = np.repeat([[0, 180], [50, 10]], 20, axis=0) + rng.normal(size=(40, 2))
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    assert_allclose(distal.linkage(places, "ward", "haversine"), hierarchy.ward(chord_points(places)), 1e-9)
    space = distal.fit(places, "haversine")
    for method in ("ward", "kmeans"):
        assert_array_equal(space.cluster(method, k=2).labels, np.repeat([0, 1], 20))
    x, y, z = chord_points(places[:20]).mean(axis=0)
    centre = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    assert_allclose(space.cluster("ward", k=2).profile().iloc[0, 1:], centre)
    placed = space.cluster("kmeans", k=2).assign([[20, -150]])
    assert_allclose(placed["distance"], exact([centre, [20, -150]]))
    assert not [warning for warning in recwarn if "Euclidean" in str(warning.message)]


def test_names_say_which_column_is_the_latitude():
    frame = pd.DataFrame(scattered(9), columns=["Latitude", "lng"])
    turned, expected = frame[["lng", "Latitude"]], distal.pdist(frame.to_numpy(), "haversine")
    assert_array_equal(distal.pdist(turned, "haversine"), expected)
    assert_array_equal(distal.fit(turned, "haversine").nearest(frame, k=1).distances, 0)
    along_a_parallel = distal.fit(turned.assign(Latitude=10.0), "haversine").explain()
    assert along_a_parallel.to_dict() == {"lng": 1, "Latitude": 0}
    with pytest.raises(distal.DistalError, match="'lng' in XA but 'Latitude' in XB"):
        distal.cdist(turned, frame, "haversine")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[2, 48], [139.7, 35.7]], {}, r"row 1, column 0 is 139.7, which is past a pole.* look swapped"),
        ([[2, 148], [-90.001, 35]], {}, r"row 1, column 0 is -90.001, which is past a pole. Give degrees"),
        ([[1, 2, 3], [4, 5, 6]], {}, "two columns"),
        ([[1, 2], [4, np.nan]], {"missing": "pairwise"}, "row 1, column 1 is missing"),
        ([[1, 2], [4, 5]], {"w": [1, 2]}, "weights have no meaning"),
        ([[1, 2], [4, 5]], {"sphere_radius": 0}, "sphere_radius=0 is out of range"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(distal.DistalError, match=message):
        distal.pdist(np.array(rows), "haversine", **options)


CITIES = pd.DataFrame(
    {"city": ["Suva", "Apia", "Oslo"], "lon": [178.44, 188.24, 10.75], "lat": [-18.14, -13.83, 59.91]}
)


@pytest.mark.parametrize("names", [("lon", "lat"), ("Longitude", "LATITUDE"), ("decimalLongitude", "decimalLatitude")])
def test_a_latitude_and_a_longitude_get_kilometres_and_ward_by_default(names):
    space = distal.fit(CITIES.set_axis(["city", *names], axis=1).assign(people=[9, 4, 70]), keep="people")
    assert_allclose(space.condensed(), exact(CITIES[["lat", "lon"]].to_numpy()))
    assert any("haversine" in note and "kilometres" in note for note in space.notes)
    assert space.cluster(k=2).choices["method"] == "ward"


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (CITIES, {"scale": "none"}),
        (CITIES, {"weights": [1, 1]}),
        (CITIES.assign(height=[6, 2, 23]), {}),
        (CITIES.assign(lon=CITIES["lon"] * 1e5), {}),
        (CITIES.rename(columns={"lat": "plate"}), {}),
    ],
)
@pytest.mark.filterwarnings("ignore::distal.DistalWarning")
def test_other_tables_and_options_keep_the_default_for_numbers(table, options):
    assert distal.fit(table, **options).measure.name == "euclidean"


def test_swapped_columns_and_scalings_are_refused_by_fit():
    with pytest.raises(distal.DistalError, match=r"row 'Suva', column 'lat'.* look swapped"):
        distal.fit(CITIES.set_axis(["city", "lat", "lon"], axis=1))
    with pytest.raises(distal.DistalError, match="takes degrees"):
        distal.fit(CITIES, "haversine", scale="zscore")
