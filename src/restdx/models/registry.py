"""Models by name: the built-in ones, those that installed packages announce, and those in a user's file."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

from sklearn.base import clone

from restdx.cohort import Cohort
from restdx.cohort.roles import CLINICAL_BASELINE, DEMOGRAPHICS
from restdx.errors import InputError, unknown
from restdx.models import DEFAULT_MODEL
from restdx.models.base import Model
from restdx.models.covariates import is_encodable, usable_columns
from restdx.models.plugins import load_named
from restdx.models.settings import validated
from restdx.models.structure import layers, schedule_of

ENTRY_POINTS = "restdx.models"
REFERENCE_MODEL = DEFAULT_MODEL  # what every other model is compared with
ALL, ALL_CONFOUNDS_MODEL, CLINICAL_MODEL = "all", "confounds", "clinical"
MEASURES_MODEL, WITH_MEASURES = "measures", "+measures"
FROM_CODE, FROM_TEXT, STAND_IN = "follows the authors' code", "follows a description", "restdx's stand-in"
OURS, USERS = "restdx's own", "your own"


class Entry(NamedTuple):
    """A built-in model."""

    kind: str  # its class, as a key of `CLASSES`
    preset: Mapping[str, Any] = {}  # where its settings differ from that class's
    basis: str = OURS  # how far it can be trusted to be the model of that name


# Model files name a class by its key here. Each is imported on use: the linear models never wait for torch.
CLASSES = {
    "auto": "linear.auto.Auto",
    "tangent": "linear.tangent.Tangent",
    "hwstcl": "networks.hwstcl.estimator.HWSTCL",
    "knowmdd": "networks.knowmdd.estimator.KnowMDD",
    "svm": "linear.svm.SVM",
    "forest": "forest.Forest",
    "brainnetcnn": "networks.baselines.brainnetcnn.BrainNetCNN",
    "braingnn": "networks.baselines.braingnn.BrainGNN",
    "gae": "networks.baselines.gae.GAE",
    "stgcn": "networks.baselines.stgcn.STGCN",
    "multi-gcn": "networks.baselines.multi_gcn.MultiGCN",
    "ibgnn": "networks.baselines.ibgnn.IBGNN",
    "gnnma": "networks.baselines.gnnma.GNNMA",
    "stagcn": "networks.baselines.stagcn.STAGCN",
    "esta": "networks.baselines.esta.ESTA",
    "temporal-bcgcn": "networks.baselines.temporal_bcgcn.TemporalBCGCN",
    "msstan": "networks.baselines.msstan.MSSTAN",
    "ssgan": "networks.baselines.ssgan.SSGAN",
    "wgan-gp": "networks.baselines.wgan_gp.WGANGP",
    "gc-gan": "networks.baselines.gc_gan.GCGAN",
    "miso-dnn": "networks.baselines.miso_dnn.MISODNN",
    "mmtgcn": "networks.baselines.mmtgcn.MMTGCN",
    "lee2024": "networks.baselines.lee2024.Lee2024",
    "bnt": "networks.baselines.bnt.BNT",
    "stagin": "networks.baselines.stagin.STAGIN",
    "confounds": "linear.columns.Columns",
    "measures": "linear.measures.Measures",
    "with-measures": "wrappers.with_measures.WithMeasures",
    "on-features": "on_features.OnFeatures",
    "calibrated": "wrappers.calibrated.Calibrated",
    "edge-path": "wrappers.edge_path.EdgePath",
    "harmonised": "wrappers.harmonised.Harmonised",
    "search": "wrappers.search.Search",
}
MODELS = {
    "auto": Entry("auto"),
    "tangent": Entry("tangent", basis=FROM_TEXT),
    "hwstcl": Entry("hwstcl", basis=FROM_TEXT),
    "hwstcl-plus": Entry(
        "hwstcl",
        {
            "edge_path": True,
            "hidden": 128,
            "spatial_layers": 1,
            "joint_layers": 1,
            "epsilon": 0.0,
            "normalise": True,
            "neighbour_weight": 3.0,
            "skip": True,
            "region_vectors": 3.0,
            "pretrain": False,
            "mixup": False,
            "members": 3,
            "patience": 100,
        },
    ),
    "knowmdd": Entry("knowmdd", basis=FROM_TEXT),
    "knowmdd-plus": Entry(
        "knowmdd",
        {
            "edge_path": True,
            "features": "partial",
            "scaling": "standard",
            "region_readout": True,
            "batch_norm": False,
            "learning_rate": 3e-4,
        },
    ),
    **{
        name: Entry(name, basis=FROM_TEXT)
        for name in ("svm", "forest", "brainnetcnn", "braingnn", "gae", "stgcn", "ssgan", "wgan-gp")
    },
    **{
        name: Entry(name, basis=FROM_CODE)
        for name in (
            "ibgnn",
            "gnnma",
            "stagcn",
            "esta",
            "temporal-bcgcn",
            "msstan",
            "gc-gan",
            "mmtgcn",
            "lee2024",
            "bnt",
            "stagin",
        )
    },
    "miso-dnn": Entry("miso-dnn", basis=STAND_IN),
    "multi-gcn": Entry("multi-gcn"),
    "mgrl": Entry("multi-gcn", {"flatten": True}, STAND_IN),
    "demographics": Entry("confounds", {"columns": DEMOGRAPHICS}),
    "motion": Entry("confounds", {"columns": ("mean_fd",)}),
    "site": Entry("confounds", {"columns": ("site",)}),
    "confounds": Entry("confounds"),
    "clinical": Entry("confounds", {"columns": CLINICAL_BASELINE}),
}
# Short schedules, for `restdx demo` and `restdx serve --demo`.
DEMO_MODELS: dict[str, dict[str, Any]] = {
    "auto": {},
    "hwstcl": {"pretrain_epochs": 2, "epochs": 12, "members": 1},
    "knowmdd": {"epochs": 40, "members": 1},
}
SERVED_DEMO_MODELS: dict[str, dict[str, Any]] = {"auto": {}, "knowmdd-plus": {"epochs": 10, "members": 1}}


def built_in_class(kind: str) -> type[Model]:
    """Import a built-in class."""
    module, _, name = CLASSES[kind].rpartition(".")
    found: type[Model] = getattr(import_module(f"restdx.models.{module}"), name)
    return found


def built_in_kind(kind: type) -> str | None:
    """A class's key in `CLASSES`. A user's class has none, whatever it is called."""
    path = f"{kind.__module__}.{kind.__qualname__}"
    return next((name for name, own in CLASSES.items() if path == f"restdx.models.{own}"), None)


@cache
def announced_models() -> dict[str, EntryPoint]:
    """The models that installed packages announce. None can take a built-in name."""
    return {each.name.lower(): each for each in entry_points(group=ENTRY_POINTS) if each.name.lower() not in MODELS}


def short_name(name: str) -> str:
    """What a run calls the model that a user named."""
    return name.rpartition(":")[2].strip().lower()


def sources_of(typed: str) -> dict[str, str]:
    """Each model in a list such as "svm,long=auto", by what a run calls it. "all" stands for the built-in ones."""
    sources: dict[str, str] = {}
    for item in filter(None, map(str.strip, typed.split(","))):
        variant = re.fullmatch(r"([\w-]+)\s*=\s*(.+)", item)
        name, source = (variant[1].lower(), variant[2]) if variant else (short_name(item), item)
        if variant and name in (*MODELS, MEASURES_MODEL, ALL) and name != source.lower():
            raise InputError(f"{name} is the name of a built-in model. Call this variant of {source} something else.")
        if sources.setdefault(name, source).lower() != source.lower():
            raise InputError(f"{sources[name]} and {source} are both called {name}. Name one, as in other={source}.")
    if sources.pop(ALL, None):
        sources |= {name: name for name, entry in MODELS.items() if entry.kind != "confounds"}
    return sources


def implied_by_all(typed: str) -> list[str]:
    """The models that such a list has only because it says "all"."""
    others = sources_of(",".join(item for item in typed.split(",") if item.strip().lower() != ALL))
    return [name for name in sources_of(typed) if name not in others]


def make_model(name: str, /, **settings: Any) -> Model:
    """An unfitted model.

    Args:
        name: A built-in model, one that an installed package announces, or your own as "FILE.py:NAME" or
            "MODULE:NAME". NAME is a subclass of `Model`, an instance of one, or a function that returns one.
        **settings: Its settings. They may be text, as typed: `make_model("hwstcl", tau="0.4")`.

    Returns:
        An estimator, for `evaluate`, `train` or scikit-learn's own tools.

    Example:
        >>> restdx.make_model("tangent", shrinkage="0.2,0.6").shrinkage
        (0.2, 0.6)
    """
    label, source = short_name(name), _source(name.strip())
    model = source() if callable(source) else source
    if not isinstance(model, Model):
        raise InputError(f"{name} is no restdx model. Subclass MultiAtlas, or wrap an estimator in restdx.OnFeatures.")
    made: Model = clone(model).set_params(**validated(type(model), label, settings))
    return made


def _source(name: str) -> Callable[[], object] | object:
    if ":" in name:
        return load_named(name)
    if entry := MODELS.get(name.lower()):
        return built_in_class(entry.kind)(**entry.preset)
    if name.lower() == MEASURES_MODEL:
        return built_in_class(MEASURES_MODEL)()
    if announced := announced_models().get(name.lower()):
        return load_named(announced.value)
    raise unknown("model", name, [*MODELS, *announced_models()])


def name_of(model: Model) -> str:
    """The registry's name for a model, or else its class's. A wrapper goes by its model's."""
    if built_in_kind(type(model)) == "with-measures":
        return name_of(model.get_params(deep=False)["model"]) + WITH_MEASURES
    inner = layers(model)[-1]
    kind, settings = built_in_kind(type(inner)), inner.get_params(deep=False)
    if kind == "on-features":
        return type(settings["estimator"]).__name__.lower()
    if kind is None:
        name = type(inner).__name__.lower()
        return f"own-{name}" if name in MODELS else name
    if settings.get("edge_path") or built_in_kind(type(model)) == "edge-path":
        return f"{kind}-plus"
    presets = (name for name, entry in MODELS.items() if entry.kind == kind and entry.preset)
    return next((name for name in presets if MODELS[name].preset.items() <= settings.items()), kind)


