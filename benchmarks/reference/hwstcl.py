"""HWSTCL's losses, computed plainly from the weights of a restdx network: on edge lists, and densely."""

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.nn import ChebConv, MessagePassing


class WeightedSum(MessagePassing):
    """The sum of each node's neighbours, by their edges' weights."""

    def forward(self, h, edge_index, weight):
        """Each node's sum, (nodes, C).

        Args:
            h: Node features, (nodes, C).
            edge_index: Each edge's source and target, (2, edges).
            weight: Each edge's weight, (edges,).
        """
        return self.propagate(edge_index, x=h, weight=weight)

    def message(self, x_j, weight):
        """What each edge carries, (edges, C).

        Args:
            x_j: The features of each edge's source, (edges, C).
            weight: Each edge's weight, (edges,).
        """
        return weight[:, None] * x_j


def adjacency(network, strengths, tau):
    """Eq. 4 and 7.

    Args:
        network: The network that holds the distance prior.
        strengths: Connection strengths from 0 to 1, (B, T, N, N).
        tau: The weakest strength kept.
    """
    A = strengths * (strengths >= tau)
    return A if network.prior is None else A * network.prior


def lag_weights(network, windows, max_lag):
    """Eq. 10: each lag's weight.

    Args:
        network: The network that holds alpha and beta.
        windows: The number of windows, T.
        max_lag: The longest lag.
    """
    alpha, beta = F.softplus(network.kernel.raw)
    return {lag: alpha * torch.exp(-beta * lag) for lag in range(1, min(max_lag, windows - 1) + 1)}


def phi(layer, h, regions):
    """A GIN layer's MLP, on sums that are centred over each window's regions.

    Args:
        layer: The layer that holds the weights.
        h: Aggregated features, (nodes, width).
        regions: The number of regions, N.
    """
    h = h - h.view(-1, regions, h.shape[1]).mean(dim=1).repeat_interleave(regions, dim=0)
    return layer.second(F.relu(layer.norm(layer.first(h))))


def contrastive_loss(Z, weights, lambda_neg):
    """Eq. 13-16.

    Args:
        Z: The encoder's embeddings, (B, T, N, C).
        weights: Each lag's weight.
        lambda_neg: The weight of the negative term.
    """
    B, T, N, _ = Z.shape
    Z = F.normalize(Z, dim=-1)
    positive = negative = pairs = 0
    for lag, w in weights.items():
        S = Z[:, :-lag] @ Z[:, lag:].mT
        positive = positive + w * (1 - S.diagonal(dim1=-2, dim2=-1)).square().sum()
        negative = negative + w * (S * (1 - torch.eye(N))).square().sum()
        pairs = pairs + w * (T - lag) * B
    return positive / (pairs * N) + lambda_neg * negative / (pairs * N * (N - 1))


def classify(head, refined, y):
    """The GRU over windows, and Eq. 17.

    Args:
        head: The head that holds the weights.
        refined: The output of the ChebNet layer, (B, T, N, C).
        y: The labels, 0 or 1, (B,).
    """
    B, T, _, _ = refined.shape
    outputs, _ = head.over_time(head.embed(head.norm(refined.reshape(B * T, -1))).view(B, T, -1))
    logits = head.out(outputs.mean(dim=1))[:, 0]
    return F.binary_cross_entropy_with_logits(logits, y)


def edge_list_losses(model, network, X, strengths, y):
    """Z, Eq. 17 and Eq. 16, with every (person, window, region) a node of one graph.

    Args:
        model: The estimator, prepared for a fit.
        network: Its restdx network, which holds the weights.
        X: Node features, (B, T, N, width).
        strengths: Connection strengths from 0 to 1, (B, T, N, N).
        y: The labels, 0 or 1, (B,).
    """
    B, T, N, _ = X.shape
    A = adjacency(network, strengths, model.tau)
    node = torch.arange(B * T * N).view(B, T, N)
    b, t, i, j = A.nonzero().T
    spatial, spatial_weight = torch.stack([node[b, t, j], node[b, t, i]]), A[b, t, i, j]  # Eq. 9
    weights = lag_weights(network, T, model.max_lag)
    temporal = [torch.stack([node[:, :-lag].flatten(), node[:, lag:].flatten()]) for lag in weights]  # Eq. 11
    joint = torch.cat([spatial, *temporal], dim=1)
    temporal_weight = [w.expand(edges.shape[1]) for w, edges in zip(weights.values(), temporal, strict=True)]
    joint_weight = torch.cat([spatial_weight, *temporal_weight])

    h = X.flatten(0, 2)
    spatial_layers = model.spatial_layers if model.spatial_gin else 0
    for depth, layer in enumerate(network.encoder.layers):
        is_joint = depth >= spatial_layers and model.joint_graph
        edges = (joint, joint_weight) if is_joint else (spatial, spatial_weight)
        h = phi(layer, (1 + layer.epsilon) * h + WeightedSum()(h, *edges), N)  # Eq. 8 and 12
    Z = h.view(B, T, N, -1)

    ours, cheb = network.head.cheb, ChebConv(model.hidden, model.hidden, K=2)
    cheb.lins, cheb.bias = nn.ModuleList([ours.own, ours.neighbours]), None
    refined = F.relu(cheb(h, spatial, spatial_weight, lambda_max=2.0))
    return Z, classify(network.head, refined.view(B, T, N, -1), y), contrastive_loss(Z, weights, model.lambda_neg)


def dense_losses(model, network, X, strengths, y):
    """Z, Eq. 17 and Eq. 16, in plain dense PyTorch.

    Args:
        model: The estimator, prepared for a fit.
        network: Its restdx network, which holds the weights.
        X: Node features, (B, T, N, width).
        strengths: Connection strengths from 0 to 1, (B, T, N, N).
        y: The labels, 0 or 1, (B,).
    """
    B, T, N, _ = X.shape
    A = adjacency(network, strengths, model.tau)
    weights = lag_weights(network, T, model.max_lag)
    K = sum(w * torch.diag(X.new_ones(T - lag), -lag) for lag, w in weights.items())
    h = X
    for layer in network.encoder.layers:
        total = (1 + layer.epsilon) * h + A @ h
        if layer.joint:
            total = total + (K @ h.flatten(2)).view_as(h)
        h = phi(layer, total.flatten(0, 2), N).view(B, T, N, -1)
    scale = A.sum(-1).clamp_min(1e-12).rsqrt()
    laplacian = -scale[..., None] * A * scale[..., None, :]
    refined = F.relu(network.head.cheb.own(h) + network.head.cheb.neighbours(laplacian @ h))
    return h, classify(network.head, refined, y), contrastive_loss(h, weights, model.lambda_neg)
