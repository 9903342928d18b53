"""Models by name. One line here gives a model the command line, the report and the contract tests."""

from importlib import import_module
from typing import Any, NamedTuple

from restdx.errors import unknown
from restdx.models.base import Model
from restdx.models.covariates import DEMOGRAPHICS
from restdx.models.settings import validated


class Entry(NamedTuple):
    path: str  # imported on use: the linear models never wait for torch
    description: str
    preset: dict[str, Any] | None = None


HWSTCL_PLUS = {"edge_path": True, "normalise": True, "pretrain_epochs": 2, "epochs": 8, "learning_rate": 3e-4}
KNOWMDD_PLUS = {"edge_path": True, "epochs": 20}
MODELS = {
    "auto": Entry(
        "linear.tangent.Auto",
        "ridge regression on the tangent-space connectivity of each half of the scan, with all frames brought to "
        "one amplitude, averaged over shrinkages and penalties by leave-one-out likelihood",
    ),
    "tangent": Entry(
        "linear.tangent.Tangent",
        "ridge regression on tangent-space connectivity (Varoquaux et al., MICCAI 2010), averaged over shrinkages "
        "and penalties by leave-one-out likelihood",
    ),
    "hwstcl": Entry("networks.hwstcl.HWSTCL", "the HWSTCL spatio-temporal graph network"),
    "hwstcl-plus": Entry("networks.hwstcl.HWSTCL", "HWSTCL with a ridge path from each connection", HWSTCL_PLUS),
    "knowmdd": Entry("networks.knowmdd.KnowMDD", "the KnowMDD two-atlas graph network"),
    "knowmdd-plus": Entry("networks.knowmdd.KnowMDD", "KnowMDD with a ridge path from each connection", KNOWMDD_PLUS),
    "svm": Entry("linear.svm.SVM", "a linear support vector machine on connectivity"),
    "forest": Entry("linear.svm.Forest", "a random forest on connectivity"),
    "brainnetcnn": Entry("networks.baselines.brainnetcnn.BrainNetCNN", "BrainNetCNN (Kawahara et al. 2017)"),
    "braingnn": Entry("networks.baselines.braingnn.BrainGNN", "BrainGNN (Li et al. 2021)"),
    "gae": Entry("networks.baselines.gae.GAE", "a graph autoencoder and a dense classifier (Noman et al. 2024)"),
    "stgcn": Entry(
        "networks.baselines.stgcn.STGCN", "graph convolution in sliding windows and an LSTM (Kong et al. 2021)"
    ),
    "multi-gcn": Entry("networks.baselines.multi_gcn.MultiGCN", "one graph convolutional network for each atlas"),
    "demographics": Entry(
        "linear.columns.Columns",
        "logistic regression on age, sex and education",
        {"columns": DEMOGRAPHICS},
    ),
    "motion": Entry("linear.columns.Columns", "logistic regression on head motion", {"columns": ("mean_fd",)}),
    "site": Entry("linear.columns.Columns", "logistic regression on site", {"columns": ("site",)}),
    "confounds": Entry("linear.columns.Columns", "logistic regression on all the confounds together"),
}
CONFOUND_MODELS = ("demographics", "motion", "site", "confounds")
TRAINABLE = ("auto", "tangent", "hwstcl", "hwstcl-plus", "knowmdd", "knowmdd-plus")


def make_model(name: str, /, **settings: Any) -> Model:
    """The model of this name. Settings may be text, as typed: `make_model("hwstcl", tau="0.4")`."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    module, _, class_name = MODELS[name].path.rpartition(".")
    kind = getattr(import_module(f"restdx.models.{module}"), class_name)
    model: Model = kind(**validated(kind, name, (MODELS[name].preset or {}) | settings))
    return model


def on_device(model: Model, device: str) -> Model:
    """Tell a network where to train, unless that is left to it. Other models have no such setting."""
    return model.set_params(device=device) if device != "auto" and hasattr(model, "device") else model


def name_of(model: Model) -> str:
    """The registry's name for a model, or its class's if it has none."""
    kind, settings = type(model).__name__, model.get_params(deep=False)
    names = [name for name, entry in MODELS.items() if entry.path.endswith(f".{kind}")]
    if settings.get("edge_path") and f"{kind.lower()}-plus" in names:
        return f"{kind.lower()}-plus"
    exact = [name for name in names if (preset := MODELS[name].preset) and preset.items() <= settings.items()]
    return next(iter(exact + [name for name in names if not MODELS[name].preset]), kind.lower())
