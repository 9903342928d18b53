"""From the JSON of each earlier format of model file to the next one's."""

import math
from statistics import NormalDist
from typing import Any

from restdx.deployment.files import Content
from restdx.errors import InputError
from restdx.evaluation.formats import two

# Format 1's classes that are models, with format 2's names for them. Its other classes are plain records.
# Its `Auto` was the tangent model with other defaults.
KINDS_1 = {"Auto": "tangent", "Tangent": "tangent", "HWSTCL": "hwstcl", "KnowMDD": "knowmdd"}
# The settings that make today's networks what they were then.
TRAINING_1 = {"patience": 0, "average": False, "precision": "float32"}
NETWORKS_1 = {
    "hwstcl": TRAINING_1 | {"amplitude": False, "centre": False, "batch_norm": False, "states": "last"},
    "knowmdd": TRAINING_1 | {"activations": False, "batch_norm": False, "scaling": "none"},
}
ADAPTED_2 = "the model was adapted to"  # how a caution began that said so


def migrated(content: Content) -> Any:
    """A file's JSON in the present format. Its arrays stay as they are."""
    state = content.state
    for from_format in (_from_format_1, _from_format_2)[content.format - 1 :]:
        state = from_format(state)
    return state


def _from_format_2(trained: Any) -> Any:
    target = trained["target"] = two.target(trained["target"])
    training, performance = trained["training"], trained["performance"]
    counts = [training.pop("controls"), training.pop("patients")]
    training["people"] = sum(counts)
    if "classes" in target:
        rule = {"classes": target["classes"], "counts": counts}
        rule |= {name: trained[name] for name in ("confidence", "threshold", "prevalence") if name in trained}
        if rule.get("threshold"):
            rule["control_spread"] = _control_spread(trained)
    else:
        rule = {"heading": target["heading"], "errors": trained["errors"]}
    cautions = trained.get("cautions", [])
    adapted = [{"shift": trained["shift"], "caution": text} for text in cautions if text.startswith(ADAPTED_2)]
    return trained | {
        "estimator": _models_2(trained["estimator"], target),
        "rule": rule | {"kind": target["kind"]},
        "performance": {"protocol": performance.pop("protocol"), "metrics": performance},
        "verdict": two.verdict(trained["verdict"]),
        "cautions": [text for text in cautions if not text.startswith(ADAPTED_2)],
        "adaptation": adapted[0] if adapted else None,
    }


def _control_spread(trained: Any) -> float:
    """Format 2 kept none. Normal scores have this one, if the threshold gave the specificity that it did."""
    specificity = min(max(trained["performance"]["specificity"][0], 0.7), 0.99)
    return float(abs(trained["threshold"] - trained["training"]["usual_scores"][1]) / NormalDist().inv_cdf(specificity))


def _models_2(value: Any, target: Any) -> Any:
    """With every model inside it, however deep."""
    if isinstance(value, list):
        return [_models_2(item, target) for item in value]
    if not isinstance(value, dict):
        return value
    value = {key: _models_2(item, target) for key, item in value.items()}
    if value.keys() == {"levels", "mean", "spread"}:  # A model's covariates.
        value["codings"] = {name: {"texts": texts} for name, texts in value.pop("levels").items()}
    if model := value.get("$model"):
        if learned := model["learned"]:
            learned["target_"] = target
        if "weights_" in learned and "history_" in learned:
            learned["training_"] = two.training(learned.pop("history_"), learned["details_"])
        if {"holdout", "epochs"} <= model["settings"].keys():  # A network, of one member with fixed windows.
            model["settings"] |= {"members": 1, "views": 0}
        if "lambda_hw" in model["settings"]:  # HWSTCL.
            model["settings"] |= {"mixup": False, "epsilon": 0.0}
        if "training_" in learned:
            learned |= {"others_": [], "standard_": [0.0, 1.0]}
        if "own" in model:  # Its digest was of bytecode, and cannot be compared with one of source.
            model["own"]["code"] = None
    return value


def _from_format_1(state: Any) -> Any:
    trained = _value_1(state)
    trained["atlases"] = {name: {"name": name, "regions": {"$table": t}} for name, t in trained["atlases"].items()}
    trained["target"] = {"classes": trained.pop("classes"), "column": "diagnosis"}
    trained["applicability"] = trained.pop("norms")
    reason = (
        "It was trained by restdx 0.1.0, which kept no verdict, and whose linear models could read a scan's length. "
        "Train it again to have it checked."
    )
    trained["verdict"] = {
        "finding": "not shown",
        "reasons": [reason],
        "headline": "AUC",
        "estimate": trained["performance"]["auc"],
    }
    trained["training"] |= {"usual_scores": _usual_scores(trained), "matrices": None, "checksums": []}
    return trained


def _usual_scores(trained: Any) -> list[float]:
    """Format 1 kept none. Calibrated log-odds that are normal in each class have these, at its AUC."""
    patients, controls = trained["training"]["patients"], trained["training"]["controls"]
    gap = 2 * NormalDist().inv_cdf(min(max(trained["performance"]["auc"][0], 0.5), 0.999)) ** 2
    of_controls = math.log(patients / controls) - gap / 2
    means = of_controls + gap * patients / (patients + controls), of_controls
    return [mean / trained["confidence"] for mean in means]


def _value_1(value: Any) -> Any:
    match value:
        case list():
            return [_value_1(item) for item in value]
        case {"array": name}:
            return {"$array": name}
        case {"dict": items}:
            return {key: _value_1(item) for key, item in items.items()}
        case {"class": kind, "fields": fields, "learned": learned} if kind in KINDS_1:
            return _model_1(KINDS_1[kind], _value_1(fields), _value_1(learned))
        case {"class": kind, "fields": fields}:
            if value["learned"] != {"dict": {}}:
                raise InputError(f"it holds a {kind}, which format 1 never had; copy it again")
            return _value_1(fields)
    return value


def _model_1(kind: str, settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    learned |= {"columns_": {}, "scale_": [0.0, 1.0]}
    if kind == "tangent":
        settings |= {"diagonal": True}
        learned["shards_"] = 1  # Not recorded, and only a fresh fit's description uses it.
    settings |= NETWORKS_1.get(kind, {})
    if kind == "knowmdd":
        learned |= {"window_": None, "scales_": {}}
    path = learned.pop("edge_path_", None)
    if path is None:
        return _model(kind, settings, learned)
    # The path was inside the network's estimator, whose calibration was the weight between them.
    settings |= {"edge_path": False}
    network = _model(kind, settings, learned | {"calibration_": {"slope": 1.0, "intercept": 0.0}})
    shared = {name: learned[name] for name in ("classes_", "regions_", "columns_", "details_", "scale_")}
    own = {"model_": network, "path_": path, "weight_": learned["calibration_"]}
    return _model("edge-path", {"model": _model(kind, settings, {}), "random_state": 0}, shared | own)


def _model(kind: str, settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    return {"$model": {"kind": kind, "settings": settings, "learned": learned}}
