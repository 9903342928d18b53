"""The models that the papers compare with, each written from its published description."""
