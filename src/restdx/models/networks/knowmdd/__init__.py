"""KnowMDD: knowledge-guided cross contrastive learning over two atlases."""

from restdx.models.networks.knowmdd.estimator import KnowMDD

__all__ = ["KnowMDD"]
