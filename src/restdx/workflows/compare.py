"""`compare`: which connections differ between groups, or change between visits."""

from collections.abc import Sequence
from pathlib import Path

from restdx.cohort import Cohort
from restdx.cohort.digests import cohort_digest, column_digests
from restdx.errors import InputError
from restdx.evaluation.change import paired
from restdx.evaluation.comparison import Comparison, Options, compared
from restdx.execution.folder import claim
from restdx.progress import showing_progress
from restdx.workflows.preparing import prepared
from restdx.workflows.records import finish_run, write_verdict

MOST_PERMUTATIONS = 100_000


def compare(
    cohort: Cohort,
    *,
    after: Cohort | None = None,
    target: str | None = None,
    permutations: int = 5000,
    threshold: float = 0.001,
    seed: int = 0,
    group: str | None = None,
    confounds: Sequence[str] | str = (),
    out: str | Path | None = None,
    progress: bool = True,
) -> Comparison:
    """Test each connection, and each pair of networks, adjusted for the confounds.

    Args:
        cohort: The people, with their diagnoses.
        after: The same people at a later visit, to test the change: within people if they have no diagnoses or
            groups, and otherwise between the groups.
        target: A column of numbers to test in place of the diagnosis. With `after`, its change is tested.
        permutations: How many random flips of signs make the family-wise p and the network-based statistic.
        threshold: The p under which a connection joins a component of the network-based statistic.
        seed: Which flips.
        group: A column whose equal values, such as a family, are not independent.
        confounds: Further columns to hold fixed.
        out: A folder for the report, tables and figures.
        progress: Show it on standard error.

    Returns:
        The `finding` with its `reasons`, and for each atlas a table of `connections` and one of `networks`.

    Example:
        >>> cohort = restdx.simulate(40, atlases=["aal116"])
        >>> restdx.compare(cohort, permutations=199, progress=False).finding
        'supported'
    """
    if not (1 <= permutations <= MOST_PERMUTATIONS and 0 < threshold <= 0.05 and seed >= 0):
        raise InputError(
            f"Use --permutations of 1 to {MOST_PERMUTATIONS:,}, a --threshold over 0 and up to 0.05, and a --seed of 0 "
            "or more."
        )
    options, visits, later = Options(permutations, threshold, seed), None, {}
    if after is None:
        cohort = prepared(cohort, group, confounds, target)
    else:
        after = after.with_roles(confounds=confounds)
        visits = paired(prepared(cohort, group, confounds), after, target)
        cohort, after = visits.before, visits.later(visits.before)
        later = {"after": [cohort_digest(after), column_digests(after, after.confounds)]}
    request = {
        "command": "compare",
        "data": cohort_digest(cohort),
        "columns": column_digests(cohort, cohort.confounds),
        **options._asdict(),
        **later,
    }
    with showing_progress(progress), claim(Path(out) if out else None, request) as folder:
        result = compared(cohort, options, visits)
        if folder.path:
            write_verdict(result.conclusion, folder.path)
        finish_run(folder, result, [])
    return result
