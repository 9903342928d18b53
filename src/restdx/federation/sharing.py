"""From a site's people to its summary, which holds only sums over them."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from scipy import stats

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.cohort.connections import living_connections, network_means
from restdx.deployment.applicability import UNLIKE, Applicability
from restdx.deployment.validation import Validation
from restdx.errors import InputError
from restdx.evaluation.differences import Design
from restdx.features.precision import USUAL_SHRINKAGES, precision_edges
from restdx.federation.summaries import (
    SMALLEST_GROUP,
    AtlasSummary,
    Settings,
    SiteEffects,
    TrainingSummary,
    ValidationSummary,
)
from restdx.models.linear import ridge
from restdx.models.linear.auto import Auto, filled_window
from restdx.models.linear.kernels import OfFeatures, equal_say
from restdx.quality.confounds import confounds_of
from restdx.quality.marks import Marks
from restdx.readers.options import MatrixValues
from restdx.statistics.robust_tests import slopes

# Far less than one site would take for itself: the sum over the sites takes out the noise that a penalty would.
PENALTY = 0.05


def training_summary(cohort: Cohort, site: str, window: int) -> TrainingSummary:
    """The cohort has been searched for copies and rescans."""
    _require_shareable(cohort)
    Auto(window=window).check(cohort)
    if (filled := filled_window(cohort, cohort.atlases, window) or window) < window:
        raise InputError(
            f"Over 5% of these scans are shorter than the window of {window} frames that the sites share, and a model "
            f"could read their length. Leave them out with --where, or have every site give --window {filled}."
        )
    (confounds,) = confounds_of(cohort)
    problems = [
        *confounds.fatal,
        *(f"Hardly anyone in one group has a value for {each}." for each in confounds.one_sided),
    ]
    if problems:
        raise InputError(f"Confounded: this site would mislead the others. {' '.join(problems)} Mend that first.")
    settings, design, y = Settings(window, USUAL_SHRINKAGES, PENALTY), Design.of(confounds), cohort.labels
    edges = {name: living_connections(cohort, name) for name in cohort.atlases}
    usable = {name: _known_in_enough(cohort, values) for name, values in edges.items()}
    weights, means, scores = _ridge(cohort, settings, usable)
    parts = {}
    for name, values in edges.items():
        values[:, ~usable[name]] = np.nan
        rows = design.rows(values)
        between_networks = network_means(cohort.atlas(name), rows)
        parts[name] = AtlasSummary(
            cohort.atlas(name),
            weights[name],
            means[name],
            _usual(cohort, name, usable[name]),
            _effects(design, rows),
            _effects(design, between_networks),
        )
    trs = [scan.tr for name in cohort.atlases if cohort.has_series(name) for scan in cohort.scans(name)]
    largest = max(cohort.atlases, key=lambda name: len(cohort.atlas(name)))
    return TrainingSummary(
        site=site,
        simulated=cohort.provenance.simulated,
        target=cohort.target,
        counts=cohort.target.counts(y).tolist(),
        settings=settings,
        atlases=parts,
        matrices=cast(MatrixValues | None, cohort.provenance.matrix_values),
        tr_range=(min(trs, default=np.nan), max(trs, default=np.nan)),
        target_moments=(float(y.mean()), float(y.var())),
        score_moments=(float(scores.var()), float(np.mean(scores * _within_sites(cohort, y[:, None])[:, 0]))),
        adjusted_for=design.held_fixed,
        unchecked=confounds.unchecked,
        marks=Marks.of(cohort, largest, window, usable[largest]),
    )


def validation_summary(validation: Validation, site: str) -> ValidationSummary:
    """Its verdict's figures, and none of its sentences, which may name people."""
    cohort, verdict = validation.cohort, validation.verdict
    _require_shareable(cohort)
    if not verdict.beyond_confounds:
        raise InputError("The model reads no scan or measure, so there is no finding to pool.")
    (confounds,) = confounds_of(cohort)
    return ValidationSummary(
        site=site,
        simulated=cohort.provenance.simulated,
        target=cohort.target,
        counts=cohort.target.counts(cohort.labels).tolist(),
        model=validation.fingerprint,
        unscored=len(validation.cannot_say),
        finding=verdict.finding,
        estimate=verdict.estimate,
        beyond_confounds=verdict.beyond_confounds,
        metrics=validation.found,
        can_be_adjusted=not (confounds.fatal or confounds.one_sided),
        unchecked=confounds.unchecked,
    )


