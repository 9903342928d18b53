"""Leak-free classification of depression from resting-state fMRI. A research tool, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from restdx._version import __version__
from restdx.errors import InputError

if TYPE_CHECKING:
    from restdx.cohort import Cohort
    from restdx.cohort.joining import pool
    from restdx.deployment.trained import TrainedModel, load_model
    from restdx.models.linear.auto import Auto
    from restdx.models.linear.tangent import Tangent
    from restdx.models.networks.hwstcl import HWSTCL
    from restdx.models.networks.knowmdd import KnowMDD
    from restdx.models.on_features import OnFeatures
    from restdx.models.registry import make_model
    from restdx.models.wrappers.calibrated import Calibrated
    from restdx.models.wrappers.edge_path import EdgePath
    from restdx.models.wrappers.harmonised import Harmonised
    from restdx.models.wrappers.search import Search
    from restdx.normative.reference import load_norms
    from restdx.readers import load_cohort
    from restdx.simulator import simulate
    from restdx.trials import simulate_trial
    from restdx.workflows.adapt import adapt
    from restdx.workflows.combine import combine
    from restdx.workflows.compare import compare
    from restdx.workflows.evaluate import evaluate
    from restdx.workflows.explain import explain
    from restdx.workflows.export import export
    from restdx.workflows.norms import norms
    from restdx.workflows.report import load_run, rebuild_report
    from restdx.workflows.share import share
    from restdx.workflows.train import train
    from restdx.workflows.validate import validate

# Imported on first use, so that `restdx --help` and the linear models never wait for torch.
_HOMES = {
    "Auto": "models.linear.auto",
    "Calibrated": "models.wrappers.calibrated",
    "Cohort": "cohort",
    "EdgePath": "models.wrappers.edge_path",
    "HWSTCL": "models.networks.hwstcl",
    "Harmonised": "models.wrappers.harmonised",
    "KnowMDD": "models.networks.knowmdd",
    "OnFeatures": "models.on_features",
    "Search": "models.wrappers.search",
    "Tangent": "models.linear.tangent",
    "TrainedModel": "deployment.trained",
    "adapt": "workflows.adapt",
    "combine": "workflows.combine",
    "compare": "workflows.compare",
    "evaluate": "workflows.evaluate",
    "explain": "workflows.explain",
    "export": "workflows.export",
    "load_cohort": "readers",
    "load_model": "deployment.trained",
    "load_norms": "normative.reference",
    "load_run": "workflows.report",
    "make_model": "models.registry",
    "norms": "workflows.norms",
    "pool": "cohort.joining",
    "rebuild_report": "workflows.report",
    "share": "workflows.share",
    "simulate": "simulator",
    "simulate_trial": "trials",
    "train": "workflows.train",
    "validate": "workflows.validate",
}
__all__ = [
    "HWSTCL",
    "Auto",
    "Calibrated",
    "Cohort",
    "EdgePath",
    "Harmonised",
    "InputError",
    "KnowMDD",
    "OnFeatures",
    "Search",
    "Tangent",
    "TrainedModel",
    "__version__",
    "adapt",
    "combine",
    "compare",
    "evaluate",
    "explain",
    "export",
    "load_cohort",
    "load_model",
    "load_norms",
    "load_run",
    "make_model",
    "norms",
    "pool",
    "rebuild_report",
    "share",
    "simulate",
    "simulate_trial",
    "train",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'restdx' has no attribute {name!r}")
    return getattr(import_module(f"restdx.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
