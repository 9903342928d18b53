"""The results that each kind of run keeps, and the pages and tables that are made from them alone."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from restdx.cohort import Cohort
from restdx.deployment.validation import Validation
from restdx.errors import InputError
from restdx.evaluation.comparison import Comparison
from restdx.evaluation.explanation import Explained
from restdx.evaluation.formats import two
from restdx.evaluation.result import Evaluation
from restdx.execution.folder import RESULTS
from restdx.federation.combination import Combination
from restdx.files import write_atomically
from restdx.normative.deviations import Deviations
from restdx.papers.outcome import Reproduced
from restdx.schema import from_plain, to_plain

Results: TypeAlias = Evaluation | Comparison | Explained | Reproduced | Validation | Combination | Deviations
# With their fields, these are the schema of a run's results. Beside each is what writes its pages, which is imported on
# use: matplotlib is slow to import, and each kind needs other parts of it.
KINDS: dict[str, tuple[Any, str]] = {
    "evaluate": (Evaluation, "evaluation.write_evaluation"),
    "compare": (Comparison, "comparison.write_comparison"),
    "explain": (Explained, "explanation.write_explanation"),
    "reproduce": (Reproduced, "reproduction.write_reproduction"),
    "validate": (Validation, "validation.write_validation"),
    "combine": (Combination, "combination.write_combination"),
    "norms": (Deviations, "norms.write_norms"),
}


def write_results(results: Results, folder: Path) -> None:
    """Keep all that the pages need, and no scan."""

    def without_scans(value: Any) -> Any:
        return to_plain(value.for_the_record()) if isinstance(value, Cohort) else None

    write_atomically(folder / RESULTS, json.dumps(to_plain(results, without_scans)))


def read_results(folder: Path, command: str, written_in: int) -> Results:
    """The reverse of `write_results`, for a run that was written in format 2 or later."""
    try:
        plain = json.loads((folder / RESULTS).read_bytes())
        results: Results = from_plain(KINDS[command][0], two.results(command, plain) if written_in == 2 else plain)
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{folder / RESULTS} is missing, cut short or altered. Copy it again, or repeat the run's command, which "
            "reuses its fits."
        ) from None
    return results


def write_pages(results: Results, out: Path) -> None:
    """Write the report, with its tables and figures."""
    module, _, function = next(name for kind, name in KINDS.values() if isinstance(results, kind)).partition(".")
    getattr(import_module(f"restdx.report.{module}"), function)(results, out)
