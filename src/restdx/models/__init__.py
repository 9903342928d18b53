"""The models. Each is a scikit-learn estimator over a `Cohort`, and learns only from what `fit` is given."""
