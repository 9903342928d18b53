"""Sites that share no scans."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import small_cohort, with_columns, with_score, with_series, write_small
from safetensors import safe_open

import restdx
from restdx import InputError
from restdx.deployment.files import read_file, write_file
from restdx.statistics.meta_analysis import pooled

WHOLE = small_cohort(120, sites=3)
SITES = {name: WHOLE[WHOLE.sites == name] for name in WHOLE.named_sites}


@cache
def summary(name):
    return restdx.share(SITES[name], name=name)


def test_from_folders_to_a_validated_joint_model(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cohort in SITES.items():
        regions = write_small(tmp_path / name, cohort)
    assert [cli("share", name, "--out", f"{name}.summary", *regions).code for name in ("site1", "site2")] == [0, 0]
    assert "not validated" in cli("combine", "site2.summary", "site1.summary", "--out", "first").out
    unvalidated = restdx.load_model("first/joint.restdx")
    assert np.isnan(unvalidated.performance["auc"].value)
    assert "not validated" in unvalidated.predict(SITES["site3"])["warnings"][0]
    assert "trained on this scan" in cli("validate", "first/joint.restdx", "site1", "--out", "own").err
    assert cli("validate", "first/joint.restdx", "site3", "--out", "check", "--summary", "site3.summary").code == 0
    for out, given in {"second": ["site1.summary", "site2.summary"], "third": ["first/joint.restdx"]}.items():
        assert cli("combine", *given, "site3.summary", "--out", out).code == 0
        model = restdx.load_model(f"{out}/joint.restdx")
        assert model.verdict.finding == "supported"
        assert model.performance["auc"].value == pytest.approx(restdx.load_run("check").found["auc"].value, abs=0.005)
    top = restdx.load_run("second").meta_analysis.connections["first"].nsmallest(5, "p")
    assert (top["effect_size"] > 1).all()
    assert cli("report", "second").code == 0
    (tmp_path / "one.txt").write_text("sim-0120")
    assert (
        cli("predict", "first/joint.restdx", "site3", "--keep", "one.txt", "--out", "p.csv", "--report", "pages").code
        == 0
    )


def test_a_summary_holds_nothing_of_one_person_and_its_page_shows_it_all(tmp_path):
    cohort = SITES["site1"]
    # All but one of the controls lack the first region.
    lacking = np.flatnonzero(cohort.labels == 0)[1:]
    cohort = with_series(cohort, lambda at, v: v * (np.arange(v.shape[1]) >= (at in lacking or at % 3 == 0)))
    made = restdx.share(cohort, out=tmp_path / "a.summary")
    content, page = (tmp_path / "a.summary").read_bytes(), (tmp_path / "a.summary.html").read_text()
    assert not any(
        text.encode() in content for text in [*cohort.ids, *(d[:16] for d in cohort.stores["first"].digests)]
    )
    with safe_open(tmp_path / "a.summary", "numpy") as file:
        arrays = [file.get_tensor(name) for name in file.keys()]  # noqa: SIM118
    assert not any(len(cohort) in array.shape for array in arrays)
    assert page.count(" numbers (") == len(arrays)
    assert "can tell from it that they took part" in page
    assert "anonym" not in page
    part = made.atlases["first"]
    assert np.isnan([part.usual.control_mean[0], part.connections.size[0]]).all()
    assert part.weights[0][0] == part.means[0][0] == 0


def test_small_confounded_and_short_sites_are_refused():
    cohort = SITES["site1"]
    refused = {
        "needs 5 unrelated people": cohort[:8],
        "Confounded": with_columns(cohort, age=20 + 30 * cohort.labels + np.arange(40) / 10),
        "--window 40": with_series(cohort, lambda at, values: values[:45]),
    }
    for said, each in refused.items():
        with pytest.raises(InputError, match=said):
            restdx.share(each)


def test_summaries_that_do_not_belong_together_are_refused_by_name(tmp_path):
    third = SITES["site3"]
    strangers = {
        "is of series in first \\(": restdx.share(replace(third, stores={"first": third.stores["first"]})),
        "window 40": restdx.share(third, window=40),
        "is of age": restdx.share(third, target="age"),
        "both of the site": replace(summary("site3"), site="Site1"),
        "same people": restdx.share(SITES["site1"][4:], name="other"),
        "another model": restdx.share(
            restdx.validate(restdx.combine([summary("site1"), summary("site3")]).model, SITES["site2"])
        ),
    }
    for at, (said, stranger) in enumerate(strangers.items()):
        stranger.save(path := tmp_path / f"odd{at}.summary")
        with pytest.raises(InputError, match=rf"odd{at}.summary .*{said}"):
            restdx.combine([summary("site1"), summary("site2"), path], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("damage", ["cut", "altered", "code", "shape"])
def test_a_damaged_file_is_refused_by_name(tmp_path, damage):
    summary("site3").save(path := tmp_path / "bad.summary")
    whole, content = path.read_bytes(), read_file(path, "summary")
    if damage in ("cut", "altered"):
        path.write_bytes(whole[:-9] + (b"123456789" if damage == "altered" else b""))
    elif damage == "code":
        write_file(
            path, json.loads(json.dumps(content.state).replace("$array", "$estimator")), content.arrays, "summary"
        )
    else:
        write_file(path, content.state, content.arrays | {"0": np.zeros(3)}, "summary")
    with pytest.raises(InputError, match=r"bad\.summary: it"):
        restdx.combine([summary("site1"), path])


def test_a_joint_model_of_a_number():
    scored = with_score(WHOLE).predicting("hamd")
    first, second, third = (scored[scored.sites == name] for name in SITES)
    model = restdx.combine([restdx.share(first, name="a"), restdx.share(second, name="b")]).model
    assert restdx.validate(model, third).found["mae"].value < 0.7 * np.abs(third.labels - third.labels.mean()).mean()


def test_random_effects_by_hand():
    found = pooled(np.array([[0.0, 1], [1, np.nan], [2, np.nan]]), np.full((3, 2), 0.25))
    # Q is 8 on 2 degrees, and the weights' sum less their mean is 8.
    np.testing.assert_allclose([found.mean, found.between, found.variance], [[1, 1], [0.75, 0], [1 / 3, 0.25]])
    np.testing.assert_allclose(found.inconsistency, [0.75, np.nan])
