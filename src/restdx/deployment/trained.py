"""A fitted model with all that scoring a stranger needs: what it was trained on, and how well it did."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from restdx.arrays import Array
from restdx.atlases import Atlas, advice_to_derive
from restdx.cohort import Cohort
from restdx.deployment.applicability import Applicability
from restdx.deployment.codec import Reader, Writer
from restdx.deployment.files import checksum, read_file, write_file
from restdx.deployment.migrations import migrated
from restdx.deployment.objections import Objections
from restdx.deployment.records import Adaptation, Performance, TrainingPeople
from restdx.errors import InputError, concerning, first_few
from restdx.evaluation.finding import Verdict
from restdx.files import require_new_file
from restdx.models.base import Model
from restdx.models.mixins import StandardisesMeasures
from restdx.models.structure import columns_used, layer_of, measures_alone
from restdx.progress import tracked
from restdx.quality.seen import seen_in_training
from restdx.targets import CANNOT_SAY, Answer, StoredRule, StoredTarget
from restdx.threads import one_thread

ANY_TRAINING_SITE = "training"  # as a person's site
BATCH = 128


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """A model that is ready for new people. Make one with `restdx.train` or `restdx.load_model`.

    Its `performance` has each metric with its interval, such as `performance["auc"]`, and its `verdict` says whether
    that is real. `estimator` is the fitted model itself.

    These fields, and the `learned` of the estimator's class, are the schema of a model file.
    """

    name: str  # what it was trained as, such as "auto"
    estimator: Model  # fitted on everyone
    atlases: dict[str, Atlas]  # those that it reads
    target: StoredTarget
    rule: StoredRule  # how its scores become answers
    applicability: dict[str, Applicability]  # for each atlas, what the training people's scans are like
    tr_range: tuple[float, float]  # the shortest and longest TR in training; NaN for matrices
    training: TrainingPeople
    performance: Performance
    verdict: Verdict  # whether that performance is real
    cautions: tuple[str, ...] = ()  # about its file, such as that its own class's code has changed
    adaptation: Adaptation | None = None

    def __repr__(self) -> str:
        return f"<TrainedModel {self.name}, on {self.training.cohort}; atlases {', '.join(self.atlases)}>"

    def describe(self) -> str:
        """Its finding, whom it learned from, and how well it did."""
        return f"{self.verdict.sentence} {self.record()}"

    def record(self) -> str:
        """Whom it learned from, and how well it did: at its own sites, and as expected at a new one."""
        estimate, share = self.verdict.estimate, self.share_of_measures
        interval = "" if np.isnan(estimate.low) else f" (95% CI {estimate.low:z.2f} to {estimate.high:z.2f})"
        weight = "" if share is None else f" Its measures have {share:.0%} of the weight, and the scans the rest."
        whom = self.rule.training_in_words(self.training.people, self.training.simulated)
        derived = [atlas.title for atlas in self.atlases.values() if atlas.derived_from]
        intro = f"This is {self.name}, trained {whom}{', with the atlas ' if derived else ''}{' and '.join(derived)}."
        if not self.performance.protocol:
            return f"{intro} It had not been evaluated."
        expected = self.at_a_new_site().performance.metrics
        is_known = not any(np.isnan(expected[name].value) for name in self.target.beside_headline)
        elsewhere = f"expect: {self.rule.performance_in_words(expected)}" if is_known else "its error is not known."
        return (
            f"{intro} By {self.performance.protocol}: {self.verdict.headline} {estimate.value:z.2f}{interval}, "
            f"{self.rule.performance_in_words(self.performance.metrics)}{self.rule.threshold_in_words}{weight} "
            f"At a new site, {elsewhere}"
        )

    @property
    def derivations(self) -> dict[str, str]:
        """Each atlas that is derived from another of its own, for new people as for the training people."""
        return {name: each.derived_from for name, each in self.atlases.items() if each.derived_from in self.atlases}

    @property
    def recorded_atlases(self) -> dict[str, Atlas]:
        """Those in which new people's files must be."""
        return {name: atlas for name, atlas in self.atlases.items() if name not in self.derivations}

    def at_a_new_site(self) -> "TrainedModel":
        """The model as it answers, and as it is expected to do, at a scanner that it has not seen."""
        rule, expected = self.rule.at_a_new_site(len(self.training.sites), self.performance.metrics)
        expected = {} if self.performance.at_new_sites else expected
        return replace(
            self, rule=rule, performance=replace(self.performance, metrics=self.performance.metrics | expected)
        )

    def knows_the_site_of(self, person: Cohort) -> bool:
        """Whether they were scanned where its training people were, or where it was adapted."""
        return self._is_adapted_to(person) or self._was_trained_at_the_site_of(person)

    def _was_trained_at_the_site_of(self, person: Cohort) -> bool:
        return _is_from(person, [*self.training.sites, ANY_TRAINING_SITE])

    def _is_adapted_to(self, person: Cohort) -> bool:
        if not self.adaptation:
            return False
        if self.adaptation.sites and person.named_sites:
            return _is_from(person, self.adaptation.sites)
        return not self._was_trained_at_the_site_of(person)

    def as_it_applies_to(self, person: Cohort) -> "TrainedModel":
        """With the rule, the adaptation and the performance for one person's site."""
        if self.adaptation and self._is_adapted_to(person):
            return replace(self, rule=self.rule.with_local_errors(self.adaptation.errors))
        unadapted = replace(self, adaptation=None)
        return unadapted if self._was_trained_at_the_site_of(person) else unadapted.at_a_new_site()

    @property
    def new_site_warning(self) -> str:
        """What is said to everyone who is not known to come from one of its sites."""
        return f"taken to be from a new site, so {self.at_a_new_site().rule.new_site_in_words}"

    def trained_on(self, cohort: Cohort) -> Array:
        """For each person, whether their scan was among the training people's."""
        measures = measures_alone(self.estimator, cohort)
        seen = seen_in_training(cohort, list(self.atlases), self.training.sketches, self.training.checksums, measures)
        return np.asarray(np.any([seen, *(each.hold(cohort) for each in self.training.marks)], axis=0))

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, with the controls first. For a number, those of its lower and higher half."""
        return self.target.strata_names

    @property
    def covariates(self) -> dict[str, list[str]]:
        """Each column that the model reads, with the texts that it knows unless it is a number."""
        return columns_used(self.estimator)

    @property
    def share_of_measures(self) -> float | None:
        """For a model of both scans and measures, the measures' share of the weight."""
        layer = layer_of(self.estimator, StandardisesMeasures)
        return layer.share_of_measures() if layer else None

    @property
    def all_cautions(self) -> list[str]:
        """Those about its file, and about its adaptation."""
        return [*self.cautions, self.adaptation.caution] if self.adaptation else list(self.cautions)

    @property
    def standing_warnings(self) -> list[str]:
        """What is repeated with every answer: any finding but "supported", and the cautions."""
        if self.verdict.finding == "supported":
            return self.all_cautions
        return [f'the model\'s finding is "{self.verdict.label}": {self.verdict.meaning}', *self.all_cautions]

    def at_prevalence(self, prevalence: float) -> "TrainedModel":
        """The model whose probabilities are for a group with this share of patients. Its decisions stay the same."""
        return replace(self, rule=self.rule.at_prevalence(prevalence))

    def predict(self, cohort: Cohort, prevalence: float | None = None) -> pd.DataFrame:
        """Score people.

        Args:
            cohort: The people to score. They need no diagnosis. Unless their `site` is one of the training people's,
                or "training", their answers are widened for a new scanner. A training scan gets "cannot say".
            prevalence: The share of patients that the probabilities are for; by default, the training people's.

        Returns:
            One row a person: `participant_id`, `probability`, `decision`, `reason` and `warnings`. Several classes
            each have a `probability_<class>`. A number has `prediction`, `low` and `high`, and no decision.

        Example:
            >>> cohort = restdx.simulate(44, atlases=["aal116"])
            >>> model = restdx.train("auto", cohort[:40], progress=False)
            >>> list(model.predict(cohort[40:]))
            ['participant_id', 'probability', 'decision', 'reason', 'warnings']
        """
        return self.table((self if prevalence is None else self.at_prevalence(prevalence)).answers(cohort))

    def table(self, answers: Sequence[Answer]) -> pd.DataFrame:
        """The same from answers that it gave."""
        return pd.DataFrame({
            "participant_id": [each.participant_id for each in answers],
            **self.rule.columns(answers),
            "reason": [each.reason for each in answers],
            "warnings": ["; ".join(each.warnings) for each in answers],
        })  # fmt: skip

    def answers(self, cohort: Cohort) -> list[Answer]:
        """What `predict` gives, as a list."""
        self.check(cohort)
        # One thread gives the same bits everywhere, and on these small matrices more only wait for each other.
        with one_thread():
            batches = tracked(cohort.in_batches(BATCH), "Scoring", math.ceil(len(cohort) / BATCH))
            return [answer for batch in batches for answer in self._answers(batch)]

    def check(self, cohort: Cohort) -> None:
        """Refuse people who lack one of the model's atlases or covariates."""
        for name, atlas in self.atlases.items():
            if name not in cohort.atlases or not atlas.fits(cohort.atlas(name)):
                raise InputError(
                    f"The model needs series in the {len(atlas)} regions of its atlas {name}, and these people have "
                    f"{first_few(cohort.atlases)}. Give series in the model's atlases: {first_few(self.atlases)}."
                    + advice_to_derive(None if name in cohort.atlases else atlas, cohort.atlases.values())
                )
            if cohort.has_series(name) != (self.applicability[name].seconds > 0):
                kind = "matrices" if cohort.has_series(name) else "series"
                raise InputError(f"The model was trained on {kind} in {name}. Give the same for these people.")
        if self.estimator.tags.reads_measures and not cohort.measures:
            raise InputError("The model needs these people's measures too. Give them with --measures FILE.")
        if absent := [name for name in self.covariates if not cohort.has_column(name)]:
            raise InputError(
                f"The model needs {first_few(absent)}, and nobody here has it. Add it to the table of people, or for "
                f"one person give --covariate {absent[0]}=VALUE."
            )

    def _answers(self, cohort: Cohort) -> list[Answer]:
        found = [self._objections(cohort[at], seen) for at, seen in enumerate(self.trained_on(cohort))]
        scores = iter(self._scores(cohort[np.array([not each.refusals for each in found])]))
        at_site: dict[str, tuple[TrainedModel, list[str]]] = {}
        answers = []
        for name, site, each in zip(cohort.ids, cohort.sites, found, strict=True):
            if each.refusals:
                answers.append(Answer(name, CANNOT_SAY, reason="; ".join(each.refusals), warnings=each.warnings))
                continue
            if site not in at_site:
                is_known = self.knows_the_site_of(each.person)
                at_site[site] = self.as_it_applies_to(each.person), [] if is_known else [self.new_site_warning]
            applied, warnings = at_site[site]
            score = next(scores) + (applied.adaptation.shift if applied.adaptation else 0.0)
            answers.append(replace(applied.rule.answer(name, score), warnings=each.warnings + warnings, score=score))
        return answers

    def _scores(self, cohort: Cohort) -> list[Array]:
        """Only the light models round alike in a batch and alone."""
        if len(cohort) and self.estimator.tags.is_light:
            return list(self.estimator.decision_function(cohort))
        return [self.estimator.decision_function(cohort.alone(at))[0] for at in range(len(cohort))]

    def _objections(self, person: Cohort, seen: bool) -> Objections:
        found = Objections(person, warnings=self.standing_warnings)
        if seen:
            found.refusals.append("the model was trained on this scan, and would only repeat what it was told")
        found.to_scans(self.applicability, self.estimator.tags.fewest_frames, self.tr_range)
        found.to_derived_atlases(self.atlases)
        found.to_mixed_scans(list(self.atlases), self.training.atlases_match)
        found.to_covariates(self.covariates, self.training)
        found.to_the_reading()
        if layer := layer_of(self.estimator, StandardisesMeasures):
            found.to_measures(layer.standard_measures(person), has_scans=bool(self.atlases))
        return found

    @property
    def fingerprint(self) -> str:
        """Equal for models that give equal answers."""
        writer = Writer()
        return checksum(json.dumps(writer.plain([self.estimator, self.rule, self.adaptation])), writer.arrays)[:16]

    def save(self, path: str | Path) -> None:
        """Write the model file, which `restdx.load_model` opens.

        Args:
            path: A file that does not yet exist.
        """
        require_new_file(Path(path))
        writer = Writer()
        write_file(Path(path), writer.plain(self), writer.arrays)


def _is_from(person: Cohort, sites: Sequence[str]) -> bool:
    return any(own.casefold() == site.casefold() for own in person.named_sites for site in sites)


def load_model(path: str | Path) -> TrainedModel:
    """Open a model file of this or any earlier release. No code is run from it.

    Args:
        path: A file from `restdx train` or `TrainedModel.save`. If it holds your own class, import that first.

    Returns:
        The model, ready for `predict`.

    Example:
        >>> restdx.load_model("auto.restdx").predict(restdx.load_cohort("new/", labelled=False))  # doctest: +SKIP
    """
    with concerning(path):
        content = read_file(Path(path))
        reader = Reader(content.arrays)
        try:
            model: TrainedModel = reader.read(TrainedModel, migrated(content))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            raise InputError(f"its content is not what its model's class declares ({cause}); train it again") from None
    return replace(model, cautions=tuple(dict.fromkeys([*model.cautions, *reader.warnings])))
