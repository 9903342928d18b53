"""Small cohorts and short schedules, so that every model fits in a moment."""

import subprocess
import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import psutil

import restdx
from restdx.atlases import Atlas
from restdx.cohort.store import ScanStore
from restdx.features.scan import Scan
from restdx.simulator import planted_regions

RESTDX = [sys.executable, "-m", "restdx"]


@cache
def small_cohort(people=40, effect=1.0, seed=0, sites=2, site_bias=0.0, classes=None):
    """A simulated cohort cut down to about 24 regions in each of two atlases, "first" and "second"."""
    whole = restdx.simulate(
        people, sites=sites, effect=effect, seed=seed, atlases=("aal116", "ho112"), site_bias=site_bias, classes=classes
    )
    stores = {}
    for name, (own, atlas) in zip(("first", "second"), whole.atlases.items(), strict=True):
        core = np.flatnonzero(atlas.regions["dmn_core"])[-4:]
        planted = [at for label in range(1, len(whole.classes)) for at in planted_regions(atlas, label)[:8]]
        kept = np.unique([*planted, *core, *range(0, len(atlas), 10)])
        scans = [
            replace(scan, values=scan.values[:, kept].copy(), amplitudes=scan.amplitudes[kept])
            for scan in whole.scans(own)
        ]
        stores[name] = ScanStore(Atlas(name, atlas.regions.iloc[kept].reset_index(drop=True)), scans)
    folds = whole.people.groupby("diagnosis").cumcount() % 2
    return replace(whole, stores=stores, people=whole.people.assign(fold=folds))


def with_series(cohort, change):
    """A copy in which `change(person, values)` gives each series."""
    stores = {
        name: ScanStore(
            atlas, [Scan.from_series(change(at, s.values.copy()), s.tr) for at, s in enumerate(cohort.scans(name))]
        )
        for name, atlas in cohort.atlases.items()
    }
    return replace(cohort, stores=stores, rows=np.arange(len(cohort)))


def with_columns(cohort, **columns):
    return replace(cohort, people=cohort.people.assign(**columns))


def quick(name, epochs=2, **settings):
    known = restdx.make_model(name).get_params()
    short = {"epochs": epochs, "trees": 30, "hidden": 16, "embedding": 16, "device": "cpu", "members": 1, "views": 0}
    short |= dict.fromkeys(("pretrain_epochs", "adversarial_epochs", "mask_epochs"), 1)
    return restdx.make_model(name, **{key: value for key, value in short.items() if key in known} | settings)


def run(models, cohort, **options):
    usual = {"cv": "column:fold", "jobs": 1, "baselines": False, "permutations": 0, "progress": False}
    return restdx.evaluate(models, cohort, **usual | options)


def write_small(folder, cohort=None):
    """The cohort as .npy files and a table. Returns the options that give its atlases' regions."""
    cohort = cohort or small_cohort()
    folder.mkdir(parents=True, exist_ok=True)
    table, options = cohort.people.copy(), []
    for name, atlas in cohort.atlases.items():
        table[f"series_{name}"] = [f"{person}_{name}.npy" for person in cohort.ids]
        for file, scan in zip(table[f"series_{name}"], cohort.scans(name), strict=True):
            np.save(folder / file, scan.values)
        atlas.regions.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
        options += ["--regions", f"{name}={folder / f'{name}.tsv'}"]
    table.to_csv(folder / "cohort.tsv", sep="\t", index=False)
    return options


def start(*arguments, **options):
    return subprocess.Popen([*RESTDX, *map(str, arguments)], text=True, **options)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))


def noise(seed, frames=60, regions=116):
    return np.random.default_rng(seed).standard_normal((frames, regions))


def same_scan(scan, series):
    expected = (series - series.mean(axis=0)) / series.std(axis=0)
    return scan.values.shape == series.shape and np.allclose(scan.values, expected, atol=1e-3)


def people_table(path, ids, **columns):
    pd.DataFrame({"participant_id": ids, "diagnosis": (["MDD", "control"] * len(ids))[: len(ids)], **columns}).to_csv(
        path, sep="\t", index=False
    )
    return path


PLUG_IN = '''
from dataclasses import dataclass
import numpy as np
from restdx.features.connectivity import fisher_z_edges
from restdx.models.base import MultiAtlas

SHARPNESS = 0.1

def distance(edges, mean):
    """How far."""
    return np.square(edges - mean).sum(axis=1)  # squared

@dataclass(repr=False, eq=False, kw_only=True)
class Nearest(MultiAtlas):
    learned = {"means_": list[np.ndarray]}

    def _edges(self, cohort):
        return cohort.features(fisher_z_edges, "first")[:]

    def _fit(self, cohort, y, observer):
        self.means_ = [self._edges(cohort)[y == label].mean(axis=0) for label in (0, 1)]

    def _log_odds(self, cohort):
        edges = self._edges(cohort)
        return SHARPNESS * (distance(edges, self.means_[0]) - distance(edges, self.means_[1]))
'''


def plug_in(tmp_path, old="", new="", first=""):
    assert old in PLUG_IN
    (tmp_path / "mine.py").write_text(first + PLUG_IN.replace(old, new))
    return restdx.make_model(f"{tmp_path / 'mine.py'}:Nearest")


def with_score(cohort):
    return with_columns(cohort, hamd=5 + 15 * cohort.labels + 3 * noise(0, len(cohort), 1)[:, 0])


def with_table(cohort, signal=0.0):
    values = noise(1, len(cohort), 12) + signal * cohort.labels[:, None]
    return replace(cohort, measures={"measures": pd.DataFrame(values).add_prefix("area_")})


def train(model, cohort, **options):
    return restdx.train(model, cohort, **{"folds": 5, "seeds": 1, "jobs": 1, "progress": False} | options)
