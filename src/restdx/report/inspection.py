"""The page of `inspect`."""

from pathlib import Path

from restdx.execution.folder import ACCOUNT, EXCLUSIONS, REPORT
from restdx.files import write_atomically, write_csv
from restdx.folders import new_folder
from restdx.quality.inspection import Inspection
from restdx.report import charts
from restdx.report.exhibits import Exhibits
from restdx.report.pages import render
from restdx.report.participants import who_took_part

TITLES = {"age": "Age", "education": "Education", "mean_fd": "Mean displacement (mm)", "frames": "Usable frames"}


def write_inspection(inspection: Inspection, out: Path) -> Path:
    """Write `report.html`, `people.csv` and `exclusions.csv`, and return the page's path."""
    cohort = inspection.cohort
    numbers = cohort.people.filter(list(TITLES)).select_dtypes("number").columns
    names = {"tr": "stated TR (s)", "edge_hz": "filter edge (Hz)", "implied_tr": "TR that would fit, if another"}
    exhibits = Exhibits()
    page = render(
        "inspection.html",
        cohort=cohort,
        inspection=inspection,
        filters=inspection.filters.rename(columns=names),
        histograms={
            TITLES[name]: exhibits.figure(name, charts.histogram, cohort, name, TITLES[name]) for name in numbers
        },
        spectra=exhibits.figure("spectra", charts.spectra, inspection) if inspection.spectra else None,
        people=who_took_part(cohort, exhibits),
    )
    with new_folder(out) as staging:
        write_csv(staging / "people.csv", cohort.people)
        write_csv(staging / "worst_scans.csv", inspection.worst)
        write_csv(staging / EXCLUSIONS, cohort.exclusions)
        write_csv(staging / ACCOUNT, cohort.provenance.account.table())
        write_atomically(staging / REPORT, exhibits.drawn_in(page))
    return out / REPORT
