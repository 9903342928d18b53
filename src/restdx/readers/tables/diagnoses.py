"""Deciding which diagnoses are the patients', and which the controls'."""

import pandas as pd

from restdx.cohort import Exclusion
from restdx.cohort.roles import plain_name
from restdx.errors import InputError, first_few

CONTROL_WORDS = frozenset(
    [
        "control",
        "controls",
        "ctrl",
        "ctl",
        "con",
        "cn",
        "nc",
        "hc",
        "hcs",
        "ncs",
        "td",
        "tdc",
        "tc",
        "healthy",
        "healthy_control",
        "healthy_controls",
        "normal",
        "normal_control",
        "normal_controls",
        "typical",
        "never_depressed",
        "no",
        "false",
    ]
)
PATIENT_WORDS = frozenset(
    [
        "mdd",
        "depr",
        "dep",
        "depressed",
        "depression",
        "major_depression",
        "major_depressive_disorder",
        "patient",
        "patients",
        "case",
    ]
)


def two_classes(people: pd.DataFrame, positive: str | None) -> tuple[pd.DataFrame, tuple[str, str], list[Exclusion]]:
    """Reduce the diagnoses to patients and controls.

    Args:
        people: A table with `participant_id` and `diagnosis`.
        positive: The patients' code, or several joined by commas; None goes by the usual words and codes.

    Returns:
        The table with two spellings in `diagnosis`, those two (control first), and who has neither.
    """
    found = list(people["diagnosis"].value_counts().index)
    controls = [value for value in found if plain_name(value) in CONTROL_WORDS]
    if positive is not None:
        wanted = {word.strip().casefold() for word in positive.split(",")}
        patients = [value for value in found if value.casefold() in wanted]
        if len(patients) < len(wanted):
            raise InputError(f"--positive is {positive!r}, but the diagnoses are {first_few(found)}. Name one of those")
        controls = [value for value in controls if value not in patients]
        if not controls and len(found) == len(patients) + 1:
            controls = [value for value in found if value not in patients]
    else:
        if set(found) == {"0", "1"}:
            controls = ["0"]
        patients = [value for value in found if value not in controls]
    if len(found) < 2 or not patients or (positive and len(patients) == len(found)):
        raise InputError(f"it has one class or none ({first_few(found)}); patients and controls are both needed")
    one_disorder = len(patients) == 1 or all(plain_name(value) in PATIENT_WORDS for value in patients)
    if not controls or not (positive or one_disorder):
        raise InputError(
            f"the diagnoses are {first_few(found, 10)}, which does not say who the patients are. Name their code with "
            "--positive; of more than two groups, call the controls 'control' or keep two with --where"
        )
    classes = controls[0], patients[0] if one_disorder else " or ".join(patients)
    if patients[0].lstrip("-").isdigit():
        classes = "control", "patient"
    names = dict.fromkeys(controls, classes[0]) | dict.fromkeys(patients, classes[1])
    diagnosis = people["diagnosis"].map(names)
    exclusions = [
        Exclusion(person, "no diagnosis") if pd.isna(value) else Exclusion(person, "another diagnosis", value)
        for person, value in people.loc[diagnosis.isna(), ["participant_id", "diagnosis"]].to_numpy()
    ]
    return people.assign(diagnosis=diagnosis).dropna(subset="diagnosis"), classes, exclusions
