"""People with their scans, the checks on them, and the simulator."""

from restdx.cohort.cohort import CLINICAL_COLUMNS, Cohort, Exclusion, Provenance

__all__ = ["CLINICAL_COLUMNS", "Cohort", "Exclusion", "Provenance"]
