"""What each column of the table of people is for."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

DEMOGRAPHICS = ("age", "sex", "education")
USUAL_CONFOUNDS = (*DEMOGRAPHICS, "mean_fd", "site")
# Having one of these is the label. They may select people and describe results, but never feed a model.
CLINICAL_COLUMNS = ("first_episode", "medication", "illness_duration", "hamd", "hama")
SITE_LIKE = re.compile(
    r"(.*_)?(site|scanner|centre|center|hospital|institution|batch|coil|manufacturer|vendor|protocol|sequence)"
    r"(_?(id|name|code|model|type|no|number))?|field_strength|eye_status.*"
)
PLACE = re.compile(r"site|scanner|centre|center|hospital|institution")
ARM = re.compile(
    r"(trial_|study_)?(arm|treatment|intervention|allocation|tx|drug|condition|(treatment|tx)_(arm|group))"
)
FEWEST_IDENTIFIED, MOST_ARMS = 8, 10
STUDY = "study"
FIRST_SCORE = "first_score"
OF_A_SCAN = frozenset({"mean_fd", "frames", "dead_regions", "tr"})
AMOUNTS = ("age", "education", "mean_fd", FIRST_SCORE)
CLINICAL_BASELINE = (FIRST_SCORE, "age", "sex", "site")  # what a clinician knows without a scan
OTHER_OUTCOMES = re.compile(r"(listed_diagnosis|dx|dsm|hamd|hdrs|hama|bdi|madrs|phq|qids|ados|adi)(?![a-z]).*")


@dataclass(frozen=True)
class Roles:
    """The roles of a cohort's columns, beside its target's. A column with none only selects and describes people."""

    group: str | None = None  # the column whose equal values, such as a family, stay on one side of every split
    site: str = "site"  # the column of the site or scanner
    confounds: tuple[str, ...] = USUAL_CONFOUNDS  # the columns that a result must add to, where the table has them
    covariates: tuple[str, ...] = ()  # the columns that models have been granted
    # From each plain heading of the user's table to the name that restdx gave its column.
    headings: dict[str, str] = field(default_factory=dict)
    study: str | None = None  # the column of each person's study, where several are pooled
    baseline: str | None = None  # where the target is an outcome, the column that `first_score` was taken from


def plain_name(heading: str) -> str:
    """A heading in lower case with underscores: "Education (years)" as `education_years`."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def is_site_like(column: str) -> bool:
    """Whether a column says where or how a scan was taken. It is then a confound, and its numbers are codes."""
    return bool(SITE_LIKE.fullmatch(str(column)))


def is_an_identifier(column: pd.Series) -> bool:
    """Whether nearly everyone who has a value has one of their own, as with a hospital's record number."""
    return bool(column.count() >= FEWEST_IDENTIFIED and column.nunique() > 0.8 * column.count())


def acquisition_columns(people: pd.DataFrame) -> list[str]:
    """Those that say where or how scans were taken, by their headings and by their values."""
    return [name for name in people.columns if is_site_like(name) and not is_an_identifier(people[name])]


def arm_columns(people: pd.DataFrame) -> list[str]:
    """Those that name a trial's treatments."""
    return [name for name in people.columns if ARM.fullmatch(name) and 1 < people[name].nunique() <= MOST_ARMS]


def site_column(people: pd.DataFrame) -> str:
    """`site`; or where there is none, a column such as `scanner` that names a place."""
    return "site" if "site" in people else site_among(acquisition_columns(people))


def site_among(columns: Collection[str]) -> str:
    """The same by the headings alone, for columns whose values were checked when a model was fitted."""
    places = (name for name in columns if is_site_like(name) and PLACE.search(name))
    return "site" if "site" in columns else next(places, "site")


def is_outcome(column: str) -> bool:
    """Whether a column is a diagnosis, a symptom scale or a treatment, and so gives the target away."""
    return column in ("diagnosis", *CLINICAL_COLUMNS) or bool(OTHER_OUTCOMES.fullmatch(column))


def kind_of(column: str) -> Literal["names", "amount"] | None:
    """Whether a column's numbers stand for names or for an amount, where its heading says."""
    return "names" if is_site_like(column) else "amount" if column in AMOUNTS else None
