"""A finished run's results and pages again, with no fit and no scans."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from restdx.deployment.trained import load_model
from restdx.errors import InputError
from restdx.evaluation.explanation import Explained, Explanation
from restdx.evaluation.formats.one import read_evaluation
from restdx.execution.folder import MODEL_FILE, NORMS_FILE, REPORT, read_run
from restdx.federation.combination import Combination
from restdx.files import write_atomically
from restdx.folders import locked, new_folder
from restdx.normative.deviations import Deviations
from restdx.normative.reference import load_norms
from restdx.report.runs import KINDS, Results, read_results, write_pages

ORIGINAL_REPORT = "report-format-1.html"
FORMAT_1 = "This run was saved by restdx 0.1.0 (format 1)"
EVALUATION_LACKS = (
    f"{FORMAT_1}, which kept the tested people's predictions and no other column. So this page has no finding, sites, "
    "confounds, subgroups, permutation test or methods. The run's original page has what it said of those."
)
OTHERS_LACK = (
    f"{FORMAT_1}, which kept these tables and figures, and not what they were made from. The run's original page "
    "has their captions and notes."
)


def finished_run(folder: Path) -> tuple[str, dict[str, Any]]:
    """The command that made a run, and its `run.json`."""
    run = read_run(folder)
    command = str(run.get("command")).split()[0]
    if command not in KINDS:
        raise InputError(f"{folder} was made by `restdx {command}`, which has no report. Try `restdx inspect`.")
    if "finished" not in run:
        raise InputError(f"{folder} holds no finished run. Repeat its `restdx {command}` to its end first.")
    return command, run


def load_run(run: str | Path) -> Results | dict[str, Explanation]:
    """Open a finished run's results, with no fit and no scans.

    Args:
        run: The folder of any analysis, such as `evaluate` or `compare`, from this or any earlier release.

    Returns:
        What that function returned. Its cohort has the columns that reports use, and no scans.

    Example:
        >>> restdx.load_run("run/").summary()  # doctest: +SKIP
    """
    folder = Path(run)
    command, facts = finished_run(folder)
    if facts["format"] > 1:
        results = read_results(folder, command, facts["format"])
        if isinstance(results, Combination) and (folder / MODEL_FILE).exists():
            return replace(results, model=load_model(folder / MODEL_FILE))
        if isinstance(results, Deviations) and (folder / NORMS_FILE).exists():
            return replace(results, norms=load_norms(folder / NORMS_FILE))
        return results.atlases if isinstance(results, Explained) else results
    if command != "evaluate":
        raise InputError(f"{folder} is in format 1, which kept only tables and figures. Open its CSV files.")
    return read_evaluation(folder, facts, EVALUATION_LACKS)


def rebuild_report(run: str | Path, out: str | Path | None = None) -> Path:
    """Write a finished run's pages again.

    Args:
        run: The folder of any analysis, such as `evaluate` or `compare`, from this or any earlier release.
        out: A new folder to write to; by default the run's own.

    Returns:
        The report's path.

    Example:
        >>> restdx.rebuild_report("run/")  # doctest: +SKIP
    """
    folder = Path(run)
    command, facts = finished_run(folder)
    target = Path(out) if out else folder
    with locked(folder) if target.exists() and target.samefile(folder) else new_folder(target) as staging:
        if facts["format"] == 1:
            page = _format_1_page(folder, command, facts)
            _keep_original(folder, staging or folder)
            write_atomically((staging or folder) / REPORT, page)
        else:
            write_pages(read_results(folder, command, facts["format"]), staging or folder)
    return target / REPORT


def _format_1_page(folder: Path, command: str, run: dict[str, Any]) -> str:
    from restdx.report.evaluation import evaluation_page
    from restdx.report.kept import kept_page

    if command != "evaluate":
        return kept_page(folder, run, OTHERS_LACK)
    failed = [f"A fit failed, so its model is not shown: {text}" for text in run["failures"][:5]]
    return evaluation_page(read_evaluation(folder, run, " ".join([EVALUATION_LACKS, *failed])))


def _keep_original(folder: Path, target: Path) -> None:
    """It says what cannot be worked out again."""
    for path in (folder / ORIGINAL_REPORT, folder / REPORT):
        if path.is_file() and FORMAT_1.encode() not in (page := path.read_bytes()):
            write_atomically(target / ORIGINAL_REPORT, page)
            return
