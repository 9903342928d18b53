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

KEEP = "keep.txt"
TITLES = {"age": "Age", "education": "Education", "mean_fd": "Head motion (mean FD, mm)", "frames": "Usable frames"}


def write_inspection(inspection: Inspection, out: Path, command: str = "") -> Path:
    """Write the page and its lists, and return the page's path. `command` analyses those in `KEEP`."""
    cohort = inspection.cohort
    numbers = cohort.people.filter(list(TITLES)).select_dtypes("number").columns
    names = {"tr": "stated TR (s)", "edge_hz": "filter edge (Hz)", "implied_tr": "TR that would fit, if another"}
    exhibits = Exhibits()
    page = render(
        "inspection.html",
        cohort=cohort,
        inspection=inspection,
        command=command,
        confounded=any(each.fatal for each in inspection.confounds),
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
        write_csv(staging / "rescans.csv", inspection.rescans)
        poor = set(inspection.worst["participant_id"])
        write_atomically(staging / KEEP, "".join(f"{person}\n" for person in cohort.ids if person not in poor))
        write_csv(staging / EXCLUSIONS, cohort.exclusions)
        write_csv(staging / ACCOUNT, cohort.provenance.account.table())
        write_atomically(staging / REPORT, exhibits.drawn_in(page))
    return out / REPORT
