"""KnowMDD: knowledge-guided cross contrastive learning over two atlases."""

from restdx.models.networks.knowmdd.estimator import ABLATIONS, KnowMDD, usual_walk_length

__all__ = ["ABLATIONS", "KnowMDD", "usual_walk_length"]
