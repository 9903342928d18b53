"""`share`: one small file in place of a site's scans, and a page that shows all that is in it."""

from collections.abc import Sequence
from pathlib import Path

from restdx.cohort import Cohort
from restdx.deployment.validation import Validation
from restdx.features.precision import USUAL_WINDOW
from restdx.federation.sharing import training_summary, validation_summary
from restdx.federation.summaries import Summary
from restdx.files import require_new_file, write_atomically
from restdx.report.summary import summary_page
from restdx.threads import one_thread
from restdx.workflows.preparing import prepared


def share(
    source: Cohort | Validation,
    *,
    name: str | None = None,
    target: str | None = None,
    window: int = USUAL_WINDOW,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    out: str | Path | None = None,
) -> Summary:
    """Sum up a site's people for `combine`, with no row, ID or checksum of any of them.

    It is not anonymous: someone who holds a person's scan can tell that they took part, and their group.

    Args:
        source: A cohort, to take part in a joint model and a meta-analysis; or the result of `validate`.
        name: What the other sites will call this one; by default, the cohort's name.
        target: A column of numbers to use in place of the diagnosis.
        window: The frames in the default model's window. Every site must give the same.
        group: A column whose equal values, such as a family, are not independent.
        confounds: Further columns to adjust the connections' effects for.
        out: The file to write. The page for the site's data steward goes beside it, with ".html" added.

    Returns:
        The summary.

    Example:
        >>> restdx.share(restdx.simulate(20, sites=1, atlases=["aal116"]), name="north").counts
        [10, 10]
    """
    if out:
        require_room_for_summary(Path(out))
    summary: Summary
    if isinstance(source, Validation):
        summary = validation_summary(source, name or source.cohort.provenance.name)
    else:
        cohort = prepared(source, group, confounds, target)
        with one_thread():
            summary = training_summary(cohort, name or cohort.provenance.name, window)
    if out:
        write_atomically(page_of(Path(out)), summary_page(summary, Path(out).name))
        summary.save(out)
    return summary


def page_of(summary: Path) -> Path:
    """Where a summary's page lies."""
    return summary.with_name(f"{summary.name}.html")


def require_room_for_summary(path: Path) -> None:
    """Refuse, before any work, to replace a summary or its page."""
    require_new_file(path)
    require_new_file(page_of(path))
