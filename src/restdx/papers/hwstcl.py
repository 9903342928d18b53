"""HWSTCL's Tables I-IV and Figs. 3-4."""

from typing import Any

from restdx.cohort import Cohort
from restdx.models.registry import make_model
from restdx.papers.design import (
    ABOUT_BASELINES,
    SHOWN_METRICS,
    Arm,
    Paper,
    Part,
    Schedule,
    bias_part,
    is_rest_meta_mdd,
    with_our_defaults,
)
from restdx.readers.selections import selection

Row = tuple[str, str, dict[str, Any], tuple[float, ...]]
FULL = (70.43, 76.30, 60.96, 73.20, 67.63)
TABLES: dict[tuple[str, str], list[Row]] = {
    ("table1", "Table I. Comparison of methods"): [
        ("SVM", "svm", {}, (56.60, 60.87, 51.51, 60.49, 56.19)),
        ("RF", "forest", {}, (54.67, 62.18, 45.91, 53.91, 53.91)),
        ("BrainGNN", "braingnn", {}, (65.18, 73.74, 52.91, 69.11, 63.32)),
        ("IBGNN", "ibgnn", {}, (63.28, 73.79, 50.28, 69.11, 62.28)),
        ("GAE-FCNN", "gae", {}, (66.19, 74.60, 54.84, 70.30, 64.50)),
        ("BrainNetCNN", "brainnetcnn", {}, (64.40, 72.90, 51.70, 68.50, 62.40)),
        ("GNNMA", "gnnma", {}, (65.70, 74.05, 54.20, 69.70, 63.80)),
        ("STGCN", "stgcn", {}, (61.21, 74.69, 40.71, 65.35, 48.81)),
        ("STAGCN", "stagcn", {}, (66.04, 74.45, 53.37, 69.55, 58.80)),
        ("ESTA", "esta", {}, (65.92, 73.23, 57.10, 70.04, 63.62)),
        ("Temporal-BCGCN", "temporal-bcgcn", {}, (68.01, 74.20, 58.80, 71.86, 64.72)),
        ("MSSTAN", "msstan", {}, (68.65, 74.67, 59.45, 71.63, 67.06)),
        ("HWSTCL", "hwstcl", {}, FULL),
        ("tangent (not in the paper)", "tangent", {}, ()),
    ],
    ("table2", "Table II. Ablations"): [
        ("HWSTCL", "hwstcl", {}, FULL),
        ("w/o D", "hwstcl", {"distance_prior": False}, (68.60, 74.00, 60.50, 72.10, 66.45)),
        ("w/o GIN", "hwstcl", {"spatial_gin": False}, (68.23, 73.60, 59.26, 70.25, 65.82)),
        ("w/o Joint ST", "hwstcl", {"joint_graph": False}, (68.65, 74.80, 61.00, 71.40, 67.55)),
        ("w/o HW-CL", "hwstcl", {"pretrain": False}, (66.54, 71.56, 59.76, 70.16, 66.04)),
    ],
    ("table3", "Table III. Node features"): [
        ("FFT", "hwstcl", {"features": "fft"}, FULL),
        ("PSD", "hwstcl", {"features": "psd"}, (67.12, 70.10, 59.80, 71.90, 66.80)),
        ("Raw BOLD", "hwstcl", {"features": "raw"}, (67.40, 71.50, 60.10, 72.10, 68.10)),
        ("Correlation", "hwstcl", {"features": "correlation"}, (68.90, 73.20, 60.36, 73.85, 66.40)),
        ("Mean BOLD", "hwstcl", {"features": "mean"}, (68.05, 69.80, 59.90, 71.50, 67.60)),
    ],
    ("table4", "Table IV. Classifiers"): [
        ("MLP", "hwstcl", {"head": "mlp"}, (64.50, 68.20, 55.10, 66.30, 61.90)),
        ("ChebNet + MLP", "hwstcl", {"head": "cheb-mlp"}, (66.20, 71.00, 58.00, 69.10, 64.80)),
        ("ChebNet + LSTM", "hwstcl", {"head": "cheb-lstm"}, (69.10, 75.40, 60.80, 72.85, 67.30)),
        ("ChebNet + TCN", "hwstcl", {"head": "cheb-tcn"}, (69.00, 75.10, 61.25, 72.95, 66.60)),
        ("ChebNet + RNN", "hwstcl", {"head": "cheb-rnn"}, (68.80, 74.90, 60.20, 72.40, 65.95)),
        ("ChebNet + GRU", "hwstcl", {"head": "cheb-gru"}, FULL),
    ],
}
ABOUT_AUC = (
    "In several rows of its Table I, the paper's AUC equals (SEN + SPEC) / 2. That is balanced accuracy, so compare "
    "its AUC with both of ours."
)
LONG_INTERVAL = dict(zip(SHOWN_METRICS, (0.6753, 0.7352, 0.5791, 0.7069, 0.6509), strict=True))
ABOUT_LONG_INTERVAL = (
    "Long-Interval STGC is not run, because no description or code of it was found. Its figures are the paper's, on "
    "REST-meta-MDD."
)
SWEEPS: dict[tuple[str, str, str], list[float]] = {
    ("fig3a", "Fig. 3a. Number of windows", "windows"): [4, 6, 8, 10, 12, 16, 24, 32],
    ("fig3b", "Fig. 3b. Connectivity threshold", "tau"): [step / 100 for step in range(35, 51)],
    ("fig3c", "Fig. 3c. Weight of the contrastive loss", "lambda_hw"): [0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0],
}


def parts(cohort: Cohort, schedule: Schedule) -> list[Part]:
    """The study. Every method takes the atlas that HWSTCL does, unless the user gives it another."""
    theirs = is_rest_meta_mdd(cohort)
    (where,) = selection("hwstcl").conditions if theirs else (None,)
    (atlas,) = schedule.model(Arm("", "hwstcl")).atlases_in(cohort)

    def arm(label: str, model: str, settings: dict[str, Any], percent: tuple[float, ...] = ()) -> Arm:
        published = {name: value / 100 for name, value in zip(SHOWN_METRICS, percent, strict=False) if theirs}
        own = {"atlases": (atlas,)} if "atlases" in make_model(model).get_params() else {"atlas": atlas}
        return Arm(label, model, settings, own, where, published=published)

    main = arm("HWSTCL", "hwstcl", {}, FULL)
    first, *others = (
        Part(name, title, "table", [arm(*row) for row in rows], remark=ABOUT_AUC)
        for (name, title), rows in TABLES.items()
    )
    return [
        first._replace(
            arms=[*first.arms, with_our_defaults(main)],
            remark=f"{ABOUT_AUC} {ABOUT_BASELINES} {ABOUT_LONG_INTERVAL}",
            quoted={"Long-Interval STGC": LONG_INTERVAL},
        ),
        *others,
        *(
            Part(name, title, "sweep", [arm(f"{value:g}", "hwstcl", {setting: value}) for value in values], setting)
            for (name, title, setting), values in SWEEPS.items()
        ),
        Part("fig4", "Fig. 4. Salient regions and connections", "explanation", [main]),
        bias_part(main),
    ]


MODELS = tuple(dict.fromkeys(model for rows in TABLES.values() for _, model, _, _ in rows))
HWSTCL_STUDY = Paper("HWSTCL", MODELS, 10, 10, parts)
