"""A run that grows: what its folder holds already stays in its results, whatever is asked for next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from restdx.cohort import Cohort
from restdx.cohort.digests import column_digests
from restdx.evaluation.plan import Extent
from restdx.evaluation.result import Evaluation
from restdx.execution.folder import FORMAT, RUN, read_run
from restdx.models.base import Model
from restdx.models.identity import description
from restdx.progress import say
from restdx.report.runs import read_results
from restdx.schema import from_plain


@dataclass(frozen=True)
class Earlier:
    """The finished evaluation in a folder."""

    folder: Path
    run: dict[str, Any]  # its `run.json`

    @classmethod
    def of(cls, folder: Path | None) -> "Earlier | None":
        """None if there is none. Whether it is of the same data is for `claim` to say."""
        run = read_run(folder) if folder and (folder / RUN).is_file() else {}
        is_finished = run.get("command") == "evaluate" and run["format"] == FORMAT and "finished" in run
        return cls(folder, run) if folder and is_finished else None

    @property
    def extents(self) -> dict[str, Extent]:
        """How much it has of each model that ran to its end."""
        return dict(from_plain(dict[str, Extent], self.run.get("extents", {})))

    def has_its_own(self, name: str, baseline: Model) -> bool:
        """Whether it was asked for a model under a baseline's name, with other settings."""
        return name in self.run["asked"] and self.run["models"][name] != description(baseline)

    def columns_in(self, cohort: Cohort) -> dict[str, str | None]:
        """What a request must say of the columns that its models read, since their results are kept."""
        return dict.fromkeys(self.run["columns"]) | column_digests(cohort, self.run["columns"])

    def kept_in(self, result: Evaluation) -> tuple[Evaluation, list[str]]:
        """The result with the models that were not asked for again, or whose additions failed; and their names."""
        models = {
            name: facts._replace(baseline=facts.baseline and name not in self.run["asked"])
            for name, facts in result.models.items()
        }
        if not (kept := [name for name in self.extents if name not in result.names]):
            return replace(result, models=models), []
        say(f"The earlier results of {', '.join(kept)} stay as they were.")
        before = read_results(self.folder, "evaluate", FORMAT)
        assert isinstance(before, Evaluation)
        models = {name: before.models[name] for name in kept} | models
        return replace(
            result,
            models=dict(sorted(models.items(), key=lambda item: item[1].baseline)),
            fits=[
                *(each for each in before.fits if each.model in kept),
                *(e for e in result.fits if e.model not in kept),
            ],
            nulls=result.nulls | {name: before.nulls[name] for name in kept if name in before.nulls},
            learning_curve=_with_rows(result.learning_curve, before.learning_curve, kept),
            studies=_with_rows(result.studies, before.studies, kept),
            forecasts=result.forecasts | {name: before.forecasts[name] for name in kept if name in before.forecasts},
            failed_additions=[
                *result.failed_additions,
                *(str(each) for each in result.fits if each.model in kept and each.fit.error),
            ],
        ), kept

    def on_record(self, request: Mapping[str, Any], kept: Collection[str]) -> dict[str, Any]:
        """What `run.json` must go on saying."""
        record = {part: self.run[part] | request[part] for part in ("columns", "splits")}
        for part in ("models", "versions", "extents"):
            record[part] = request[part] | {name: self.run[part][name] for name in kept}
        return record


def _with_rows(table: pd.DataFrame, earlier: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """A table, after some models' rows of an earlier one."""
    kept = earlier[earlier["model"].isin(names)] if len(earlier) else earlier
    return pd.concat([each for each in (kept, table) if len(each)] or [table], ignore_index=True)
