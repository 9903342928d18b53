"""A trained model on labelled people whom it never saw, with nothing refitted."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.base import clone

from restdx.arrays import Array
from restdx.cohort import Cohort, Exclusion
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, first_few
from restdx.evaluation.finding import Verdict
from restdx.evaluation.protocols import Protocol, shuffled_labels
from restdx.evaluation.result import Evaluation, ModelFacts, Tested
from restdx.evaluation.verdict import judged
from restdx.execution.fits import Fit
from restdx.execution.tasks import Fold
from restdx.models.registry import baselines_for, plain_rival
from restdx.quality.seen import lean_to_training_scans
from restdx.statistics.intervals import FEWEST_FOR_AN_INTERVAL, Interval
from restdx.targets import CANNOT_SAY, Finding
from restdx.words import capitalised, with_interval

PERMUTATIONS, RIVAL_FOLDS = 999, 5
UNSCORED = "the model cannot say"


def said(metric: str) -> str:
    """A metric's name in a sentence."""
    return {"auc": "AUC", "mae": "mean absolute error"}.get(metric, metric.replace("_", " "))


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """What `validate` found."""

    evaluation: Evaluation  # of the people who got an answer
    description: str  # whom the model learned from, and how well it did there
    fingerprint: str  # of the model
    promised: dict[str, Interval]  # what its file leads these people to expect
    found: dict[str, Interval]  # the same metrics here, at its own threshold
    answers: pd.DataFrame  # what `predict` gives for everyone, beside their own value
    cautions: list[str]
    # The out-of-fold probabilities of the baseline that needs no scan, (1, people), under its name.
    rivals: dict[str, Array] = field(default_factory=dict)

    @property
    def cohort(self) -> Cohort:
        """Those who got an answer. The others are among its exclusions."""
        return self.evaluation.cohort

    @property
    def verdict(self) -> Verdict:
        """Whether the result here is real, given these people's confounds."""
        return next(iter(self.evaluation.verdicts.values()))

    @property
    def finding(self) -> Finding:
        """One of "supported", "confounded" and "not shown"."""
        return self.verdict.finding

    @property
    def cannot_say(self) -> pd.DataFrame:
        """Who got no answer, and why."""
        return self.answers[self.answers["reason"] != ""].filter(["participant_id", "actual", "reason"])

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each metric, with what was promised beside what was found."""
        rows = [
            {"metric": said(name)} | self.promised[name].as_cells("promised") | found.as_cells("found")
            for name, found in self.found.items()
        ]
        return pd.DataFrame(rows)

    def __str__(self) -> str:
        return "\n".join([str(self.verdict), *self.cautions])


def validated(model: TrainedModel, cohort: Cohort) -> Validation:
    """The cohort has the model's target."""
    target, answers = cohort.target, model.answers(cohort)
    table = model.table(answers)
    table.insert(1, "actual", model.target.as_written(cohort.labels))
    scored = cohort.without(
        [Exclusion(a.participant_id, UNSCORED, a.reason) for a in answers if a.decision == CANNOT_SAY]
    )
    _require_enough(scored, cohort, table)
    _require_strangers(model, scored)
    people = [scored[at] for at in range(len(scored))]
    applied = [model.as_it_applies_to(person) for person in people]
    raw = [each.score for each in answers if each.decision != CANNOT_SAY]
    scores = np.array([each.rule.calibrated(score) for each, score in zip(applied, raw, strict=True)])
    result = judged(_as_evaluation(model, scored, scores))
    decided = target.link(np.array([each.rule.decisive(score) for each, score in zip(applied, raw, strict=True)]))
    found = {target.headline: result.interval(model.name)}
    for name, metric in ((name, result.measured[name]) for name in target.beside_headline):
        found[name] = metric.interval(metric.estimate(scored.labels, decided), scored.labels, 1, scored.groups)
    unknown = Interval(np.nan, np.nan, np.nan)
    promised = {
        name: Interval(*np.mean([each.performance.metrics.get(name, unknown) for each in applied], axis=0).tolist())
        for name in found
    }
    cautions = [*_on_the_unscored(cohort, table), *_on_the_promises(promised, found), *_on_the_model(model, scored)]
    return Validation(result, model.record(), model.fingerprint, promised, found, table, cautions, _rivals(scored))


