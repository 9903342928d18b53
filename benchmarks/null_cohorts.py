"""How often healthy people get a finding: `python benchmarks/null_cohorts.py`.

Every analysis is tried on every kind of simulated cohort, with each target and each input that it applies to.
"""

import argparse
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from nuisances import (
    INPUTS,
    KINDS,
    OF_PEOPLE,
    OF_SCANS,
    OF_VISITS,
    TARGETS,
    null_cohort,
    null_outcome,
    null_studies,
    null_visits,
)

import restdx

QUICK = {"seeds": 1, "folds": 5, "jobs": 1, "progress": False}


def evaluated(cohort):
    """With one draw of five folds, and without the permutation test, which can only take a finding away."""
    model = "measures" if cohort.measures else "auto"
    return restdx.evaluate(model, cohort, permutations=0, baselines=False, **QUICK).verdicts[model]


def compared(cohort):
    return restdx.compare(cohort, permutations=499, progress=False).conclusion


def pooled(studies):
    return evaluated(restdx.pool(studies))


def validated(studies):
    """The model has learned the nuisance, if it could."""
    model = restdx.train("auto", studies["first"], allow_confounded=True, **QUICK)
    return restdx.validate(
        model, restdx.pool({name: studies[name] for name in ("second", "third")}), progress=False
    ).verdict


def shared(studies):
    return [restdx.share(cohort, name=name, window=30) for name, cohort in studies.items()]


def meta_analysed(studies):
    return restdx.combine(shared(studies)).meta_analysis.conclusion


def jointly_validated(studies):
    summaries = shared({name: studies[name] for name in ("first", "second")})
    validation = restdx.validate(restdx.combine(summaries).model, studies["third"], progress=False)
    return restdx.combine([*summaries, restdx.share(validation, name="third")]).verdict


def changed(visits):
    before, after, score = visits
    return restdx.compare(before, after=after, target=score, permutations=499, progress=False).conclusion


def normed(cohort):
    return restdx.norms(cohort, progress=False).conclusion


class Analysis(NamedTuple):
    run: Callable
    inputs: tuple = INPUTS[:2]
    make: Callable = null_cohort
    targets: tuple = TARGETS
    classifies: bool = True
    kinds: tuple = KINDS


ANALYSES = {
    "evaluate": Analysis(evaluated, INPUTS),
    "compare": Analysis(compared, classifies=False),
    "pooled": Analysis(pooled, make=null_studies),
    "validate": Analysis(validated, make=null_studies),
    "meta-analysis": Analysis(meta_analysed, make=null_studies, targets=TARGETS[::2], classifies=False),
    "joint": Analysis(jointly_validated, make=null_studies, targets=TARGETS[::2]),
    "change": Analysis(changed, make=null_visits, classifies=False, kinds=OF_VISITS),
    "outcome": Analysis(evaluated, make=null_outcome, targets=TARGETS[::2]),
    "norms": Analysis(normed, targets=TARGETS[:1]),
}
REFUSALS = ("Confounded", "Validating needs", "A summary needs", "Norms need", "5 folds need")


def applies(analysis, kind, target, form):
    """Scans that vary more do differ, and a classifier may rightly tell them. A connection's mean does not."""
    inputs = INPUTS if kind in OF_PEOPLE else INPUTS[:2] if kind in OF_SCANS else INPUTS[2:]
    is_null = not (analysis.classifies and kind == "unequal variances")
    return (
        is_null and kind in analysis.kinds and form in inputs and form in analysis.inputs and target in analysis.targets
    )


def is_supported(analysis, data):
    """Whether there is a finding, for any pair of classes. A refusal of such a cohort is none."""
    try:
        found = analysis.run(data)
    except restdx.InputError as error:
        if not str(error).startswith(REFUSALS):
            raise
        return False
    return bool(found) and any(each.finding == "supported" for each in (found, *found.pairs.values()))


def outcomes(kind, seed, cells):
    """One cohort's part in each of these cells of (analysis, input, target). Analyses share what they are tried on."""
    made, found = {}, {}
    for name, form, target in cells:
        if applies(analysis := ANALYSES[name], kind, target, form):
            if (key := (analysis.make, form, target)) not in made:
                made[key] = analysis.make(kind, seed, target=target, form=form)
            found[name, form, target] = is_supported(analysis, made[key])
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100, help="of each kind")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    for option, choices in {"kinds": KINDS, "analyses": ANALYSES, "targets": TARGETS, "inputs": INPUTS}.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    asked = parser.parse_args()
    columns = [(name, form) for name in asked.analyses for form in asked.inputs if form in ANALYSES[name].inputs]
    cells = [(*column, target) for column, target in product(columns, asked.targets)]
    print(f"Supported, of {asked.cohorts} cohorts, for: {', '.join(asked.targets)}.\n")
    print("| nuisance |", " | ".join(", ".join(column) for column in columns), "|\n|---" + "|---" * len(columns) + "|")
    for kind in asked.kinds:
        seeds = range(asked.first, asked.first + asked.cohorts)
        counts = pd.DataFrame(Parallel(-1)(delayed(outcomes)(kind, seed, cells) for seed in seeds)).sum().to_dict()
        row = [
            ", ".join(str(counts[*column, t]) for t in asked.targets if (*column, t) in counts) for column in columns
        ]
        print(f"| {kind} |", " | ".join(row), "|", flush=True)
