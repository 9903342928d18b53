"""A model file may come from anyone: it runs no code, reads outside no array, and unpacks to no more than its size."""

import io
import json
import sys
import zipfile
from importlib import import_module

import numpy as np
import pytest
from helpers import noise, small_cohort, train
from scipy.stats import loguniform
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skops import io as skops

import restdx
from restdx import InputError
from restdx.deployment.estimators import dump_estimator, load_estimator
from restdx.deployment.estimators.trusted import ESTIMATORS
from restdx.deployment.files import read_file, write_file

X, Y = np.abs(noise(0, 40, 6)).astype(np.float32), np.arange(40) % 2
NOT_OF_FEATURES = ("IsotonicRegression", "KernelCenterer", "LabelBinarizer", "LabelEncoder")


def built(path):
    module, _, name = path.rpartition(".")
    inner = Ridge() if name.endswith("Regressor") else LogisticRegression()
    kind = getattr(import_module(module), name)
    needed = {
        "estimator": inner,
        "estimators": [("a", inner)],
        "steps": [("a", inner)],
        "transformer_list": [("a", StandardScaler())],
        "transformers": [("a", StandardScaler(), slice(0, 3))],
        "param_grid": {"C": [1, 2]},
        "param_distributions": {"C": [1, 2]},
        "n_components": 1,
        "n_estimators": 3,
        "max_iter": 250 if "MLP" not in name and "Hist" not in name else 3,
        "cv": 2,
    }
    return kind(**{key: value for key, value in needed.items() if key in kind._get_param_names()})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", sorted(path for path in ESTIMATORS if not path.endswith(NOT_OF_FEATURES)))
def test_every_trusted_estimator_answers_as_it_did(path):
    estimator = built(path).fit(X, Y)
    method = "predict" if hasattr(estimator, "predict") else "transform"
    loaded = load_estimator(dump_estimator(estimator))
    assert np.allclose(getattr(loaded, method)(X), getattr(estimator, method)(X), atol=1e-4)


@pytest.fixture(scope="module")
def opening(tmp_path_factory):
    """Opens a whole model file, with a right checksum, that holds these bytes as its fitted estimator."""
    folder = tmp_path_factory.mktemp("estimators")
    train(restdx.OnFeatures(LogisticRegression()), small_cohort(), folds=2).save(folder / "good")
    _, state, arrays, _ = read_file(folder / "good")
    name = state["estimator"]["$model"]["learned"]["estimator_"]["$estimator"]["$array"]

    def load(content):
        write_file(folder / "bad", state, arrays | {name: np.frombuffer(content, np.uint8)})
        return restdx.load_model(folder / "bad")

    return load


def rewritten(estimator, change=lambda schema: None, compression=zipfile.ZIP_STORED, members=lambda name, data: data):
    with zipfile.ZipFile(io.BytesIO(skops.dumps(estimator))) as source:
        files = {name: source.read(name) for name in source.namelist()}
    schema = json.loads(files["schema.json"])
    change(schema)
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as archive:
        for name, data in (files | {"schema.json": json.dumps(schema)}).items():
            archive.writestr(name, members(name, data))
    return content.getvalue()


def test_the_bytes_of_a_sound_estimator_open(opening):
    assert isinstance(opening(rewritten(SVC().fit(X, Y))).estimator.estimator_, SVC)


@pytest.mark.parametrize("loader", ["ObjectNode", "ConstructorFromReduceNode", "FunctionNode", "TypeNode", "DictNode"])
@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("sklearn.tests.test_pipeline", "TemporaryDirectory"),
        ("sklearn.svm.tests.test_svm", "SVC"),
        ("sklearn.pipeline", "Parallel"),
        ("sklearn", "svm._classes.SVC"),
    ],
)
def test_a_name_that_is_not_on_the_list_is_refused_before_it_is_imported(opening, loader, module, name):
    def change(schema):
        schema["content"]["content"]["C"] |= {
            "__loader__": loader,
            "__module__": module,
            "__class__": name,
            "__id__": 1,
        }

    with pytest.raises(InputError, match="only scikit-learn's own"):
        opening(rewritten(LogisticRegression(), change))
    assert [each for each in sys.modules if each.startswith("sklearn.") and ".test_" in each] == []


