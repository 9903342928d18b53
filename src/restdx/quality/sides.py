"""Left and right: each region's partner, and whether a scan has them the other way round."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import median_abs_deviation

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.features.connectivity import from_upper, upper

OTHER_SIDE = {"l": "r", "r": "l", "lh": "rh", "rh": "lh", "left": "right", "right": "left"}
# The training people's mean asymmetry must be this many of its standard deviations, or sides cannot be told.
CLEAR = 3.0
MARGIN = 0.1  # of the usual asymmetry


def partners(atlas: Atlas) -> Array:
    """Each region's partner in the other hemisphere, by its place or else by its name; itself if it has none."""
    if atlas.has_coordinates:
        return np.asarray(linear_sum_assignment(cdist(atlas.coordinates, atlas.coordinates * [-1, 1, 1]))[1])
    words = [tuple(re.findall(r"[a-z]+|\d+", name.casefold())) for name in atlas.names]
    places = {name: at for at, name in enumerate(words)}
    return np.array(
        [places.get(tuple(OTHER_SIDE.get(word, word) for word in name), at) for at, name in enumerate(words)]
    )


@dataclass(frozen=True)
class Sides:
    """How the hemispheres differ in everyone. A mirrored scan shows the opposite."""

    partners: Array
    weights: Array  # of each connection's difference from its mirror image
    bound: float  # under this, a scan is mirrored

    @classmethod
    def fit(cls, atlas: Atlas, edges: Array) -> "Sides | None":
        """From (people, connections). None where these people do not show their sides clearly."""
        order = partners(atlas)
        differences = edges - _mirrored(edges, order)
        precision, total = 1 / (differences.var(axis=0) + 1e-3), differences.sum(axis=0)
        # Each person is measured by the others' weights, as a new person would be.
        shown = np.vecdot((total - differences) * precision, differences) / (len(edges) - 1)
        usual = float(np.median(shown))
        if usual <= CLEAR * median_abs_deviation(shown, scale="normal"):
            return None
        return cls(order, (total / len(edges) * precision).astype(np.float32), -MARGIN * usual)

    def is_mirrored(self, edges: Array) -> bool:
        """Of one person's connections."""
        return bool(self._on_connections @ edges < self.bound)

    @cached_property
    def _on_connections(self) -> Array:
        """To mirror everyone's connections is to mirror the weights the other way, once."""
        return np.asarray(self.weights - _mirrored(self.weights, np.argsort(self.partners)))


def _mirrored(edges: Array, order: Array) -> Array:
    """Each connection's mirror image, from (..., connections)."""
    return edges.take(upper(from_upper(np.arange(edges.shape[-1]))[np.ix_(order, order)]), axis=-1)