def _rivals(cohort: Cohort) -> dict[str, Array]:
    """A model's file holds no baseline, so that is fitted here."""
    name, y = plain_rival(cohort), cohort.labels
    if not cohort.target.has_decision_curve or not (baseline := baselines_for(cohort).get(name)):
        return {}
    try:
        folds = Protocol(folds=RIVAL_FOLDS).split(cohort, 0)
    except InputError:  # They are too few.
        return {}
    probabilities = np.empty(len(cohort))
    for fold in folds:
        fitted = clone(baseline).fit(cohort[fold.train], y[fold.train])
        probabilities[fold.test] = fitted.predict_proba(cohort[fold.test])[:, 1]
    return {name: probabilities[None]}


def _require_enough(scored: Cohort, cohort: Cohort, table: pd.DataFrame) -> None:
    if len(scored) and cohort.target.counts(scored.labels).min() >= FEWEST_FOR_AN_INTERVAL:
        return
    reasons = table["reason"][table["reason"] != ""].str.partition(";").get(0, pd.Series()).value_counts()
    why = f" It cannot say of {reasons.sum()}: {first_few(reasons.index, 2)}." if len(reasons) else ""
    raise InputError(
        f"Validating needs {FEWEST_FOR_AN_INTERVAL} people in each class whom the model can score, and it can score "
        f"{len(scored)} of these {len(cohort)}.{why} Give people whom it has not seen, with scans like its own."
    )


def _require_strangers(model: TrainedModel, cohort: Cohort) -> None:
    for name in _in_another_form(model, cohort):
        if name in model.training.sketches and lean_to_training_scans(cohort, name, model.training.sketches[name]):
            raise InputError(
                f"Many of these scans seem to be the model's training scans, in another atlas. Leave out the people "
                f"of {model.training.cohort}, whom it would only know again."
            )


def _in_another_form(model: TrainedModel, cohort: Cohort) -> list[str]:
    return [name for name, atlas in model.atlases.items() if cohort.atlas(name).derived_from != atlas.derived_from]


def _as_evaluation(model: TrainedModel, cohort: Cohort, scores: Array) -> Evaluation:
    everyone, name = np.arange(len(cohort)), model.name
    tags = model.estimator.tags
    facts = ModelFacts({}, bool(model.atlases) or tags.reads_measures, baseline=False)
    tested = Tested(name, 0, "all", everyone, Fit(scores, methods=model.estimator.describe()), model.training.people)
    # The scores stay as they are under any labelling, so a permutation costs no fit.
    labellings = shuffled_labels(cohort, [Fold("all", everyone[:0], everyone)], PERMUTATIONS)
    repeated = np.broadcast_to(scores, (len(labellings), *scores.shape))
    nulls = {name: cohort.target.headlines(labellings, repeated)} if len(labellings) else {}
    return Evaluation(cohort, Protocol(refitted=False), {name: facts}, [tested], nulls)


def _on_the_unscored(cohort: Cohort, table: pd.DataFrame) -> list[str]:
    if not (unscored := (table["reason"] != "").to_numpy()).any():
        return []
    shares = [
        f"{unscored[who].sum()} of {who.sum()} {name}" for name, who in cohort.target.groups(cohort.labels).items()
    ]
    return [
        f"The model gave no answer (“cannot say”) for {' and '.join(shares).removesuffix(' everyone')}, and the "
        "figures leave them out."
    ]


def _on_the_promises(promised: dict[str, Interval], found: dict[str, Interval]) -> list[str]:
    return [
        f"Its {said(name)} here is {with_interval(here)}, where {promised[name].value:z.2f} was expected."
        for name, here in found.items()
        if promised[name].value < here.low or promised[name].value > here.high
    ]


def _on_the_model(model: TrainedModel, cohort: Cohort) -> list[str]:
    cautions = [f"{capitalised(text)}." for text in model.all_cautions]
    if model.verdict.finding == "confounded":
        cautions.append("The model was confounded in its own study. Whatever confounded it may be at work here too.")
    if _in_another_form(model, cohort):
        cautions.append(
            "Its training people's atlas was recorded or derived in another way. That can shift the scores, and can "
            "hide that a scan was among theirs, so make sure that none of these people was."
        )
    return cautions
