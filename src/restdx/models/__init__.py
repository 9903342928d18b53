"""The models. Each is a scikit-learn estimator over a `Cohort`, and learns only from what `fit` is given.

The modules at this level are what a model's author builds on. The built-in models are in the folders.
"""

# Here, and not in the registry, so that the command line can show it without importing any science.
DEFAULT_MODEL = "auto"
