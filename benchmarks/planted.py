"""Whether every network learns a planted effect at a real atlas's size, and nothing from a null cohort.

python benchmarks/planted.py [MODEL ...]
"""

import sys

import restdx
from restdx.models.registry import MODELS
from restdx.models.structure import schedule_of

PEOPLE, EFFECT = 120, 1.5


def tested(name, cohort):
    """The network alone, on a third of the people: its AUC, and the range of its probabilities."""
    model = restdx.make_model(name, edge_path=False, members=1)
    result = restdx.evaluate({name: model}, cohort, test="site == 'site3'", baselines=False, progress=False)
    return result.interval(name).value, result.probabilities[name].min(), result.probabilities[name].max()


if __name__ == "__main__":
    planted, null = (restdx.simulate(PEOPLE, effect=effect, atlases="aal116,ho112") for effect in (EFFECT, 0))
    print("| network | AUC, planted | AUC, null | probabilities, null |\n|---|---|---|---|")
    for name in sys.argv[1:] or [name for name in MODELS if schedule_of(restdx.make_model(name))]:
        (learned, *_), (chance, lowest, highest) = tested(name, planted), tested(name, null)
        print(f"| `{name}` | {learned:.2f} | {chance:.2f} | {lowest:.2f} to {highest:.2f} |", flush=True)
