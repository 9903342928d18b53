"""The benchmark: `python benchmarks/run.py --cohort ABIDE_TABLE`. Let nothing else run meanwhile."""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

import rivals
from measuring import CORES
from scaling import scaling
from serving import serving

import restdx

PARTS = {
    part.__name__: part
    for part in (rivals.networks, rivals.linear, rivals.extraction, rivals.loading, rivals.start_up, serving, scaling)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohort", help="a cohort in aal116, Harvard-Oxford and cc200; by default a simulated one")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    # restdx's workers unpickle the reference pipeline.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    cohort = None
    if {"networks", "linear"} & set(options.only):
        cohort = restdx.load_cohort(options.cohort) if options.cohort else restdx.simulate(870, effect=0.2)
        print(cohort.describe())
    print(f"restdx {restdx.__version__} on {CORES} cores, {platform.platform()}")
    for name in options.only:
        with TemporaryDirectory() as scratch:
            PARTS[name](cohort, Path(scratch))
