"""KnowMDD: knowledge-guided cross contrastive learning over two atlases."""

from restdx.models.knowmdd.estimator import ABLATIONS, KnowMDD

__all__ = ["ABLATIONS", "KnowMDD"]