def test_a_trusted_class_is_never_called(opening):
    with pytest.raises(InputError, match="only scikit-learn's own"):
        opening(rewritten(SVC(), lambda schema: schema.update(__loader__="ConstructorFromReduceNode")))


def spoil_tree(tree, field, value):
    state = tree.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.__setstate__(state)


SPOILED = {
    "a child past the end": (
        RandomForestClassifier(2),
        lambda e: spoil_tree(e.estimators_[1].tree_, "left_child", 10**6),
    ),
    "a child before the start": (DecisionTreeClassifier(), lambda e: spoil_tree(e.tree_, "right_child", -7)),
    "a loop": (DecisionTreeClassifier(), lambda e: spoil_tree(e.tree_, "left_child", 0)),
    "a feature past the end": (DecisionTreeClassifier(), lambda e: spoil_tree(e.tree_, "feature", 6)),
    "no number of features": (DecisionTreeClassifier(), lambda e: delattr(e, "n_features_in_")),
    "a check replaced": (DecisionTreeClassifier(), lambda e: setattr(e, "_validate_X_predict", np.tanh)),
    "a bare tree": (make_pipeline(DecisionTreeClassifier()), lambda e: setattr(e, "steps", [("a", e[0].tree_)])),
    "more trees than classes": (
        GradientBoostingClassifier(n_estimators=4),
        lambda e: setattr(e, "estimators_", e.estimators_.reshape(2, 2)),
    ),
    "a boosted child": (
        HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2),
        lambda e: e._predictors[0][0].nodes["left"].fill(10**6),
    ),
    "too few coefficients": (SVC(), lambda e: setattr(e, "_dual_coef_", e._dual_coef_[:, :2].copy())),
    "too many support vectors": (SVC(), lambda e: setattr(e, "_n_support", 1000 * e._n_support)),
    "a precomputed kernel": (SVC(), lambda e: setattr(e, "kernel", "precomputed")),
    "neighbours without labels": (KNeighborsClassifier(), lambda e: setattr(e, "_y", e._y[:3])),
}


@pytest.mark.parametrize("how", SPOILED)
def test_state_that_compiled_code_would_follow_blindly_is_refused(opening, how):
    estimator, spoil = SPOILED[how]
    spoil(estimator.fit(X, Y))
    with pytest.raises(InputError, match="train it again"):
        opening(skops.dumps(estimator))


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_estimator_that_would_unpack_to_more_than_its_size_is_refused(opening, compression):
    estimator = LogisticRegression()
    estimator.coef_ = np.zeros(200_000)
    with pytest.raises(InputError, match="would unpack to 1,6"):
        opening(rewritten(estimator, compression=compression))


def test_an_array_that_declares_more_than_it_holds_is_refused(opening):
    def members(name, data):
        return data.replace(b"(1, 6), }" + 9 * b" ", b"(1, 6000000000), }") if name.endswith(".npy") else data

    with pytest.raises(InputError, match="holds less"):
        opening(rewritten(LogisticRegression().fit(X, Y), members=members))


def test_a_few_bytes_cannot_stand_for_a_large_part_again(opening):
    def change(schema):
        parts = schema["content"]["content"]
        parts["C"] = {"__id__": parts["coef_"]["__id__"]}

    with pytest.raises(InputError, match="one ID"):
        opening(rewritten(LogisticRegression().fit(X, Y), change))


def test_a_pipeline_from_a_file_never_reads_a_folder_of_pickles(opening, tmp_path):
    pipeline = Pipeline([("a", LogisticRegression())], memory=str(tmp_path))
    assert opening(skops.dumps(pipeline)).estimator.estimator_.memory is None


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PolynomialFeatures(), LogisticRegression()),
        make_pipeline(FunctionTransformer(lambda values: values), LogisticRegression()),
        RandomizedSearchCV(LogisticRegression(), {"C": loguniform(0.1, 1)}),
        GridSearchCV(make_pipeline(LogisticRegression()), {"memory": ["cache"]}),
        GradientBoostingClassifier(init=LogisticRegression()),
        KNeighborsClassifier(metric="canberra"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_train_refuses_what_cannot_be_made_safe_before_any_fit(estimator, monkeypatch):
    monkeypatch.setattr(restdx.OnFeatures, "_fit_vectors", lambda *_: pytest.fail("It was fitted."))
    with pytest.raises(InputError, match="a model file"):
        train(restdx.Calibrated(restdx.OnFeatures(estimator)), small_cohort())
