"""Refusing summaries that do not belong together, by their files' names."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

from restdx.errors import first_few, raise_all
from restdx.federation.summaries import Summary, TrainingSummary, ValidationSummary
from restdx.files import digest
from restdx.schema import to_plain

CODE = re.compile(r"[\d.,\s]+|\w|patients?|cases?|pat|pt")
DEPRESSION = re.compile(r"mdd|(major )?depress\w+( disorder)?")


def require_one_study(training: Mapping[str, TrainingSummary], validations: Mapping[str, ValidationSummary]) -> None:
    """All the problems are listed together. Each summary is under its file's name."""
    summaries: dict[str, Summary] = {**training, **validations}
    raise_all(
        [
            *_odd_ones(
                {file: _target_of(each) for file, each in summaries.items()},
                "Make it with the same --label or --target.",
            ),
            *_odd_ones(_illnesses(summaries), "If that is one illness, give it one name in the sites' tables."),
            *_odd_ones(
                {file: _atlases_of(each) for file, each in training.items()},
                "Make it with the same --atlas and --add-atlas.",
            ),
            *_odd_ones(
                {file: _settings_of(each) for file, each in training.items()},
                "Make it with the same --window and release.",
            ),
            *_odd_ones(
                {file: f"of the model {each.model}" for file, each in validations.items()},
                "Validate the same model file.",
            ),
        ]
    )
    problems = [
        f"{first} and {second} are both of the site {a.site}. Give one of them; if they are two sites, name them with "
        "--name."
        for kind in (training, validations)
        for (first, a), (second, b) in combinations(kind.items(), 2)
        if a.site.casefold() == b.site.casefold()
    ]
    twins = [(f, g) for (f, a), (g, b) in combinations(training.items(), 2) if a.marks.shares_people_with(b.marks)]
    twins += [(f, g) for (f, a), (g, b) in combinations(validations.items(), 2) if _figures(a) == _figures(b)]
    raise_all(
        problems
        or [f"{first} and {second} are largely of the same people. Give one of them." for first, second in twins]
    )


def _figures(summary: ValidationSummary) -> str:
    return repr(to_plain([summary.counts, summary.estimate, summary.metrics]))


def _odd_ones(described: Mapping[str, str], fix: str) -> Iterator[str]:
    """Those that differ from most."""
    texts = list(described.values())
    usual = max(texts, key=texts.count, default="")
    like_most = first_few((file for file, text in described.items() if text == usual), 2)
    return (f"{file} is {text}, and {like_most} {usual}. {fix}" for file, text in described.items() if text != usual)


def _target_of(summary: Summary) -> str:
    return "of patients and controls" if summary.target.control_name else f"of {summary.target.column}"


def _illnesses(summaries: Mapping[str, Summary]) -> dict[str, str]:
    """Sites have their own words for controls. Their patients must go by one name, unless by a code that names none."""
    names = {
        file: each.target.strata_names[1].casefold() for file, each in summaries.items() if each.target.control_name
    }
    return {
        file: "of " + ("MDD" if DEPRESSION.fullmatch(name) else name)
        for file, name in names.items()
        if not CODE.fullmatch(name)
    }


def _atlases_of(summary: TrainingSummary) -> str:
    names = sorted(
        f"{name} ({len(part.atlas)} regions, {digest(part.atlas.names, part.atlas.networks)[:6]})"
        for name, part in summary.atlases.items()
    )
    return f"of {'matrices' if summary.matrices else 'series'} in {', '.join(names)}"


def _settings_of(summary: TrainingSummary) -> str:
    return "made with " + ", ".join(f"{name} {value}" for name, value in summary.settings._asdict().items())
