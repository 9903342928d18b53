"""What most studies use today: nilearn's tangent connectivity, and scikit-learn's logistic regression.

Run on a cohort table, it cross-validates cc200 on every core, and prints the seconds that took and the AUC.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

path = Path(sys.argv[1])
people = pd.read_csv(path, sep="\t")
series = [np.loadtxt(path.parent / name) for name in people["series_cc200"]]
y, started = people["diagnosis"] != "control", time.perf_counter()
pipeline = make_pipeline(ConnectivityMeasure(kind="tangent", vectorize=True), LogisticRegression())
folds = PredefinedSplit(people["fold"]) if "fold" in people else 10
scores = cross_val_predict(pipeline, series, y, cv=folds, n_jobs=-1, method="decision_function")
print(time.perf_counter() - started, roc_auc_score(y, scores))
