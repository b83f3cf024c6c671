"""What a measure calls near: the region within a distance of a point, in two dimensions."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from distal.analysis.wording import titled
from distal.engine.local import measure_rows
from distal.engine.options import split_options
from distal.engine.source import Floats
from distal.errors import DistalError, option
from distal.formulas.catalogue import resolve
from distal.formulas.measure import Domain, Measure
from distal.plot.canvas import blank, caption, drawing, figure_of, rule
from distal.plot.colours import CLUSTERS, INK, MUTED
from distal.plot.lettering import SIZE, tag

#: Points along each side of the grid on which distances are taken; fewer while its extent is being settled.
_FINE_GRID, _COARSE_GRID = 301, 41


def unit_ball(
    metric: Any = "euclidean",
    *,
    radius: float | None = None,
    centre: Sequence[float] | None = None,
    w: Sequence[float] | None = None,
    ax: Axes | None = None,
    **params: Any,
) -> Figure:
    """Draw the points of the plane that are within a distance of a centre.

    Parameters
    ----------
    metric : str, Measure or callable
        Any measure. A binary one knows only the four points made of 0 and 1, which are drawn with their distances.
    radius : float, optional
        By default 1 for a norm, and for other measures a round number that takes in about a tenth of the picture.
    centre : pair of float, optional
        By default the origin for a norm, (1, 1) for a binary measure, and (2, 1) for the rest, most of which are
        undefined or degenerate at the origin.
    w : pair of float, optional
        Weights of the two columns.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    **params
        The measure's own options, such as `p`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import distal
    >>> distal.plot.unit_ball("minkowski", p=3).axes[0].get_title("left")
    'minkowski p=3'
    """
    with drawing(ax, 3.4, 3.4) as ax:
        ball = _Ball(metric, centre, w, params)
        radius = ball.draw(ax, radius)
        detail = f"within {radius:g} of ({ball.centre[0]:g}, {ball.centre[1]:g})"
        caption(ax, titled(ball.measure), detail)
    return figure_of(ax)


def gallery(p: Sequence[float] = (1, 2, 3, 4, 20, inf)) -> Figure:
    """Draw Minkowski's unit ball for each p: from a diamond, through the circle, to a square.

    Examples
    --------
    >>> import distal
    >>> len(distal.plot.gallery().axes)
    6
    """
    if not len(p):
        raise DistalError(f"{option('p', p)} has nothing to draw. Give at least one power.")
    across = min(3, len(p))
    down = -(-len(p) // across)
    figure = blank(2.4 * across, 2.5 * down)
    figure.set_layout_engine("constrained", hspace=0.08)
    known = {1: "p = 1 (Manhattan)", 2: "p = 2 (Euclidean)", inf: "p = ∞ (Chebyshev)"}
    for place, power in enumerate(p):
        with drawing(figure.add_subplot(down, across, place + 1), 0, 0) as ax:
            _Ball("minkowski", None, None, {"p": power}).draw(ax, 1)
            ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
            ax.set_title(known.get(power, f"p = {power:g}"), fontsize=SIZE + 1)
    return figure


class _Ball:
    """Distances from one point of the plane."""

    def __init__(self, metric: Any, centre: Sequence[float] | None, w: Any, params: dict[str, Any]) -> None:
        self.options, own = split_options({"undefined": np.nan, "min_overlap": 1, **params}, "raise")
        self.measure: Measure = resolve(metric, own)
        self.weights, self.is_binary = w, self.measure.counts_matches or self.measure.domain is Domain.BINARY
        if self.measure.takes_text:
            raise DistalError(f"{self.measure.name} compares strings, which are no points of a plane. It has no ball.")
        if self.measure.is_norm and self.measure.learn and (name := self.measure.learned_option) not in own:
            raise DistalError(f"{self.measure.name} has no rows to learn from here. Give {option(name)}.")
        usual = (1, 1) if self.is_binary else (0, 0) if self._is_norm() else (2, 1)
        self.centre = np.asarray(usual if centre is None else centre, np.float64)
        if self.centre.shape != (2,):
            raise DistalError(f"{option('centre', centre)} is not a point of the plane. Give two numbers.")

    def _is_norm(self) -> bool:
        return (self.measure.is_norm or not self.measure.builtin) and self.measure.domain is Domain.ANY

    def distances(self, points: Floats) -> Floats:
        source = measure_rows(np.vstack([self.centre, points]), self.measure, self.options, weights=self.weights)
        return source.matrix(source.take(np.arange(1)))[0, 1:]

    def field(self, reach: float, steps: int) -> tuple[Floats, Floats, Floats]:
        """Return x, y and the distances on a square grid, moved if need be into the measure's domain."""
        low = self.centre - reach
        if self.measure.domain is not Domain.ANY:
            low = np.maximum(low, 1e-3 * reach if self.measure.domain is Domain.POSITIVE else 0)
        x, y = np.linspace(low, low + 2 * reach, steps).T
        return x, y, self.distances(np.dstack(np.meshgrid(x, y)).reshape(-1, 2)).reshape(steps, steps)

    def draw(self, ax: Axes, radius: float | None) -> float:
        """Draw the ball, and return its radius."""
        if radius is not None and not 0 < radius < inf:
            raise DistalError(f"{option('radius', radius)} is not a radius. Give a positive number.")
        ax.set_aspect("equal")
        rule(ax, "both")
        if self.is_binary:
            return self._corners(ax, radius or 0.5)
        reach = 1.3 * (float(abs(self.centre).max()) or 1)
        if self._is_norm():
            radius = radius or 1.0
            reach = self._reach(radius)
        x, y, field = self.field(reach, _FINE_GRID)
        if radius is None:
            apart = field[field > 1e-9]
            radius = float(f"{np.quantile(apart, 0.1):.1g}") / (2 if np.ptp(apart) < 1e-9 else 1) if apart.size else 1
        ax.contourf(x, y, field, [-inf, radius], colors=CLUSTERS[0], alpha=0.22)
        if np.nanmin(field, initial=inf) < radius < np.nanmax(field, initial=0):
            ax.contour(x, y, field, [radius], colors=CLUSTERS[0], linewidths=1.6)
        ax.plot(*self.centre, "o", color=INK, markersize=4)
        return radius

    def _reach(self, radius: float) -> float:
        """Return the half-width of a square that holds the ball with a margin, if the ball has an end."""
        reach = radius
        for _ in range(8):
            x, y, field = self.field(2 * reach, _COARSE_GRID)
            rows, columns = np.nonzero(field <= radius)
            far = float(abs(np.column_stack([x[columns], y[rows]]) - self.centre).max(initial=0))
            if 0.7 * reach <= far <= 1.5 * reach:
                return 1.3 * far
            reach = far or reach / 10
        return 3 * radius

    def _corners(self, ax: Axes, radius: float) -> float:
        corners = np.array([(0.0, 0), (1, 0), (0, 1), (1, 1)])
        for corner, distance in zip(corners, self.distances(corners), strict=True):
            inside = distance <= radius
            ax.plot(
                *corner, "o", markersize=12, color=CLUSTERS[0] if inside else MUTED, mfc=None if inside else "white"
            )
            tag(ax, "undefined" if np.isnan(distance) else f"{distance:.3g}", corner, (0, 10), ha="center")
        ax.set(xlim=(-0.4, 1.4), ylim=(-0.4, 1.4), xticks=[0, 1], yticks=[0, 1])
        return radius