def _require_shareable(cohort: Cohort) -> None:
    if len(cohort.target.contrasts) > 1:
        raise InputError("A summary is of two groups, or of a number. Leave out --classes, or name two.")
    # Two scans of one person, or a family, hide each other no better than one does.
    counts = [len(set(cohort.groups[cohort.strata == label])) for label in (0, 1)]
    if min(counts) < SMALLEST_GROUP:
        raise InputError(
            f"A summary needs {SMALLEST_GROUP} unrelated people in each group, and "
            f"{cohort.classes[int(np.argmin(counts))]} has {min(counts)}. So few could be singled out. Add people, or "
            "pool this site with another."
        )


def _known_in_enough(cohort: Cohort, values: Array) -> Array:
    """The columns that enough people of each group have. Any other could give one person's value away."""
    counts = [np.sum(~np.isnan(values[cohort.strata == label]), axis=0) for label in (0, 1)]
    return np.asarray(np.minimum(*counts) >= SMALLEST_GROUP)


def _within_sites(cohort: Cohort, values: Array) -> Array:
    """Less each scanner's own mean, so that no weight goes to telling scanners apart."""
    centred = values.astype(np.result_type(values, np.float32))
    for here in pd.Series(cohort.sites).groupby(cohort.sites).indices.values():
        centred[here] -= centred[here].mean(axis=0)
    return centred


def _ridge(
    cohort: Cohort, settings: Settings, usable: dict[str, Array]
) -> tuple[dict[str, list[Array]], dict[str, list[Array]], Array]:
    """Each atlas's weights and mean features at each shrinkage, and everyone's leave-one-out score."""
    weights: dict[str, list[Array]] = {name: [] for name in usable}
    means: dict[str, list[Array]] = {name: [] for name in usable}
    y, scores = _within_sites(cohort, cohort.labels[:, None]), np.zeros(len(cohort))
    for shrinkage in settings.shrinkage:
        blocks = []
        for name in usable:
            features = cohort.features(
                precision_edges, name, window=settings.window, shrinkage=shrinkage, equalise=True
            )[:]
            features *= usable[name]
            means[name].append(features.mean(axis=0))
            blocks.append(_within_sites(cohort, features))
        kernel = OfFeatures(blocks, [equal_say(np.vecdot(block, block), len(blocks)) for block in blocks])
        (fit,) = ridge.solve(kernel, y, [settings.penalty], cohort.groups)
        # Left as they were fitted, the spread of its scores would grow as the root of the site's size.
        say = np.sqrt(len(cohort)) / (fit.held_out.std() + 1e-12)
        for name, block, scale in zip(usable, blocks, kernel.scales, strict=True):
            weights[name].append(block.T @ (say * scale * fit.duals[:, 0]).astype(np.float32))
        scores += say * fit.held_out[:, 0]
    return weights, means, scores - scores.mean()


def _usual(cohort: Cohort, atlas: str, usable: Array) -> Applicability:
    """Without the bound that is nearly one person's own value."""
    usual = Applicability.fit(cohort, atlas, cohort.labels)
    mean, spread = (np.where(usable, each, np.nan) for each in (usual.control_mean, usual.control_spread))
    return replace(
        usual, control_mean=mean, control_spread=spread, least_likeness=UNLIKE * usual.usual_likeness, sides=None
    )


def _effects(design: Design, values: Array) -> SiteEffects:
    found = slopes(design.target, design.confounds, values, design.groups)
    size = design.contrast.effect_size(found.slope / found.spread, found.partial_correlation)
    # A small site's t has long tails, and its effect is too large by as much. Pooling takes both to be normal.
    z = np.sign(found.t) * stats.norm.isf(stats.t.sf(np.abs(found.t), found.freedom).clip(1e-300))
    error = np.abs(size / np.where(found.t, found.t, np.nan))
    # Relatives say less than as many strangers.
    inflate = np.sqrt(len(design.groups) / len(set(design.groups)))
    return SiteEffects((z * error).astype(np.float32), (inflate * error).astype(np.float32))
