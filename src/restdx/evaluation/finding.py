"""The verdict on one model, as a value that travels: from the run to the model file, and on to each answer."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from restdx.evaluation.statistics import Interval

Finding: TypeAlias = Literal["supported", "confounded", "not shown"]
MEANINGS: dict[Finding, str] = {
    "supported": "the scans tell the groups apart, and no known confound explains it",
    "confounded": "something other than the illness tells the groups apart, so the figures are no evidence of it",
    "not shown": "there is too little evidence that the scans tell the groups apart",
}


@dataclass(frozen=True)
class Verdict:
    """Whether a model's result is real, and why.

    Args:
        finding: "supported", "confounded" or "not shown".
        reasons: Whole sentences, the weightiest first.
        headline: The metric that it rests on: "AUC", or "AUC within site" where site predicts the diagnosis.
        auc: That metric.
        beyond_confounds: The correlation of score and diagnosis with the confounds held fixed.
    """

    finding: Finding
    reasons: list[str]
    headline: str
    auc: Interval
    beyond_confounds: Interval | None = None

    @property
    def sentence(self) -> str:
        """The finding, and what it means."""
        return f"{self.finding.capitalize()}: {MEANINGS[self.finding]}."

    def __str__(self) -> str:
        return " ".join([self.sentence, *self.reasons])
