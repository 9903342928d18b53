"""HWSTCL: distance-aware joint spatio-temporal graph contrastive learning."""

from restdx.models.networks.hwstcl.estimator import HWSTCL

__all__ = ["HWSTCL"]
