"""The page of `inspect`."""

from pathlib import Path

from restdx.cohort.quality import Inspection
from restdx.execution.folder import ACCOUNT, EXCLUSIONS, REPORT
from restdx.files import write_atomically, write_csv
from restdx.report import charts
from restdx.report.evaluation import exclusion_flow
from restdx.report.pages import picture, render


def write_inspection(inspection: Inspection, out: Path) -> Path:
    """Write `report.html`, `people.csv` and `exclusions.csv`, and return the page's path.

    Args:
        inspection: What `inspect` found.
        out: The folder to write in.
    """
    cohort = inspection.cohort
    names = {"tr": "stated TR (s)", "edge_hz": "filter edge (Hz)", "implied_tr": "TR that would fit, if another"}
    page = render(
        "inspection.html",
        cohort=cohort,
        inspection=inspection,
        filters=inspection.filters.rename(columns=names),
        distributions=picture(charts.distributions, inspection),
        spectra=picture(charts.spectra, inspection) if inspection.spectra else None,
        flow=exclusion_flow(cohort),
    )
    write_csv(out / "people.csv", cohort.people)
    write_csv(out / "worst_scans.csv", inspection.worst)
    write_csv(out / EXCLUSIONS, cohort.exclusions)
    write_csv(out / ACCOUNT, cohort.provenance.account.table())
    write_atomically(out / REPORT, page)
    return out / REPORT
