"""Great-circle distance between places, which are given as a latitude and a longitude in degrees.

The haversine of the angle between two places is a quarter of the squared chord between their unit vectors. So the
measure is a sum over three coordinates, and only its finish knows of the sphere.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import pi
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distal.formulas.expression import apply
from distal.formulas.measure import METRIC, Domain, Measure, number
from distal.formulas.operations import atan, maximum, minimum, ratio, sin, sqrt

#: The Earth's mean radius in kilometres, as the IUGG defines it.
EARTH_RADIUS = 6371.0088

_WORDS = ({"lat", "latitude"}, {"lon", "long", "lng", "longitude"})


def coordinate_named(name: Any) -> int | None:
    """Return 0 for a name that says latitude, 1 for one that says longitude, and None for any other.

    >>> [coordinate_named(name) for name in ("decimalLatitude", "pickup_lng", "LAT (deg)", "plate")]
    [0, 1, 0, None]
    """
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))}
    said = [place for place, spellings in enumerate(_WORDS) if words & spellings]
    return said[0] if len(said) == 1 else None


def latitude_column(names: Sequence[Any] | None) -> int:
    """Return which of two columns holds the latitude: the first, unless their names say otherwise."""
    return int(names is not None and tuple(map(coordinate_named, names)) in ((1, 0), (1, None), (None, 0)))


def _sine(degrees: Any) -> Any:
    return sin(degrees * (pi / 180))


def _cosine(degrees: Any) -> Any:
    """Subtracting in degrees is exact near a right angle, so the cosine keeps its digits there, and is 0 at a pole."""
    return _sine(90 - abs(degrees))


def wrapped(longitudes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bring longitudes within 180 degrees of the prime meridian, without rounding."""
    within_a_turn = np.fmod(longitudes, 360)
    return np.where(np.abs(within_a_turn) > 180, within_a_turn - np.copysign(360, within_a_turn), within_a_turn)


def unit_vectors(latitudes: NDArray[np.float64], longitudes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return places as points on the unit sphere. The longitudes are `wrapped`."""
    from_axis = _cosine(latitudes)
    east = np.copysign(_sine(np.minimum(abs(longitudes), 180 - abs(longitudes))), longitudes)
    return np.column_stack([from_axis * _cosine(longitudes), from_axis * east, _sine(latitudes)])


def half_chords(first: Sequence[Any], second: Sequence[Any]) -> tuple[Any, Any, Any]:
    """Return the roots of the haversine formula's two terms, and the root of its complement, for `wrapped` places.

    Each comes from sums and differences of the degrees, so it keeps its digits however small it is.
    """
    (lat, lon), (other_lat, other_lon) = first, second
    west, east = minimum(lon, other_lon), maximum(lon, other_lon)
    half_turn = minimum(east - west, (180 - east) + (180 + west)) * 0.5
    narrowing = sqrt(_cosine(lat) * _cosine(other_lat))
    complement = sqrt(_sine((lat + other_lat) * 0.5) ** 2 + (narrowing * _cosine(half_turn)) ** 2)
    return _sine(abs(lat - other_lat) * 0.5), narrowing * _sine(half_turn), complement


def central_angle(first: Sequence[Any], second: Sequence[Any]) -> Any:
    """Return the angle between two places, accurately even where they nearly coincide or are nearly antipodes."""
    northward, eastward, complement = half_chords(first, second)
    longer, shorter = maximum(northward, eastward), minimum(northward, eastward)
    return 2 * atan(longer * sqrt(1 + ratio(shorter, longer) ** 2) / complement)


def arcs_to(points: NDArray[Any], directions: NDArray[Any]) -> NDArray[Any]:
    """Return the distance along a sphere about the origin from each of its points to where a ray meets it."""
    angles = np.arctan2(np.linalg.norm(np.cross(points, directions), axis=-1), np.vecdot(points, directions))
    return np.asarray(angles * np.linalg.norm(points, axis=-1))


def radius_of(measure: Measure) -> float:
    """Return the radius of a measure's sphere."""
    return float(measure.params.get("sphere_radius", EARTH_RADIUS))


def _with_radius(measure: Measure, sphere_radius: Any = EARTH_RADIUS) -> Measure:
    radius = number("sphere_radius", sphere_radius)
    return replace(measure, finish=lambda chord: apply("archav", chord * 0.25) * radius, highest=pi * radius)


haversine = _with_radius(
    Measure(
        "haversine",
        lambda x, y: (x - y) ** 2,
        family="place",
        domain=Domain.PLACES,
        axioms=METRIC,
        text="the great-circle distance, in kilometres",
        range="0 to pi times the radius",
        geometry="arc",
        own_options=("sphere_radius",),
        configure=_with_radius,
        extensive=False,
        takes_weights=False,
        takes_gaps=False,
        reads_names=True,
        orders_columns=True,
    )
)

MEASURES = (haversine,)
