"""Graph convolution in each sliding window, then an LSTM (Kong et al. 2021)."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from restdx.cohort import Cohort
from restdx.features.connectivity import sliding_graphs, sliding_pearson
from restdx.models.base import Tags
from restdx.models.network import USUAL_VIEWS, Views
from restdx.models.networks.baselines.layers import GCN, WIDTH, Density, OneAtlasNetwork, classifier, mean_and_max
from restdx.models.networks.ops import recurrent, with_self_loops
from restdx.models.training import Inputs, Network


class STGCNNetwork(Network):
    """One GCN for all windows, an LSTM over them, and a classifier of its last state."""

    def __init__(self, regions: int, dropout: float) -> None:
        super().__init__()
        self.gcn = GCN(regions)
        self.lstm = nn.LSTM(2 * WIDTH, WIDTH, batch_first=True)
        self.head = classifier(WIDTH, dropout)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, None]:
        """The logits (people,), and no auxiliary loss. `inputs` is (people, windows, regions, regions)."""
        X, A = inputs
        states, _ = recurrent(self.lstm, mean_and_max(self.gcn(X, with_self_loops(A)).relu()))
        return self.head(states[:, -1]), None


@dataclass(repr=False, eq=False, kw_only=True)
class STGCN(OneAtlasNetwork):
    """Graph convolution in each sliding window, then an LSTM (Kong et al. 2021).

    The other settings are `NetworkModel`'s.

    Args:
        atlas: The atlas to use; by default aal116 if the cohort has it, else its first.
        windows: How many half-overlapping windows a scan is cut into.
        density: The share of each window's connections, the strongest, that make its graph.
    """

    windows: Annotated[int, Field(ge=2, le=8)] = 5
    density: Density = 0.1
    views: Views = USUAL_VIEWS

    def describe(self) -> list[str]:
        return ["graph convolution in sliding windows and an LSTM (Kong et al. 2021)"]

    @property
    def tags(self) -> Tags:
        return replace(super().tags, needs_series=True)

    def _inputs(self, cohort: Cohort) -> Inputs:
        (name,) = self.regions_
        return [
            cohort.features(sliding_pearson, name, windows=self.windows),
            cohort.features(sliding_graphs, name, windows=self.windows, density=self.density),
        ]

    def _build(self) -> Network:
        return STGCNNetwork(self._size, self.dropout)
