"""Deciding which diagnoses are the classes: patients and controls, or several."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from restdx.cohort import Exclusion
from restdx.cohort.roles import plain_name
from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.tables.words import CONTROL_ARMS, PATIENT_WORDS, is_control
from restdx.targets import SeveralClasses, Target, TwoClasses

# The table with one spelling of each class in `diagnosis`, the target that they make, and who is in none.
Diagnosed: TypeAlias = tuple[pd.DataFrame, Target, list[Exclusion]]


def two_classes(people: pd.DataFrame, positive: str | None) -> Diagnosed:
    """Reduce the diagnoses to patients and controls."""
    found = list(people["diagnosis"].value_counts().index)
    controls = [value for value in found if is_control(value)]
    if not controls and len(found) == 2:
        controls = [value for value in found if plain_name(value) in CONTROL_ARMS]
    if positive is not None:
        wanted = _named(people, positive)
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
    if positive and not controls:
        raise InputError(
            f"the diagnoses are {first_few(found, 10)}, which does not say who the controls are. Tell them all apart "
            "with --classes all, or call the controls 'control', or keep two with --where"
        )
    if not controls or not (positive or one_disorder):
        raise InputError(
            f"the diagnoses are {first_few(found, 10)}, which does not say who the patients are. Name their code with "
            "--positive; of more than two groups, tell them all apart with --classes all, or call the controls "
            "'control', or keep two with --where"
        )
    classes = controls[0], patients[0] if one_disorder else " or ".join(patients)
    if patients[0].lstrip("-").isdigit():
        classes = "control", "patient"
    names = dict.fromkeys(controls, classes[0]) | dict.fromkeys(patients, classes[1])
    if positive:
        evidence = "--positive names the patients"
    else:
        evidence = "0 and 1 usually mean so" if controls == ["0"] else f"{controls[0]!r} is a usual word for controls"
    account.decided(
        f"The patients are {first_few(map(repr, patients))}, and the controls {first_few(map(repr, controls))}",
        evidence,
        "" if positive else "--positive",
    )
    return _renamed(people, names, TwoClasses(classes))


def several_classes(people: pd.DataFrame, wanted: Sequence[str] | str) -> Diagnosed:
    """Keep some diagnoses apart, or "all". Every usual word for controls makes one class, which comes first."""
    found = list(people["diagnosis"].value_counts().index)
    controls = [value for value in found if is_control(value)]
    if "0" in found and all(value.isdigit() for value in found):
        controls = ["0"]
    names = {value: controls[0] if value in controls else value for value in found}
    if isinstance(wanted, str) and wanted.strip().casefold() == "all":
        classes = sorted(set(names.values()))
    else:
        typed = [word for word in (wanted.split(",") if isinstance(wanted, str) else wanted) if str(word).strip()]
        classes = [names[_diagnosis_called(people, str(word), found)] for word in typed]
    classes.sort(key=lambda name: name not in controls)
    target = SeveralClasses(tuple(classes), has_controls=bool(classes) and classes[0] in controls)
    if target.has_controls:
        account.decided(f"The controls are {first_few(map(repr, controls))}", "that is their usual name")
    return _renamed(people, {value: name for value, name in names.items() if name in classes}, target)


def _diagnosis_called(people: pd.DataFrame, typed: str, found: Sequence[str]) -> str:
    meant = _named(people, typed)
    matching = [value for value in found if value.casefold() in meant]
    matching += [value for value in found if is_control(value) and is_control(typed)]
    if not matching:
        raise InputError(
            f"--classes names {typed.strip()!r}, but the diagnoses are {first_few(found, 10)}. Name some of those"
        )
    return matching[0]


def _renamed(people: pd.DataFrame, names: Mapping[str, str], target: Target) -> Diagnosed:
    diagnosis = people["diagnosis"].map(names)
    exclusions = [
        Exclusion(person, "no diagnosis") if pd.isna(value) else Exclusion(person, "another diagnosis", value)
        for person, value in people.loc[diagnosis.isna(), ["participant_id", "diagnosis"]].to_numpy()
    ]
    people = people.drop(columns="dx_as_coded", errors="ignore")
    return people.assign(diagnosis=diagnosis).dropna(subset="diagnosis"), target, exclusions


def _named(people: pd.DataFrame, positive: str) -> set[str]:
    """The diagnoses that `--positive` names, by their meaning or by the table's own code for it."""
    pairs = people.filter(["dx_as_coded", "diagnosis"]).dropna().to_numpy()
    meanings = {pair[0].casefold(): pair[-1].casefold() for pair in pairs}
    whole = positive.strip().casefold()
    words = [whole] if whole in meanings.values() else [word.strip() for word in whole.split(",")]
    return {meanings.get(word, word) for word in words}
