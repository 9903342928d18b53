"""The verdict on one model, as a value that travels: from the run to the model file, and on to each answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from restdx.statistics.intervals import Interval
from restdx.targets import Finding
from restdx.words import listed

WEAKEST_FIRST: tuple[Finding, ...] = ("confounded", "not shown", "supported")


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    """Whether a result is real, and why."""

    finding: Finding  # of several pairs of classes, the weakest of theirs
    meaning: str  # what that says of this target
    reasons: list[str]  # whole sentences, the weightiest first
    pairs: Mapping[str, "Conclusion"] = field(default_factory=dict)  # for several classes, each pair's own
    unchecked: tuple[str, ...] = ()  # the usual confounds that the table lacks

    @classmethod
    def of_pairs(cls, pairs: Mapping[str, Self], **fields: object) -> Self:
        """One conclusion from each pair's."""
        by_finding = {finding: [name for name in pairs if pairs[name].finding == finding] for finding in WEAKEST_FIRST}
        by_finding = {finding: names for finding, names in by_finding.items() if names}
        weakest = next(iter(by_finding))
        meaning = "; ".join(f"{finding} for {', and '.join(names)}" for finding, names in reversed(by_finding.items()))
        if len(by_finding) == 1:
            meaning = f"for every pair of classes, {next(iter(pairs.values())).meaning}"
        reasons = [" ".join([f"{name}: {each.finding}.", *each.reasons]) for name, each in pairs.items()]
        unchecked = tuple(dict.fromkeys(name for each in pairs.values() for name in each.unchecked))
        return cls(finding=weakest, meaning=meaning, reasons=reasons, pairs=pairs, unchecked=unchecked, **fields)

    @property
    def differs_by_pair(self) -> bool:
        """Whether no one finding holds for all its pairs."""
        return len({each.finding for each in self.pairs.values()}) > 1

    @property
    def label(self) -> str:
        """The finding, for a heading."""
        return "differs by pair" if self.differs_by_pair else self.finding

    @property
    def gap(self) -> str:
        """What a supported finding could not be checked against; empty if there is nothing."""
        if not self.unchecked or all(each.finding != "supported" for each in (self, *self.pairs.values())):
            return ""
        return f"{listed(self.unchecked)} could not be checked"

    @property
    def look(self) -> str:
        """The class that colours it on a page."""
        return "unchecked" if self.gap and self.finding == "supported" else self.finding.replace(" ", "-")

    @property
    def sentence(self) -> str:
        """The finding, and what it means."""
        finding = "By pair" if self.differs_by_pair else self.finding.capitalize()
        return f"{finding}{', but ' if self.gap else ''}{self.gap}: {self.meaning}."

    def __str__(self) -> str:
        return "\n".join([self.sentence, *self.reasons]) if self.pairs else " ".join([self.sentence, *self.reasons])


@dataclass(frozen=True, kw_only=True)
class Verdict(Conclusion):
    """A model's conclusion, with the figures that it rests on."""

    pairs: Mapping[str, "Verdict"] = field(default_factory=dict)
    headline: str  # the metric: "AUC" or "correlation"; "within site" where site predicts the target
    estimate: Interval
    beyond_confounds: Interval | None = None  # the correlation of score and target, adjusted for the confounds
