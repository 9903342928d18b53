"""From a study as it was downloaded to a `Cohort`."""

from restdx.readers.loading import load_cohort

__all__ = ["load_cohort"]
