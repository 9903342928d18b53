"""Connections and regions as a matrix, a chord diagram and a glass brain."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Wedge
from nilearn.plotting import plot_glass_brain
from scipy.optimize import isotonic_regression

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.evaluation.explanation import largest, strongest_pairs
from restdx.report.pages import BLUE, INK, MUTED, RED

NETWORK_COLOURS = {
    "default": "#e8a33d",
    "frontoparietal": "#7fb08a",
    "ventral_attention": "#b58cc4",
    "dorsal_attention": "#5f9ea0",
    "somatomotor": "#8fa9cf",
    "visual": "#a58d7f",
    "limbic": "#c9c47a",
    "subcortical": "#d59aa6",
    "cerebellum": "#8c96a0",
}
OTHER = "#c9d0d6"
CHORDS, LABELLED_CHORDS, LONGEST_LABEL = 60, 15, 28


def _by_network(atlas: Atlas) -> tuple[Array, list[tuple[str, int, int]]]:
    """An order of the regions, and each network's start and end in it."""
    if not atlas.networks:
        return np.arange(len(atlas)), []
    names = [name for name in dict.fromkeys([*NETWORK_COLOURS, *atlas.networks]) if name in atlas.networks]
    codes = np.array([names.index(name) for name in atlas.networks])
    ends = np.cumsum(np.bincount(codes)).tolist()
    return np.argsort(codes, kind="stable"), list(zip(names, [0, *ends], ends, strict=False))


def _short(name: str) -> str:
    # The end of a name holds its side.
    return name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 3]}…{name[-2:]}"


