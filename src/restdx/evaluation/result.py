"""The result of an evaluation: out-of-fold predictions, and the tables that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.evaluation.finding import Verdict
from restdx.evaluation.protocols import Protocol
from restdx.execution.fits import Fit
from restdx.models.registry import OURS
from restdx.statistics.calibration import Scale
from restdx.statistics.forecast import Forecast
from restdx.statistics.held_out import HeldOut
from restdx.statistics.intervals import Interval, difference_interval, inflation
from restdx.statistics.metrics import Estimate, average
from restdx.targets import Contrast, Metric, Target


class Variant(NamedTuple):
    """How a model was made from another of the same run."""

    model: str
    change: Literal["adapted", "measures"]


class ModelFacts(NamedTuple):
    """What a report needs to know of a model, without the model."""

    settings: dict[str, Any]  # its class and settings
    reads_scans: bool  # false for a model of the table's columns alone
    baseline: bool  # whether it was added for comparison, and not asked for
    shortened: str = ""  # how its schedule fell short of the usual one, if it did
    basis: str = ""  # how far it can be trusted to be the model of that name
    variant_of: Variant | None = None


class Tested(NamedTuple):
    """One fit, and whom it scored."""

    model: str
    seed: int  # which repeat of the protocol
    fold: str
    people: Array  # the test people's positions in the cohort
    fit: Fit  # what the fit left
    trained: int = 0  # how many people it was trained on; 0 if that was not kept

    def __str__(self) -> str:
        return f"{self.model}, seed {self.seed}, fold {self.fold}: {self.fit.error or 'done'}"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. A model with a failed fit is in `failures` and in no table."""

    cohort: Cohort  # everyone who trained or was tested
    protocol: Protocol  # how they were split
    models: dict[str, ModelFacts]
    fits: list[Tested]  # one for each model, seed and fold
    # For each model that was refitted to shuffled labels, each refit's headline metric, for each contrast.
    nulls: dict[str, Array] = field(default_factory=dict)
    lacking: str = ""  # what a run of an earlier format did not keep
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # for each model, whether its result is real
    warnings: list[str] = field(default_factory=list)  # what `inspect` finds in the cohort
    balance: pd.DataFrame = field(default_factory=pd.DataFrame)  # how the tested groups differ in each confound
    # The headline metric of each model at each number of training people that was asked for.
    learning_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    corrected_for: int = 0  # how many models' findings were corrected together; earlier formats corrected none
    # Of pooled studies, each one's headline metric alone, together with the others, and from the others only.
    studies: pd.DataFrame = field(default_factory=pd.DataFrame)
    forecasts: dict[str, Forecast] = field(default_factory=dict)  # for each model that has a learning curve
    # Further fits that failed, of models whose own results are whole.
    failed_additions: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(self.models)} on {len(self.tested)} people>"

    @property
    def target(self) -> Target:
        """What was predicted."""
        return self.cohort.target

    @property
    def failures(self) -> list[str]:
        """Each fit that failed, with the reason."""
        return [str(each) for each in self.fits if each.fit.error] + self.failed_additions

    @cached_property
    def names(self) -> list[str]:
        """The models whose fits all ended well: part of the folds is no result."""
        failed = {each.model for each in self.fits if each.fit.error}
        return [name for name in self.models if name not in failed]

    @property
    def baselines(self) -> list[str]:
        """The models that were added for comparison."""
        return [name for name, facts in self.models.items() if facts.baseline]

    @cached_property
    def folds(self) -> int:
        """The number of folds in a repeat."""
        return len({each.fold for each in self.fits})

    @cached_property
    def _rows(self) -> Array:
        return np.unique(np.concatenate([each.people for each in self.fits]))

    @cached_property
    def tested(self) -> Cohort:
        """The people who have a prediction: everyone, unless this is a transfer."""
        return self.cohort[self._rows]

    @property
    def bases(self) -> dict[str, str]:
        """How far each model can be trusted to be the one of its name; empty where all are restdx's own."""
        bases = {name: self.models[name].basis for name in self.names}
        return bases if set(bases.values()) - {OURS, ""} else {}

    def fits_of(self, name: str) -> list[Tested]:
        """One model's fits."""
        return [each for each in self.fits if each.model == name]

    def design(self, name: str | None = None) -> str:
        """The protocol, in words."""
        seeds = {len(table) for own, table in self.scores.items() if name in (own, None)}
        return self.protocol.describe(self.folds, seeds.pop() if len(seeds) == 1 else 1)

    def _by_seed(self, name: str, values: Callable[[Tested], Array]) -> Array:
        """Each fit's values for its test people, as one array of (seeds, tested people, ...)."""
        fits = self.fits_of(name)
        table = np.zeros((1 + max(each.seed for each in fits), len(self.cohort), *values(fits[0]).shape[1:]))
        for each in fits:
            table[each.seed, each.people] = values(each)
        return table[:, self._rows]

    @cached_property
    def probabilities(self) -> dict[str, Array]:
        """For each model, (seeds, tested people), and classes if there are several; or the predicted numbers."""
        return {name: self.target.link(self._by_seed(name, lambda each: each.fit.scores)) for name in self.names}

    @cached_property
    def scores(self) -> dict[str, Array]:
        """Each model's scores as z-scores, on which folds can be pooled without bias. The AUC is of these."""
        return {
            name: self._by_seed(name, lambda each: each.fit.scale.standard(each.fit.scores).round(9))
            for name in self.names
        }

    @cached_property
    def _guesses(self) -> Array:
        y, guesses = self.cohort.labels, np.zeros(len(self.cohort))
        for each in (each for each in self.fits if each.seed == 0):
            guesses[each.people] = (others if len(others := np.delete(y, each.people)) else y).mean()
        return np.asarray(guesses[self._rows])

    def _fold_numbers(self, name: str) -> Array:
        numbers = {fold: at for at, fold in enumerate(dict.fromkeys(each.fold for each in self.fits))}
        return self._by_seed(name, lambda each: np.full(len(each.people), numbers[each.fold]))

    def held_out(self, name: str) -> HeldOut:
        """One model's scores as it gave them, with the fold that each came from."""
        scores = self._by_seed(name, lambda each: each.fit.scores)
        return HeldOut(self.tested.labels, scores, self._fold_numbers(name), self.tested.groups, self._guesses)

    @cached_property
    def contrasts(self) -> dict[str, "Evaluation"]:
        """For several classes, each pair's own evaluation, by its name. Otherwise this one, under no name."""
        return {each.name: self if each == self.target else self._for(each) for each in self.target.contrasts}

    def _for(self, contrast: Contrast) -> "Evaluation":
        takes_part = contrast.knows(self.cohort.people)
        position, fits = np.cumsum(takes_part) - 1, []
        for each in (each for each in self.fits if each.model in self.names):
            kept, fit = takes_part[each.people], each.fit
            fit = replace(
                fit,
                scores=contrast.score(fit.scores[kept]),
                scale=Scale(*map(contrast.score, fit.scale)),
                part_scores={part: contrast.score(scores[kept]) for part, scores in fit.part_scores.items()},
            )
            fits.append(each._replace(people=position[each.people[kept]], fit=fit))
        models = {name: self.models[name] for name in self.names}
        nulls = {name: contrast.score(values) for name, values in self.nulls.items()}
        return Evaluation(self.cohort.for_contrast(contrast), self.protocol, models, fits, nulls)

    @cached_property
    def measured(self) -> dict[str, Metric]:
        """The metrics that it has, by their columns in `metrics`."""
        return self.target.metrics(self.tested.sites)

    def values(self, name: str, metric: str) -> Array:
        """What a metric is computed from, (seeds, tested people, ...)."""
        if metric.startswith("within_site_") and not self.models[name].reads_scans:
            return self._by_seed(name, self._centred_within_site)
        return (self.scores if self.measured[metric].ranks else self.probabilities)[name]

    def _centred_within_site(self, tested: Tested) -> Array:
        """What a fit learned of a site's mean leans against the test people who were missing from that mean."""
        scores = pd.DataFrame(tested.fit.scale.standard(tested.fit.scores).reshape(len(tested.people), -1))
        centred = scores - scores.groupby(self.cohort.sites[tested.people]).transform("mean")
        return np.asarray(centred.to_numpy().round(9).reshape(tested.fit.scores.shape))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """One row for each model, seed and tested person, with their label and its prediction."""
        return self._long(self.probabilities, self.target.prediction_columns)

    @property
    def score_table(self) -> pd.DataFrame:
        """The same with the z-score."""
        return self._long(self.scores, self.target.score_columns)

    def _long(self, tables: dict[str, Array], columns: Callable[[Array, Array], dict[str, Array]]) -> pd.DataFrame:
        fits = [each for name in self.names for each in self.fits_of(name)]
        if not fits:
            return pd.DataFrame(columns=["participant_id", "model", "seed", "fold"])
        people = np.concatenate([each.people for each in fits])
        values = [tables[each.model][each.seed, np.searchsorted(self._rows, each.people)] for each in fits]
        of_fits = pd.DataFrame([(each.model, each.seed, each.fold) for each in fits], columns=["model", "seed", "fold"])
        table = of_fits.loc[of_fits.index.repeat([len(each.people) for each in fits])].reset_index(drop=True)
        table.insert(0, "participant_id", np.array(self.cohort.ids)[people])
        return table.assign(**columns(self.cohort.labels[people], np.concatenate(values)))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """One row for each model and seed, over that seed's pooled predictions."""
        y, rows = self.tested.labels, []
        for name, by_seed in self.probabilities.items():
            for seed, predictions in enumerate(by_seed):
                row: dict[str, object] = {"model": name, "seed": seed, "people": len(y)}
                for column, metric in self.measured.items():
                    row[column] = metric.estimate(y, self.values(name, column)[seed]).value
                rows.append(row | self.target.checks(y, predictions, self._guesses))
        return pd.DataFrame(rows)

    def interval(self, name: str, metric: str | None = None, among: Array | slice = slice(None)) -> Interval:
        """A metric's mean over seeds, with its 95% interval.

        Args:
            name: The model's name.
            metric: A column of `metrics`, such as "sensitivity"; by default the AUC, or the correlation.
            among: Which of the tested people; by default, all.

        Returns:
            The value, and the interval's low and high end.
        """
        metric = metric or self.target.headline
        # Where one fit scored them all, as at a site that was left out, none of them trained another's.
        one_fit = np.ptp(self._fold_numbers(name)[:, among], axis=1).max() == 0
        return self._interval(metric, self.values(name, metric), among, 1 if one_fit else self.folds)

    def estimate(self, name: str) -> Estimate:
        """The headline metric, with each group's influence on it."""
        return self._estimate(self.target.headline, self.values(name, self.target.headline)).by_group(
            self.tested.groups
        )

    def _estimate(self, metric: str, by_seed: Array, among: Array | slice = slice(None)) -> Estimate:
        y = self.tested.labels[among]
        return average([self.measured[metric].estimate(y, values[among]) for values in by_seed])

    def _interval(self, metric: str, by_seed: Array, among: Array | slice, folds: int) -> Interval:
        y, groups = self.tested.labels[among], self.tested.groups[among]
        return self.measured[metric].interval(self._estimate(metric, by_seed, among), y, folds, groups)

    def parts(self, name: str) -> dict[str, Interval]:
        """For a model that adds up others, such as a network and its edge path, each part's headline metric alone."""

        def alone(part: str) -> Interval:
            by_seed = self._by_seed(name, lambda each: each.fit.part_scores[part])
            return self._interval(self.target.headline, by_seed, slice(None), self.folds)

        return {part: alone(part) for part in self.fits_of(name)[0].fit.part_scores}

    def difference(self, first: str, second: str, metric: str | None = None) -> tuple[Interval, float]:
        """One model's metric less another's, paired by person, and its p."""
        metric = metric or self.target.headline
        a, b = (self._estimate(metric, self.values(name, metric)) for name in (first, second))
        return difference_interval((a - b).by_group(self.tested.groups), inflation(self.folds))

    @cached_property
    def permutation_p(self) -> dict[str, float]:
        """For each model that was refitted to shuffled labels: how often those refits reach its headline metric.

        The refits are on one draw of folds, and so vary more than a mean over seeds. That errs on the safe side.
        """
        result = {}
        for name in (name for name in self.names if name in self.nulls):
            null = self.nulls[name].reshape(len(self.nulls[name]), -1).mean(axis=1)
            result[name] = (1 + int(np.sum(null >= self.interval(name).value - 1e-12))) / (1 + len(null))
        return result

    def summary(self) -> pd.DataFrame:
        """The main table.

        Returns:
            One row a model: each metric's mean over seeds, the headline's 95% interval, and the permutation p.
        """
        if not self.names:
            return pd.DataFrame()
        table = self.metrics.drop(columns=["seed", "people"]).groupby("model", sort=False).mean()
        intervals = [self.interval(name) for name in self.names]
        table.insert(1, f"{self.target.headline}_low", [each.low for each in intervals])
        table.insert(2, f"{self.target.headline}_high", [each.high for each in intervals])
        table["permutation_p"] = [self.permutation_p.get(name, np.nan) for name in self.names]
        return table

    def confusion(self, name: str) -> pd.DataFrame:
        """For a model of classes: how many of each row's class got each column's, as the mean over seeds."""
        classes, scores = np.array(self.cohort.classes), self.held_out(name).scores
        true = np.tile(classes[self.tested.labels], len(scores))
        predicted = np.concatenate([self.target.predicted(of_seed, classes) for of_seed in scores])
        counts = pd.crosstab(true, predicted).reindex(index=classes, columns=classes, fill_value=0)
        return (counts / len(scores)).rename_axis(index="true class", columns=None)

    def comparisons(self) -> pd.DataFrame:
        """Paired differences in the headline metric.

        Returns:
            One row for each pair of models of which one was asked for, with the difference, its interval and its p.
        """
        rows = []
        for first, second in combinations(self.names, 2):
            if first not in self.baselines:
                interval, p = self.difference(first, second)
                rows.append((first, second, *interval, p))
        return pd.DataFrame(
            rows, columns=["model", "against", f"{self.target.headline}_difference", "low", "high", "p"]
        )