def basis_of(model: Model) -> str:
    """How far a model can be trusted to be the one that its name suggests."""
    if built_in_kind(type(layers(model)[-1])) in (None, "on-features"):
        return USERS
    return MODELS[name].basis if (name := name_of(model)) in MODELS else OURS


def shortened(model: Model, full_length: Model | None = None) -> str:
    """How a built-in network's schedule falls short of its usual one, if it does."""
    own = schedule_of(model)
    usual = schedule_of(full_length or make_model(name_of(model))) if own and name_of(model) in MODELS else {}
    if all(own.get(stage, epochs) >= epochs for stage, epochs in usual.items()):
        return ""
    given, full = (" + ".join(map(str, schedule.values())) for schedule in (own, usual))
    return f"{given} of the usual {full} epochs"


def with_measures(models: Mapping[str, Model]) -> dict[str, Model]:
    """Each built-in model of the scans, joined to the measures."""
    return {
        name + WITH_MEASURES: built_in_class("with-measures")(model=model)
        for name, model in models.items()
        if not model.tags.reads_measures
        and built_in_kind(type(layers(model)[-1])) not in (None, "confounds", "on-features")
    }


def plain_rival(cohort: Cohort) -> str:
    """The baseline that stands for deciding without a scan."""
    return CLINICAL_MODEL if cohort.roles.baseline else ALL_CONFOUNDS_MODEL


def baselines_for(cohort: Cohort) -> dict[str, Model]:
    """The reference model, and each model of confounds that has a column to use."""
    baselines = {REFERENCE_MODEL: make_model(REFERENCE_MODEL)}
    usable = [name for name in cohort.confounds if cohort.may_grant(name) and is_encodable(cohort.people[name])]
    for name, entry in MODELS.items():
        if entry.kind == "confounds" and (name != CLINICAL_MODEL or cohort.roles.baseline):
            model = make_model(name, **({"columns": usable} if name == ALL_CONFOUNDS_MODEL else {}))
            present = [
                column for column in model.tags.covariates if cohort.has_column(column) and cohort.may_grant(column)
            ]
            present = list(map(cohort.name_of, present))
            if set(present) <= set(usable) and usable_columns(cohort.people, present, cohort.strata):
                baselines[name] = model
    return baselines
