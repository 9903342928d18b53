"""`predict`: a trained model's answers, as the command line and the web app both give them."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from joblib import cpu_count

from restdx.cohort import Cohort
from restdx.deployment.trained import ANY_TRAINING_SITE, TrainedModel
from restdx.errors import first_few, unknown
from restdx.files import file_name, write_atomically, write_csv
from restdx.folders import new_folder
from restdx.processes import Workers
from restdx.progress import tracked
from restdx.targets import Answer
from restdx.threads import one_thread

PAGES_WORTH_A_WORKER = 16


@dataclass(frozen=True, eq=False)
class Scored:
    """Some people, and a model's answer for each."""

    model: TrainedModel
    cohort: Cohort
    answers: list[Answer]

    @property
    def table(self) -> pd.DataFrame:
        """One row a person."""
        return self.model.table(self.answers)

    @property
    def notes(self) -> list[str]:
        """Who and what was left out, and what the user should know of the reading."""
        provenance = self.cohort.provenance
        left_out = self.cohort.exclusions.groupby("reason")["participant_id"].agg(first_few)
        return [
            *(f"Left out ({reason}): {people}." for reason, people in left_out.items()),
            *(each.detail for each in provenance.left_out_for("unreadable")),
            *provenance.notes,
            *(f"Not used: {text}" for text in provenance.account.summary(used=False)),
        ]

    def summary(self) -> list[str]:
        """One person's answer, or how many got each."""
        model, answers = self.model, self.answers
        new_site = model.new_site_warning
        at_new_sites = sum(new_site in answer.warnings for answer in answers)
        quoted = model.at_a_new_site() if at_new_sites else model
        lines = [quoted.rule.prevalence_in_words(quoted.performance.metrics)]
        if len(answers) == 1:
            (answer,) = answers
            said = f"{answer.decision} ({answer.reason})" if answer.reason else model.rule.in_words(answer)
            lines.append(f"{answer.participant_id}: {said}. {'; '.join(answer.warnings)}".strip())
        else:
            counts = Counter(answer.decision or "predicted" for answer in answers)
            lines.append(", ".join(f"{count} {decision}" for decision, count in counts.most_common()) + ".")
            if at_new_sites:
                lines.append(f"{at_new_sites} of {len(answers)} were {new_site}.")
            usual = {*model.standing_warnings, new_site}
            if warned := sum(not usual.issuperset(answer.warnings) for answer in answers):
                lines.append(f"{warned} of {len(answers)} have quality warnings, which are in the table.")
        if at_new_sites and not model.adaptation:
            lines.append(f"For scans from where the model was trained, give --site {ANY_TRAINING_SITE}.")
        return [line for line in lines if line]

    def page(self, person: int, file: str, atlas: str | None = None) -> str:
        """One person's page, which names the model's `file` and shows one of its atlases."""
        if atlas and atlas not in self.model.atlases:
            raise unknown("atlas of this model", atlas, self.model.atlases)
        return _page(self.model, file, atlas, (self.cohort.alone(person), self.answers[person]))

    def write(self, table: Path, pages: Path | None, file: str) -> None:
        """Write the table; and first, if a folder is given, a page for each person."""
        with new_folder(pages) if pages else nullcontext() as staging:
            if staging:
                self._write_pages(staging, file)
            write_csv(table, self.table)

    def _write_pages(self, folder: Path, file: str) -> None:
        people = [(self.cohort.alone(at), answer) for at, answer in enumerate(self.answers)]
        draw = partial(_page, self.model, file, None)
        # Drawing holds the interpreter's lock, so it takes processes.
        count = min(len(people) // PAGES_WORTH_A_WORKER, cpu_count())
        with one_thread():
            pages = Workers(count).map(draw, people) if count > 1 else map(draw, people)
            for page, answer in zip(tracked(pages, "Writing pages", len(people)), self.answers, strict=True):
                write_atomically(folder / f"{file_name(answer.participant_id)}.html", page)


def predict(model: TrainedModel, cohort: Cohort) -> Scored:
    """Score people, whom `new_people.py` reads."""
    return Scored(model, cohort, model.answers(cohort))


def _page(model: TrainedModel, file: str, atlas: str | None, scored: tuple[Cohort, Answer]) -> str:
    # Imported here: a table alone never waits for matplotlib.
    from restdx.report.person import person_page

    return person_page(model, *scored, atlas, file)