def matrix(atlas: Atlas, deviations: Array) -> Figure:
    """One person's connections as a heat map, with the regions sorted by network.

    Args:
        atlas: The regions.
        deviations: Each connection's deviation, (regions, regions), in standard deviations.
    """
    figure = Figure(figsize=(6, 5.6))
    axes = figure.add_axes((0.2, 0.18, 0.68, 0.68 * 6 / 5.6))
    order, networks = _by_network(atlas)
    image = axes.imshow(deviations[np.ix_(order, order)], cmap="RdBu_r", vmin=-4, vmax=4, interpolation="none")
    if networks:
        shown = [(name, start, end) for name, start, end in networks if end - start > len(atlas) / 50]
        middles = [(start + end - 1) / 2 for _, start, end in shown]
        labels = [name.replace("_", " ") for name, _, _ in shown]
        axes.set_xticks(middles, labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(middles, labels)
        for draw in (axes.hlines, axes.vlines):
            draw([end - 0.5 for *_, end in networks], -0.5, len(atlas) - 0.5, color=INK, linewidth=0.4)
    else:
        axes.set(xlabel="Region", ylabel="Region")
        numbers = np.unique(np.linspace(1, len(atlas), 6, dtype=int))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(numbers - 1, numbers.astype(str))
    figure.colorbar(image, figure.add_axes((0.9, 0.3, 0.02, 0.5)), ticks=[-4, -2, 0, 2, 4]).ax.set_title("SD")
    return figure


def chord(atlas: Atlas, edges: Array) -> Figure:
    """The strongest connections, round a ring of the regions sorted by network.

    Args:
        atlas: The regions.
        edges: Each connection's value, (regions, regions). Positive is red, and negative blue.
    """
    pairs, values = strongest_pairs(edges, CHORDS)
    labelled = np.unique(pairs[:LABELLED_CHORDS])
    # The ring takes what the longest label leaves.
    reach = 1.2 / (1 - 0.0165 * max(len(_short(atlas.names[region])) for region in labelled))
    figure = Figure(figsize=(6, 6.4))
    axes = figure.add_axes((0, 0.4 / 6.4, 1, 6 / 6.4), xlim=(-reach, reach), ylim=(-reach, reach))
    axes.set_axis_off()
    order, networks = _by_network(atlas)
    angles = (np.argsort(order) + 0.5) * 2 * np.pi / len(atlas)
    for name, start, end in networks or [("", 0, len(atlas))]:
        span = 360 * start / len(atlas), 360 * end / len(atlas)
        marked = name == "default"
        colour = NETWORK_COLOURS.get(name, OTHER)
        axes.add_patch(
            Wedge(
                (0, 0),
                1.07,
                *span,
                width=0.06,
                facecolor=colour,
                edgecolor=INK if marked else "white",
                zorder=3 if marked else 2,
            )
        )
    ends = np.exp(1j * angles[pairs])
    along = np.linspace(0, 1, 24)
    curves = (
        ends[:, :1] * (1 - along) ** 2
        + ends[:, 1:] * along**2
        + ends.mean(axis=1, keepdims=True) * 0.6 * along * (1 - along)
    )
    axes.add_collection(_lines(np.stack([curves.real, curves.imag], axis=-1), values, 2.2))
    _label(axes, atlas, angles, labelled, 0.042 * reach)
    if networks:
        keys = [
            Patch(
                facecolor=NETWORK_COLOURS.get(name, OTHER),
                edgecolor=INK if name == "default" else "white",
                label=name.replace("_", " "),
            )
            for name, *_ in networks[:12]
        ]
        figure.legend(handles=keys, loc="lower center", ncols=5, columnspacing=1, handlelength=1.2)
    return figure


def _lines(points: Array, values: Array, widest: float) -> LineCollection:
    size = (np.abs(values) - np.abs(values).min()) / (np.ptp(np.abs(values)) + 1e-30)
    colours = [RED if value > 0 else BLUE for value in values]
    return LineCollection(list(points), colors=colours, linewidths=widest * (0.3 + 0.7 * size), alpha=0.65, zorder=1.5)


def _label(axes: Axes, atlas: Atlas, angles: Array, regions: Array, gap: float) -> None:
    regions = regions[np.argsort(angles[regions])]
    # The nearest angles that keep the labels a line apart, and inside one turn.
    gaps = gap * np.arange(len(regions))
    spread = np.clip(isotonic_regression(angles[regions] - gaps).x, 0.04, 2 * np.pi - 0.04 - gaps[-1]) + gaps
    for region, angle in zip(regions, spread, strict=True):
        leader = np.array([1.07 * np.exp(1j * angles[region]), 1.15 * np.exp(1j * angle), 1.17 * np.exp(1j * angle)])
        axes.plot(leader.real[:2], leader.imag[:2], color=MUTED, linewidth=0.5)
        left = np.cos(angle) < 0
        axes.text(
            leader[2].real,
            leader[2].imag,
            _short(atlas.names[region]),
            size=6.5,
            rotation=np.degrees(angle) + (180 if left else 0),
            ha="right" if left else "left",
            va="center",
            rotation_mode="anchor",
        )


def _three_views(atlas: Atlas) -> tuple[Figure, list[tuple[Axes, Array]]]:
    """An empty glass brain, and where the regions fall in each of its views."""
    figure = Figure(figsize=(9, 3.1))
    display = plot_glass_brain(None, figure=figure, display_mode="ortho", alpha=0.45, colorbar=False)
    planes = {"x": [1, 2], "y": [0, 2], "z": [0, 1]}
    return figure, [(display.axes[view].ax, atlas.coordinates[:, plane]) for view, plane in planes.items()]


def regions_by_network(atlas: Atlas) -> Figure:
    """Every region's centre on a glass brain, with the default network's core ringed.

    Args:
        atlas: The regions, with coordinates.
    """
    figure, views = _three_views(atlas)
    colours = [NETWORK_COLOURS.get(name, OTHER) for name in atlas.networks or [""] * len(atlas)]
    rings = [INK if core == 1 else "white" for core in atlas.regions.get("dmn_core", [0] * len(atlas))]
    for axes, places in views:
        axes.scatter(places[:, 0], places[:, 1], s=36, color=colours, edgecolors=rings, linewidths=0.8, zorder=3)
    if networks := _by_network(atlas)[1][:12]:
        keys = [Patch(color=NETWORK_COLOURS.get(name, OTHER), label=name.replace("_", " ")) for name, *_ in networks]
        figure.legend(handles=keys, loc="lower center", ncols=len(keys), columnspacing=0.8, handlelength=1, fontsize=7)
    return figure


def glass_brain(atlas: Atlas, edges: Array | None, regions: Array | None, count: int) -> Figure:
    """The `count` strongest connections, or else regions, from the side, the back and above.

    Args:
        atlas: The regions, with coordinates.
        edges: Each connection's value, (regions, regions); None draws `regions` instead.
        regions: Each region's value.
        count: How many to draw.
    """
    figure, views = _three_views(atlas)
    for axes, places in views:
        if edges is not None:
            pairs, values = strongest_pairs(edges, count)
            axes.add_collection(_lines(places[pairs], values, 3), autolim=False)
            axes.scatter(places[np.unique(pairs), 0], places[np.unique(pairs), 1], s=16, color=INK, zorder=3)
        elif regions is not None:
            top = largest(regions, count)
            colours = [RED if value > 0 else BLUE for value in regions[top]]
            sizes = 140 * np.abs(regions[top]) / (np.abs(regions).max() + 1e-30)
            axes.scatter(
                places[top, 0], places[top, 1], s=sizes, color=colours, alpha=0.8, edgecolors="white", zorder=3
            )
    return figure
