"""Connections and regions as a matrix, a chord diagram and a glass brain.

Each is drawn on one bare pair of axes, in inches. Ticks, legends and colour bars would take most of a page's time.
"""

import json
import pathlib
import textwrap
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Wedge
from matplotlib.path import Path
from scipy.optimize import isotonic_regression

from restdx.arrays import Array
from restdx.atlases import Atlas
from restdx.atlases.names import region_in_words
from restdx.evaluation.explanation import largest, strongest_pairs
from restdx.report.figures import BLUE, INK, MUTED, RED, UNSIGNED, WIDTH
from restdx.statistics.multiplicity import LEVEL
from restdx.words import number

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
CHORDS, NAMED_CHORDS, MOST_NETWORKS = 60, 8, 12
LINE, INCHES_A_MILLIMETRE = 0.17, 0.0105
# For the views from the side, the back and above: the coordinates that each shows, and where its origin lies.
VIEWS = {"x": ([1, 2], (1.2, 1.0)), "y": ([0, 2], (3.1, 1.0)), "z": ([0, 1], (1.0, 2.75))}
# For each view: nilearn's drawing of it, and the scale and origin that put that in millimetres.
SCHEMATICS = {
    "x": ("side", (0.38, 0.38), (-108, -70)),
    "y": ("back", (0.39, 0.39), (-73, -73)),
    "z": ("top", (0.36, 0.37), (-71, -107)),
}
PIECES = {2: [Path.MOVETO, Path.LINETO], 3: [Path.MOVETO, *[Path.CURVE3] * 2], 4: [Path.MOVETO, *[Path.CURVE4] * 3]}
Directions = tuple[str, str] | None  # what a negative value means and what a positive one does, if they have a sign


def _canvas(height: float) -> tuple[Figure, Axes]:
    """Its y runs down from the top."""
    figure = Figure(figsize=(WIDTH, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0), autoscale_on=False)
    axes.set_axis_off()
    return figure, axes


def _key(axes: Axes, entries: Sequence[tuple[str, str]], left: float, top: float, columns: int) -> None:
    """A coloured square and a text for each entry."""
    rows, places = np.divmod(np.arange(len(entries)), columns)
    x, y = left + places * (WIDTH - left) / columns, top + LINE * rows
    axes.scatter(x, y, s=50, marker="s", color=[colour for _, colour in entries], linewidths=0)
    for (text, _), across, down in zip(entries, x, y, strict=True):
        axes.text(across + 0.1, down, text, va="center")


def _direction_key(directions: Directions) -> list[tuple[str, str]]:
    return [(directions[1], RED), (directions[0], BLUE)] if directions else [("size alone, with no sign", UNSIGNED)]


def _network_key(atlas: Atlas) -> list[tuple[str, str]]:
    return [
        (name.replace("_", " "), NETWORK_COLOURS.get(name, OTHER)) for name, *_ in _by_network(atlas)[1][:MOST_NETWORKS]
    ]


def _by_network(atlas: Atlas) -> tuple[Array, list[tuple[str, int, int]]]:
    """An order of the regions, and each network's start and end in it."""
    networks = atlas.networks
    if not networks:
        return np.arange(len(atlas)), []
    names = [name for name in dict.fromkeys([*NETWORK_COLOURS, *networks]) if name in networks]
    codes = np.array([names.index(name) for name in networks])
    ends = np.cumsum(np.bincount(codes)).tolist()
    return np.argsort(codes, kind="stable"), list(zip(names, [0, *ends], ends, strict=False))


def _apart(places: Array, gap: float) -> Array:
    """The nearest places, in the same order, that are a gap apart."""
    gaps = gap * np.arange(len(places))
    return np.asarray(isotonic_regression(places - gaps).x + gaps)


