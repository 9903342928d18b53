"""The linear models. None imports torch."""
