"""What most studies use today: nilearn's tangent connectivity, and scikit-learn's logistic regression."""

from dataclasses import dataclass

from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from restdx.models.base import MultiAtlas


@dataclass(repr=False, eq=False, kw_only=True)
class NilearnTangent(MultiAtlas):
    """As a restdx model, so that it gets the same folds and the same cores.

    Args:
        atlases: The one atlas to use; it may be left out if the cohort has no other.
        random_state: Not used: nothing here is random.
    """

    def _series(self, cohort):
        (atlas,) = self.regions_
        return [scan.values for scan in cohort.scans(atlas)]

    def _fit(self, cohort, y, observer):
        measure = ConnectivityMeasure(kind="tangent", vectorize=True)
        self.pipeline_ = make_pipeline(measure, LogisticRegression()).fit(self._series(cohort), y)

    def _log_odds(self, cohort):
        return self.pipeline_.decision_function(self._series(cohort))
