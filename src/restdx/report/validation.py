"""The report of `validate`."""

from pathlib import Path

import pandas as pd

from restdx._version import __version__
from restdx.deployment.validation import Validation, said
from restdx.evaluation.subgroups import subgroups
from restdx.execution.folder import REPORT
from restdx.files import write_atomically
from restdx.report.answers import limits_of_the_sample
from restdx.report.decisions import decision_curve
from restdx.report.evaluation import CURVES, OF_A_MODEL, checks_of, titled_table
from restdx.report.exhibits import Exhibits, with_intervals
from restdx.report.methods import about_confounds, about_people, in_paragraphs
from restdx.report.pages import render
from restdx.report.participants import who_took_part
from restdx.report.references import cited_in
from restdx.words import listed, with_interval


def write_validation(validation: Validation, out: Path) -> None:
    """Write the page, with its tables and figures."""
    result, cohort = validation.evaluation, validation.cohort
    (name,), exhibits, methods = result.names, Exhibits.under(out, cohort.provenance.simulated), _methods(validation)
    page = render(
        "validation.html",
        validation=validation,
        name=name,
        answer=_answer(validation),
        limits=limits_of_the_sample(cohort),
        cohort=cohort,
        words=result.target.words,
        metrics=exhibits.table(
            "promised_and_found",
            f"The expected and observed performance of {name}, with 95% confidence intervals.",
            validation.metrics,
            _expected_and_observed(validation.metrics),
        ),
        checks=titled_table(result, exhibits, "checks", "Checks of the model", checks_of(result)),
        curves={figure: exhibits.figure(figure, CURVES[figure], result) for figure in result.target.figures},
        figures=[OF_A_MODEL[figure](result, name, exhibits) for figure in result.target.figures_of_a_model],
        decision=decision_curve(result, exhibits, validation.rivals),
        subgroups=titled_table(
            result,
            exhibits,
            "subgroups",
            f"{name} in parts of the cohort",
            subgroups(result, name).drop(columns=list(result.target.beside_headline), errors="ignore"),
        ),
        cannot_say=exhibits.table("cannot_say", "The people who got no answer.", validation.cannot_say),
        balance=exhibits.table("balance", "The groups in each confound.", result.balance),
        people=who_took_part(cohort, exhibits),
        methods=methods,
        references=cited_in(methods),
    )
    write_atomically(out / REPORT, exhibits.drawn_in(page, methods))


def _answer(validation: Validation) -> list[str]:
    """A model can rank well and still miss most patients at its threshold, so both are said."""
    target, others = validation.evaluation.target, dict(validation.found)
    headline = with_interval(others.pop(target.headline))
    figures = listed(f"its {said(metric)} is {with_interval(found)}" for metric, found in others.items())
    return [
        f"In these new participants, the model's {target.words.metric} is {headline}; chance is {target.chance:g}.",
        f"Used as it was trained, {figures}.",
    ]


def _expected_and_observed(metrics: pd.DataFrame) -> pd.DataFrame:
    """A model that was never evaluated leads one to expect nothing."""
    shown = with_intervals(metrics).rename(columns={"promised": "expected", "found": "observed"})
    return shown if metrics["promised"].count() else shown.drop(columns="expected")


def _methods(validation: Validation) -> str:
    result = validation.evaluation
    (tested,) = result.fits
    sentences = [
        *about_people(result.cohort),
        f"With restdx {__version__}, they were scored by a model that had been trained on {tested.trained} other "
        f"people: {'; '.join(tested.fit.methods)}. Nothing was refitted, and decisions are at the model's own "
        "threshold.",
        "Intervals use each person's influence on the metric (DeLong et al. 1988).",
        *(f"A permutation test shuffled the labels within site {len(null)} times." for null in result.nulls.values()),
        *about_confounds(result),
        *(
            f"For the decision curve, the baseline ({name}) was cross-validated in these people."
            for name in validation.rivals
        ),
    ]
    return in_paragraphs(sentences)