def _heat_map(
    values: Array, blocks: Sequence[tuple[str, int, int]], limit: float, unit: str, marked: Array | None = None
) -> Figure:
    """With a star in each cell that is `marked`."""
    left, top = (1.3, 1.2) if blocks else (0.45, 0.35)
    side = WIDTH - left - 0.05
    figure, axes = _canvas(top + side + 0.73)
    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "aspect": "auto"}
    axes.imshow(values, extent=(left, left + side, top + side, top), interpolation="none", **colours)
    step = side / len(values)
    if blocks:
        cuts = [step * end for *_, end in blocks[:-1]]
        lines = [[(left, top + at), (left + side, top + at)] for at in cuts]
        lines += [[(left + at, top), (left + at, top + side)] for at in cuts]
        axes.add_collection(LineCollection(lines, color=INK, linewidth=0.4), autolim=False)
    named = sorted(sorted(blocks, key=lambda block: block[1] - block[2])[:MOST_NETWORKS], key=lambda block: block[1])
    labels = named or [(str(at + 1), at, at + 1) for at in np.unique(np.linspace(0, len(values) - 1, 5, dtype=int))]
    middles = _apart(np.array([top + step * (start + end) / 2 for _, start, end in labels]), 0.14)
    for (name, *_), middle in zip(labels, middles, strict=True):
        axes.text(left - 0.05, middle, name.replace("_", " "), ha="right", va="center")
        axes.text(left + middle - top, top - 0.05, name.replace("_", " "), ha="center", va="bottom", rotation=90)
    for row, column in np.argwhere(marked) if marked is not None else ():
        colour = "white" if abs(values[row, column]) > 0.6 * limit else INK
        axes.text(
            left + step * (column + 0.5), top + step * (row + 0.6), "*", ha="center", va="center", color=colour, size=12
        )
    bar = top + side + 0.2
    axes.imshow(
        np.linspace(-limit, limit, 64)[None],
        extent=(left + 0.4, left + side - 0.4, bar + 0.12, bar),
        interpolation="none",
        **colours,
    )
    axes.text(left + 0.35, bar + 0.06, f"−{number(limit, 2)}", ha="right", va="center")
    axes.text(left + side - 0.35, bar + 0.06, number(limit, 2), va="center")
    axes.text(left + side / 2, bar + 0.2, unit, ha="center", va="top")
    return figure


def matrix(atlas: Atlas, values: Array, limit: float, unit: str) -> Figure:
    """Every connection as a heat map, with the regions sorted by network. `values` is (regions, regions)."""
    order, networks = _by_network(atlas)
    return _heat_map(values[np.ix_(order, order)], networks, limit, unit)


def network_matrix(atlas: Atlas, pairs: pd.DataFrame, unit: str) -> Figure:
    """Each pair of networks as a heat map."""
    names = [name for name, *_ in _by_network(atlas)[1]]
    halves = (
        pairs.pivot(index="network_a", columns="network_b", values=name).reindex(index=names, columns=names)
        for name in ("effect_size", "p_fwe")
    )
    effects, p = (half.fillna(half.T).to_numpy(float) for half in halves)
    blocks = [(name, at, at + 1) for at, name in enumerate(names)]
    return _heat_map(effects, blocks, float(pairs["effect_size"].abs().max()), unit, p <= LEVEL)


