"""No finding where there is no illness; the finding kept where there is; and the verdict wherever the model goes."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import quick, run, small_cohort, with_columns, with_series, write_small
from nuisances import INPUTS, KINDS, TARGETS, null_cohort
from null_cohorts import ANALYSES, outcomes
from starlette.testclient import TestClient

import restdx
from restdx import InputError
from restdx.evaluation.plan import plan
from restdx.evaluation.protocols import Protocol
from restdx.evaluation.sites import across_sites
from restdx.evaluation.subgroups import subgroups
from restdx.execution.tasks import run_light_task
from restdx.quality.inspection import inspect
from restdx.web.app import create_app

kfold = partial(run, cv="kfold", folds=5, seeds=1)


def verdict(cohort, model="auto", **options):
    return kfold(model, cohort, **options).verdicts[model]


@pytest.mark.parametrize("kind", KINDS)
def test_healthy_people_get_no_finding_but_by_luck(kind):
    """Each analysis of one cohort meets every kind. The others, which take longer, take turns."""
    cells = [(name, form, TARGETS[at % 3]) for name in ("evaluate", "compare") for at, form in enumerate(INPUTS * 2)]
    others = [name for name in ANALYSES if name not in ("evaluate", "compare")]
    cells.append((others[KINDS.index(kind) % len(others)], INPUTS[0], TARGETS[0]))
    found = [each for seed, cell in enumerate(cells) for each in outcomes(kind, seed % 6, [cell]).values()]
    assert sum(found) <= max(1, len(found) / 4)


@pytest.mark.parametrize(
    ("kind", "form", "named"),
    [
        ("age within site", "series", "age within sites"),
        ("shorter scans", "matrices", "eigenvalues"),
        ("failed rows", "measures", "failed anatomy"),
        ("missing rows", "measures", "missing anatomy"),
    ],
)
def test_each_kind_of_input_shows_its_nuisance(kind, form, named):
    assert named in " ".join(inspect(null_cohort(kind, 1, form=form)).findings)


def test_a_finding_that_holds_alone_may_be_luck_among_many_models():
    cohort, names = small_cohort(60, effect=0.36, sites=1), [f"copy {at}" for at in range(12)]
    assert verdict(cohort).finding == "supported"
    among_many = kfold(dict.fromkeys(names, restdx.Auto()), cohort).verdicts["copy 0"]
    assert among_many.finding == "not shown"
    assert "Corrected for the 12 models (Holm)" in among_many.reasons[0]


def test_the_headline_says_what_could_not_be_checked():
    bare = null_cohort("nothing", 0, effect=1.2)
    for found in (verdict(bare), restdx.compare(bare, permutations=199, progress=False).conclusion):
        assert found.sentence.startswith("Supported, but age, sex and head motion could not be checked")
        assert found.look == "unchecked"
    assert verdict(small_cohort()).look == "supported"


def test_a_site_that_was_left_out_has_one_interval():
    result = run("auto", small_cohort(90, effect=0.4, sites=3), cv="site")
    table = subgroups(result, "auto").query("by == 'site'")
    assert list(table["auc_low"]) == list(across_sites(result, "auto").sites["low"])


def test_the_site_alone_is_at_chance_within_site():
    cohort = small_cohort(90, sites=3)
    assert kfold("site", cohort).interval("site", "within_site_auc").value == 0.5
    assert kfold("site", cohort, target="age").interval("site", "within_site_correlation").value == 0


@pytest.mark.parametrize(
    ("kind", "named"),
    [
        ("shorter scans", "Scan length"),
        ("scanner and TR", "Scanner"),
        ("region order", "Atypical connectivity"),
        ("a few regions exchanged", "one order for the patients"),
        ("other dead regions", "Location of regions without signal"),
        ("global signal regression", "Global signal"),
    ],
)
def test_a_confound_that_fixes_the_diagnosis_is_named_for_every_model_and_by_inspect(kind, named):
    cohort = null_cohort(kind, 0, effect=1)
    for each in kfold("auto,svm", cohort).verdicts.values():
        assert each.finding == "confounded"
        assert named in str(each)
    assert named in " ".join(inspect(cohort).findings)


@pytest.mark.parametrize("kind", ["nothing", "overlapping lengths", "censoring", "scanned twice"])
def test_a_real_effect_is_supported_beside_a_confound_that_overlaps(kind):
    assert verdict(null_cohort(kind, 0, effect=1.2), permutations=None).finding == "supported"


@pytest.mark.parametrize("effect", [1, 3])
def test_a_large_illness_is_not_taken_for_a_confound(effect):
    assert verdict(restdx.simulate(60, effect=effect, atlases=["aal116"])).finding == "supported"


def test_the_users_column_is_held_fixed():
    cohort = small_cohort()
    cohort = with_columns(cohort, caffeine=cohort.labels + np.arange(40) / 100)
    assert [verdict(cohort, confounds=named).finding for named in ("", "Caffeine")] == ["supported", "confounded"]


def test_missing_values_are_counted_and_make_no_finding():
    cohort = small_cohort(80)
    motion = pd.Series(0.05 + 0.1 * cohort.labels + np.arange(80) / 1000)
    partly = verdict(with_columns(cohort, mean_fd=motion.mask(np.arange(80) % 2 == 0)))
    assert partly.finding == "confounded"
    assert "missing for 40 of 80" in str(partly)
    assert verdict(with_columns(cohort, mean_fd=motion.where(cohort.labels == 1))).finding == "not shown"


def test_where_site_predicts_diagnosis_the_headline_is_within_site(tmp_path):
    cohort = restdx.simulate(120, sites=2, effect=0, site_bias=0.8, atlases=["aal116"])
    result = kfold("tangent", cohort, baselines=True, out=tmp_path)
    assert result.names[:2] == ["tangent", "auto"]
    assert result.interval("tangent").low > 0.5
    saved = json.loads((tmp_path / "verdict.json").read_text())["tangent"]
    assert (saved["finding"], saved["headline"]) == ("confounded", "AUC within site")
    page = (tmp_path / "report.html").read_text()
    assert page.index("Confounded") < page.index("AUC", page.index("<main>"))
    assert "The groups differ in site" in page


def test_a_network_that_did_not_train_is_called_out():
    models = {"stuck": quick("multi-gcn", 1, learning_rate=1e-9), "trained": quick("multi-gcn", 20)}
    assert ["barely trained" in str(each) for each in run(models, small_cohort()).verdicts.values()] == [True, False]


def test_train_refuses_a_confounded_model_unless_told_and_then_every_answer_says_so(tmp_path, cli):
    data, file = tmp_path / "data", tmp_path / "model"
    regions = write_small(data, with_columns(small_cohort(), site=small_cohort().people["diagnosis"] + " clinic"))
    options = ["--folds", 2, "--seeds", 1, "--jobs", 1, *regions]
    assert cli("evaluate", data, "--out", tmp_path / "run", *options).out.startswith("auto: Confounded")
    for more in (options, ["--from-run", tmp_path / "run", *regions]):
        refused = cli("train", data, "--out", file, *more)
        assert refused.code == 2
        assert "Site alone almost determines" in refused.err
        assert not file.exists()
    assert cli("train", data, "--out", file, *options, "--allow-confounded").out.startswith("Confounded")
    one = [*data.glob("sim-0001_*"), "--tr", 2, "--report", tmp_path / "pages"]
    assert cli("predict", file, *one, "--out", tmp_path / "p.csv").out.startswith("Confounded")
    assert cli("explain", file, data, "--out", tmp_path / "why", "--folds", 0).out.startswith("Confounded")
    assert all(
        "onfounded" in (tmp_path / name).read_text() for name in ("p.csv", "pages/sim-0001.html", "why/report.html")
    )
    assert "is right about" not in (tmp_path / "pages/sim-0001.html").read_text()
    client = TestClient(
        create_app({"m": restdx.load_model(file)}, sample=small_cohort()[:1]), base_url="http://localhost"
    )
    assert "confounded" in client.post("/api/models/m/sample").json()["warnings"][0]


def test_auto_is_repeated_where_folds_are_drawn():
    seeds = [run("auto,svm", small_cohort(), cv=cv, folds=2).metrics["model"].tolist() for cv in ("kfold", "site")]
    assert seeds == [["auto"] * 10 + ["svm"], ["auto", "svm"]]


@pytest.mark.parametrize("options", [{"cv": "kfold"}, {"cv": "column:family"}])
def test_the_auc_is_unbiased_on_null_cohorts(options):
    aucs = []
    for seed in range(100):
        series = list(np.random.default_rng(seed).standard_normal((33, 30, 8)))
        people = pd.DataFrame({"family": np.arange(33) // 3})
        cohort = restdx.Cohort.from_arrays({"eight": series}, people["family"] % 2, tr=2, people=people)
        planned = plan({"auto": restdx.Auto(shrinkage=0.5)}, cohort, Protocol(seeds=1, **options))
        fits = {task.key: run_light_task(task, cohort.blind()) for task in planned.tasks}
        aucs.append(planned.result(fits).interval("auto").value)
    # The standard error is 0.014.
    assert abs(np.mean(aucs) - 0.5) < 0.035


def test_with_the_users_own_folds_a_second_scan_neither_trains_nor_inflates_a_probability():
    cohort = with_columns(null_cohort("scanned twice", 0), fold=np.arange(63) % 7)
    result = run("auto", cohort)
    assert len(set(result.cohort.groups)) == 32
    assert np.mean(abs(result.probabilities["auto"] - 0.5) > 0.4) < 0.05


def test_a_person_in_both_cohorts_of_a_transfer_is_never_scored():
    scans = null_cohort("scanned twice", 0)[:62]
    first, second = (with_columns(scans[at::2], participant_id=[f"p{n}" for n in range(31)]) for at in (0, 1))
    with pytest.raises(InputError, match="in the training cohort too"):
        run("auto", first, cv="kfold", test=second)
    result = run("auto", first[:20], cv="kfold", test=second[15:])
    assert result.tested.ids == second.ids[20:]
    assert len(result.cohort.exclusions) == 5


def test_one_patient_gets_no_interval_and_one_person_a_site_a_real_permutation_test():
    cohort = small_cohort()
    lone = np.where((cohort.labels == 0) | (np.arange(40) == cohort.labels.argmax()), "F", "M")
    result = kfold("auto", with_columns(cohort, sex=lone, site=cohort.ids), permutations=None)
    assert result.permutation_p["auto"] == 1 / 200
    assert subgroups(result, "auto").set_index("group").loc["F", ["auc_low", "auc_high"]].isna().all()


def test_the_methods_name_only_what_the_fits_used(tmp_path):
    cohort = with_series(small_cohort(), lambda _, values: values)
    cohort = with_columns(cohort, age=30.0)
    cohort.people.pop("education")
    run(restdx.Auto(regress="age,mean_fd"), cohort, baselines=True, out=tmp_path)
    methods = (tmp_path / "report.html").read_text().partition(">Methods</h2>")[2].partition("</div>")[0]
    assert "; head motion regressed out" in methods
    assert "education" not in methods
    assert "regression on sex." in methods


def test_a_few_people_split_exactly_get_no_p_below_the_chance_of_that_split():
    cohort = small_cohort()
    six = cohort[np.concatenate([np.flatnonzero(cohort.labels == label)[:3] for label in (0, 1)])]
    balance = inspect(with_columns(six, sex=["M"] * 3 + ["F"] * 3)).balance.set_index("variable")
    assert balance.loc["sex", "p"] == pytest.approx(1 / 20)
