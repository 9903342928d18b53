"""Reading the people whom a trained model is to score or explain, in its atlases and with its covariates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from restdx.atlases import atlas_called
from restdx.cohort import Cohort
from restdx.deployment.trained import TrainedModel
from restdx.errors import InputError, concerning, first_few
from restdx.features.scan import check_tr
from restdx.readers import load_cohort
from restdx.readers.additions import Additions
from restdx.readers.loading import add_measures
from restdx.readers.names import atlases_named
from restdx.readers.one_person import load_person
from restdx.readers.options import Hints
from restdx.readers.tables.people import is_table_of_people
from restdx.readers.tables.sheets import as_number
from restdx.readers.tables.values import UNITS


def are_studies(model: TrainedModel, paths: Sequence[Path], participants: Path | None) -> bool:
    """Whether these are folders or tables of people, and not one person's files."""
    is_stack = bool(model.training.matrices and participants and len(paths) == 1)
    return is_stack or all(path.is_dir() or is_table_of_people(path) for path in paths)


def read_person(
    model: TrainedModel, paths: Sequence[Path], covariates: Mapping[str, str], tr: str | None, **options: Any
) -> Cohort:
    """A cohort of one, with the covariates and the TR as they were typed."""
    if given := [name for name in ("participants", "where", "keep", "variant", "columns") if options.get(name)]:
        option = given[0].replace("columns", "column")
        raise InputError(f"--{option} is for a cohort's folder or table, not for one person's files.")
    hints = Hints(rows=options.get("rows"), session=options.get("session"), values=options.get("values"))
    added = Additions.of(_additions(model, options), list(model.atlases), model.atlases)
    names = added.to_read or [name for path in paths for name in atlases_named(path.name, ())[:1]]
    atlases = {name: replace(atlas, derived_from="") for name in names if (atlas := atlas_called(name, model.atlases))}
    if added.sources and not atlases:
        raise InputError(
            f"Name the built-in atlas that the files are in: --add-atlas {next(iter(added.sources))}=NAME."
        )
    person = load_person(paths, atlases, seconds(tr), covariates, model.covariates, hints, model.training.matrices)
    person = added.applied_to(person)
    return add_measures(person, options["measures"]) if options.get("measures") else person


def read_study(model: TrainedModel, data: Path, **options: Any) -> Cohort:
    """A cohort from a folder or a table."""
    if options.get("measures") and not model.estimator.tags.reads_measures:
        raise InputError(f"{model.name} reads no measures. Leave out --measures.")
    if model.target.reads_every_class and not (options.get("classes") or options.get("positive")):
        options["classes"] = "all"
    options |= {"atlases": list(model.atlases), "regions": model.atlases, "usual_values": model.training.matrices}
    options["add_atlases"] = _additions(model, options)
    return load_cohort(data, **options)


def _additions(model: TrainedModel, options: Mapping[str, Any]) -> list[str]:
    """The model's own, and then the user's."""
    return [*(f"{name}={source}" for name, source in model.derivations.items()), *options.get("add_atlases", ())]


def seconds(tr: str | None) -> float | None:
    """A TR as it was typed."""
    if not (tr and tr.strip()):
        return None
    with concerning(f"TR {tr!r}"):
        if np.isnan(value := as_number(re.sub(UNITS, "", tr))):
            raise InputError("it is no number; give the seconds between frames, such as 2")
        check_tr(value)
    return value


def at_site(cohort: Cohort, site: str | None) -> Cohort:
    """The people, of whom those without a site were scanned at this one."""
    if not (site and site.strip()):
        return cohort
    column = cohort.name_of("site")
    given = (
        cohort.people[column].astype(object)
        if column in cohort.people
        else pd.Series(None, cohort.people.index, object)
    )
    if given.notna().all() and cohort.named_sites != [site.strip()]:
        raise InputError(
            f"The table gives everyone's site ({first_few(cohort.named_sites)}), so --site would not be used. Leave it "
            "out, or correct the table."
        )
    return replace(cohort, people=cohort.people.assign(**{column: given.fillna(site.strip())}))