def chord(atlas: Atlas, edges: Array, directions: Directions, count: int = CHORDS) -> Figure:
    """The strongest connections, round a ring of the regions sorted by network. The very strongest are named below.

    `edges` is (regions, regions).
    """
    pairs, values = strongest_pairs(edges, count)
    order, networks = _by_network(atlas)
    angles = (np.argsort(order) + 0.5) * 2 * np.pi / len(atlas)
    named = np.unique(pairs[:NAMED_CHORDS])
    named, names = named[np.argsort(angles[named])], atlas.names
    legend = "\n".join(
        textwrap.fill(f"{at}: {region_in_words(names[region])}", 56, subsequent_indent="     ")
        for at, region in enumerate(named, 1)
    )
    keys, radius = _network_key(atlas), 1.45
    below = 3.85 + LINE * (2.5 + np.ceil(len(keys) / 2))
    figure, axes = _canvas(below + 0.155 * (legend.count("\n") + 1.5))
    centre = complex(WIDTH / 2, 1.85)
    arcs = networks or [("", 0, len(atlas))]
    ring = [
        Wedge((centre.real, centre.imag), radius + 0.1, 360 * start / len(atlas), 360 * end / len(atlas), width=0.09)
        for _, start, end in arcs
    ]
    colours, outlines = ([pick(name) for name, *_ in arcs] for pick in (_fill, _outline))
    axes.add_collection(PatchCollection(ring, facecolors=colours, edgecolors=outlines), autolim=False)
    ends, along = radius * np.exp(1j * angles[pairs]), np.linspace(0, 1, 16)
    bend = 0.6 * ends.mean(axis=1, keepdims=True) * along * (1 - along)
    curves = centre + ends[:, :1] * (1 - along) ** 2 + ends[:, 1:] * along**2 + bend
    axes.add_collection(_lines(np.stack([curves.real, curves.imag], axis=-1), values, 2.0, directions), autolim=False)
    gap = 0.115
    spread = _apart(angles[named].clip(gap / 2, 2 * np.pi - gap / 2), gap)
    spread -= max(0, spread[-1] - spread[0] - (2 * np.pi - gap)) * np.linspace(0, 1, len(spread))
    leaders = centre + np.column_stack(
        [(radius + 0.1) * np.exp(1j * angles[named]), (radius + 0.2) * np.exp(1j * spread)]
    )
    axes.add_collection(
        LineCollection(list(np.stack([leaders.real, leaders.imag], -1)), color=MUTED, linewidth=0.5), autolim=False
    )
    for at, place in enumerate(centre + (radius + 0.3) * np.exp(1j * spread), 1):
        axes.text(place.real, place.imag, str(at), ha="center", va="center")
    _key(axes, _direction_key(directions), 0.12, 3.85, 1)
    if keys:
        _key(axes, keys, 0.12, 3.85 + 2.5 * LINE, 2)
    axes.text(0.06, below, legend, va="top", linespacing=1.2)
    return figure


def _fill(network: str) -> str:
    return NETWORK_COLOURS.get(network, OTHER)


def _outline(network: str) -> str:
    return INK if network == "default" else "none"


def _lines(points: Array, values: Array, widest: float, directions: Directions) -> LineCollection:
    size = (np.abs(values) - np.abs(values).min()) / (np.ptp(np.abs(values)) + 1e-30)
    colours = [RED if value > 0 else BLUE for value in values] if directions else UNSIGNED
    return LineCollection(list(points), colors=colours, linewidths=widest * (0.3 + 0.7 * size), alpha=0.65, zorder=1.5)


def _on_canvas(view: str, millimetres: Array) -> Array:
    return np.asarray(VIEWS[view][1] + millimetres * [INCHES_A_MILLIMETRE, -INCHES_A_MILLIMETRE])


@cache
def brain_outline() -> Path:
    """The outline of nilearn's glass brain in all three views, as one path."""
    # From its files, because importing nilearn's plotting takes longer than drawing a whole report.
    folder = pathlib.Path(str(distribution("nilearn").locate_file("nilearn/plotting/glass_brain_files")))
    points, codes = [], []
    for view, (side, scale, origin) in SCHEMATICS.items():
        lines = json.loads((folder / f"brain_schematics_{side}.json").read_bytes())["paths"]
        pieces = [piece["pts"] for line in lines for piece in line["items"]]
        points.append(_on_canvas(view, np.concatenate(pieces) * scale + origin))
        codes += [code for piece in pieces for code in PIECES[len(piece)]]
    return Path(np.concatenate(points), codes)


