"""`predict`: the people to score, and a page for each."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_limits

from restdx.cohort import Cohort
from restdx.deployment.trained import Answer, TrainedModel
from restdx.errors import InputError, concerning
from restdx.features.scan import check_tr
from restdx.files import file_name, write_atomically
from restdx.progress import tracked
from restdx.readers import load_cohort
from restdx.readers.one_person import load_person
from restdx.readers.tables.people import is_table_of_people
from restdx.readers.tables.sheets import as_number


def load_people(
    model: TrainedModel, paths: Sequence[Path], covariates: Mapping[str, str], tr: str | None = None, **options: Any
) -> Cohort:
    """A cohort from a folder or a table, or one person from their files.

    Args:
        model: Says which atlases and covariates to read.
        paths: A folder, a cohort table, or one person's files.
        covariates: One person's, as they were typed.
        tr: As it was typed.
        **options: Those of `load_cohort`, for a cohort.
    """
    if len(paths) == 1 and (paths[0].is_dir() or is_table_of_people(paths[0])):
        if covariates:
            raise InputError("--covariate is for one person's files. For a cohort, put the columns in its table.")
        return load_cohort(
            paths[0], atlases=list(model.atlases), regions=model.atlases, tr=tr, labelled=False, **options
        )
    if given := [name for name in ("participants", "where", "keep", "variant", "columns") if options.get(name)]:
        option = given[0].replace("columns", "column")
        raise InputError(f"--{option} is for a cohort's folder or table, not for one person's files.")
    return load_person(
        paths, model.atlases, seconds(tr), covariates, model.covariates, options.get("rows"), options.get("session")
    )


def seconds(tr: str | None) -> float | None:
    """A TR as it was typed.

    Args:
        tr: In seconds; blank for none.
    """
    if not (tr and tr.strip()):
        return None
    with concerning(f"TR {tr!r}"):
        check_tr(value := as_number(tr))
    return value


def write_pages(model: TrainedModel, cohort: Cohort, answers: Sequence[Answer], out: Path) -> None:
    """Write a page for each person.

    Args:
        model: The one that answered.
        cohort: The people.
        answers: One for each.
        out: The folder to write to.
    """
    # Drawing holds the interpreter's lock, so it takes processes; starting one costs about four pages.
    parallel = Parallel(int(np.clip(len(answers) // 8, 1, cpu_count())), return_as="generator_unordered")
    pages = parallel(delayed(_write_page)(model, cohort.alone(at), each, out) for at, each in enumerate(answers))
    list(tracked(pages, "Writing pages", len(answers)))


def _write_page(model: TrainedModel, person: Cohort, answer: Answer, out: Path) -> None:
    from restdx.report.person import person_page

    with threadpool_limits(1):
        write_atomically(out / f"{file_name(answer.participant_id)}.html", person_page(model, person, answer))
