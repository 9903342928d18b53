"""The benchmark: `python benchmarks/run.py --cohort ABIDE_TABLE`. Let nothing else run meanwhile."""

import argparse
import os
import platform
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rivals
from measuring import CORES
from scaling import scaling
from serving import serving
from since_release import released_auto, released_networks

import restdx
from restdx.simulator import write_cohort

PARTS = {
    part.__name__: part
    for part in (
        rivals.networks,
        rivals.linear,
        rivals.extraction,
        rivals.loading,
        rivals.permutations,
        serving,
        scaling,
    )
}
SINCE_RELEASE = {part.__name__: part for part in (released_auto, released_networks)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cohort", help="a cohort table in aal116, Harvard-Oxford and cc200; by default a simulated one"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS | SINCE_RELEASE)
    parser.add_argument("--released", help="the src folder of restdx 0.1.0, for the parts that compare with it")
    options = parser.parse_args()
    if options.released:
        PARTS |= {name: partial(part, released=options.released) for name, part in SINCE_RELEASE.items()}
    elif SINCE_RELEASE.keys() & set(options.only or ()):
        parser.error("that part needs --released")
    # Where these are set for old builds of OpenBLAS, they slow a current one: ours and the peers' alike.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    print(f"restdx {restdx.__version__} on {CORES} cores, {platform.platform()}")
    with TemporaryDirectory() as simulated:
        table = options.cohort or write_cohort(restdx.simulate(870, effect=0.2), Path(simulated))
        for name in options.only or PARTS:
            with TemporaryDirectory() as scratch:
                PARTS[name](Path(table), Path(scratch))