def _three_views(atlas: Atlas) -> tuple[Figure, Axes, Array]:
    """An empty glass brain, and where the regions fall in it, (views, regions, 2)."""
    figure, axes = _canvas(4.05)
    axes.add_artist(PathPatch(brain_outline(), fill=False, edgecolor="#9aa4ad", linewidth=0.5))
    for text, x, y in (
        ("back", 0.3, 0.16),
        ("front", 1.8, 0.16),
        ("L", 2.45, 0.3),
        ("R", 3.75, 0.3),
        ("L", 0.3, 2.1),
        ("R", 1.7, 2.1),
    ):
        axes.text(x, y, text, ha="center", va="center", color=MUTED)
    return figure, axes, np.array([_on_canvas(view, atlas.coordinates[:, plane]) for view, (plane, _) in VIEWS.items()])


def regions_by_network(atlas: Atlas) -> Figure:
    """Every region's centre on a glass brain, with the default network's core ringed."""
    figure, axes, places = _three_views(atlas)
    colours = [_fill(name) for name in atlas.networks or [""] * len(atlas)]
    rings = [INK if core == 1 else "white" for core in atlas.regions.get("dmn_core", [0] * len(atlas))]
    for own in places:
        axes.scatter(own[:, 0], own[:, 1], s=22, color=colours, edgecolors=rings, linewidths=0.7, zorder=3)
    if keys := _network_key(atlas):
        _key(axes, keys, 2.2, 2.05, 1)
    return figure


def connections_on_brain(atlas: Atlas, edges: Array, count: int, directions: Directions) -> Figure:
    """The strongest connections, from the side, the back and above. `edges` is (regions, regions)."""
    figure, axes, places = _three_views(atlas)
    pairs, values = strongest_pairs(edges, count)
    axes.add_collection(_lines(np.concatenate(places[:, pairs]), np.tile(values, 3), 2.5, directions), autolim=False)
    ends = np.concatenate(places[:, np.unique(pairs)])
    axes.scatter(ends[:, 0], ends[:, 1], s=9, color=INK, zorder=3)
    for at, (text, colour) in enumerate(_direction_key(directions)):
        _key(axes, [(textwrap.fill(text, 22, max_lines=3), colour)], 2.1, 2.3 + 0.5 * at, 1)
    axes.text(2.04, 3.25, "A thicker line is larger.", color=MUTED)
    return figure


def regions_on_brain(atlas: Atlas, regions: Array, count: int) -> Figure:
    """The top regions, from the side, the back and above."""
    figure, axes, places = _three_views(atlas)
    top = largest(regions, count)
    centres, sizes = np.concatenate(places[:, top]), 90 * np.abs(regions[top]) / (np.abs(regions).max() + 1e-30)
    axes.scatter(
        centres[:, 0], centres[:, 1], s=np.tile(sizes, 3), color=UNSIGNED, alpha=0.75, edgecolors="white", zorder=3
    )
    axes.text(2.04, 2.6, f"The top {len(top)} regions.\nA larger dot matters\nmore to the model.", va="top")
    return figure


def deviations_on_brain(atlas: Atlas, z: Array, extreme: float) -> Figure:
    """Every region, from the side, the back and above, with those of an extreme z-score large and coloured."""
    figure, axes, places = _three_views(atlas)
    chosen = np.abs(z) > extreme
    for own in places:
        axes.scatter(own[~chosen, 0], own[~chosen, 1], s=3, color=OTHER, linewidths=0, zorder=2)
        colours = [RED if value > 0 else BLUE for value in z[chosen]]
        axes.scatter(
            own[chosen, 0],
            own[chosen, 1],
            s=6 * z[chosen].clip(-5, 5) ** 2,
            color=colours,
            alpha=0.7,
            edgecolors="white",
            zorder=3,
        )
    _key(axes, [(f"z over {extreme}", RED), (f"z under -{extreme}", BLUE), ("in between", OTHER)], 2.1, 2.5, 1)
    axes.text(2.04, 3.25, "A larger dot is further\nfrom the norm.", color=MUTED, va="top")
    return figure
