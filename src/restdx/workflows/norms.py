"""`norms`: each person against the controls."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from restdx.cohort import Cohort
from restdx.cohort.digests import cohort_digest, column_digests
from restdx.errors import InputError, first_few
from restdx.execution.folder import NORMS_FILE, claim
from restdx.files import digest
from restdx.normative.deviations import CONTROL, Deviations, deviations_of, groups_of
from restdx.normative.reference import Norms
from restdx.normative.scoring import applied, fitted
from restdx.progress import showing_progress
from restdx.readers.tables.ids import match_ids
from restdx.threads import one_thread
from restdx.workflows.preparing import prepared
from restdx.workflows.records import finish_run, write_verdict

USUAL_PAGES = 3


def norms(
    cohort: Cohort,
    *,
    reference: Norms | None = None,
    pages: Sequence[str] | str = (),
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    out: str | Path | None = None,
    progress: bool = True,
) -> Deviations:
    """Fit the controls' connectivity by age, sex, motion and site, and give each person z-scores.

    A control's come from a fit without them.

    Args:
        cohort: The people. To fit norms, at least 20 must be controls; load them with `labelled=None` if all are.
        reference: Norms to apply in place of fitting any. They are adapted to each new site that has 10 controls.
        pages: The IDs of those who get a page of their own, or "all". By default, the three most extreme patients.
        group: A column whose equal values, such as a family, are held out together.
        confounds: Further columns to hold fixed when patients are compared with controls.
        out: A folder for the report, the tables and `norms.restdx`.
        progress: Show it on standard error.

    Returns:
        The z-scores of `networks` and `regions`, a table of the `people`, their `calibration`, the `conclusion` on the
        patients, and the `norms`.

    Example:
        >>> cohort = restdx.simulate(48, sites=1, atlases=["aal116"])
        >>> restdx.norms(cohort, progress=False).networks["aal116"].shape
        (48, 46)
    """
    cohort = prepared(cohort, group, confounds)
    groups, asked = groups_of(cohort), _asked_for(pages, cohort)
    request = {
        "command": "norms",
        "data": cohort_digest(cohort),
        "columns": column_digests(cohort, cohort.confounds) | {"group": digest(groups.tolist())[:16]},
        "norms": reference.fingerprint if reference else None,
    }
    with showing_progress(progress), one_thread():
        scored = applied(reference, cohort, groups == CONTROL) if reference else fitted(cohort, groups == CONTROL)
        result = deviations_of(cohort, scored, groups)
    answered = result.people[result.people["reason"] == ""].assign(control=lambda table: table["group"] == CONTROL)
    answered = answered.sort_values(["control", "extreme"], ascending=[True, False])
    result = replace(result, pages=asked or answered["participant_id"].head(USUAL_PAGES).tolist())
    with claim(Path(out) if out else None, request) as folder:
        if folder.path:
            scored.norms.write(folder.path / NORMS_FILE)
        if folder.path and result.conclusion:
            write_verdict(result.conclusion, folder.path)
        finish_run(folder, result, [])
    return result


def _asked_for(pages: Sequence[str] | str, cohort: Cohort) -> list[str]:
    if pages == "all":
        return cohort.ids
    wanted = [name.strip() for name in (pages.split(",") if isinstance(pages, str) else pages) if name.strip()]
    matched = match_ids(wanted, cohort.ids) if wanted else {}
    if strangers := [name for name in wanted if name not in matched]:
        raise InputError(
            f"--pages names {first_few(strangers)}, who are not among {first_few(cohort.ids, 3)}. Give their IDs, or "
            "all."
        )
    return list(matched.values())
