"""People with their scans, the roles of their columns, the checks on them, and the simulator."""

from restdx.cohort.cohort import Cohort, Exclusion, Provenance
from restdx.cohort.roles import CLINICAL_COLUMNS, Roles
from restdx.cohort.targets import Continuous, Target, TwoClasses

__all__ = ["CLINICAL_COLUMNS", "Cohort", "Continuous", "Exclusion", "Provenance", "Roles", "Target", "TwoClasses"]
