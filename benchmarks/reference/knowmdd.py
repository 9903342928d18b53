"""KnowMDD's losses with torch-geometric, one graph for each person, from the weights of a restdx network."""

import torch
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv, global_mean_pool

# Each is built once; the weights come from the network.
CONVOLUTIONS = {width: GCNConv(width, 128) for width in (64, 128)}


def gcn(layer, x, edge_index):
    """torch-geometric's graph convolution, with a linear layer's weights.

    Args:
        layer: The layer that holds the weights.
        x: Node features, (nodes, features).
        edge_index: Each edge's source and target, (2, edges).
    """
    conv = CONVOLUTIONS[layer.in_features]
    parameters = {"lin.weight": layer.weight, "bias": layer.bias}
    return torch.func.functional_call(conv, parameters, (x, edge_index))


def nce(a, b, temperature):
    """Eq. 8-9.

    Args:
        a: Each person's view in one atlas, (B, 32).
        b: The same people's views in the other, (B, 32).
        temperature: What the cosines are divided by.
    """
    similarity = torch.exp(F.cosine_similarity(a[:, None], b[None], dim=-1) / temperature)
    return -torch.log(similarity.diagonal() / similarity.sum(dim=1)).mean()


def edge_list_losses(model, network, fc1, fc2, info, y):
    """Logits, the classification loss, and the sum of the two contrastive losses.

    Args:
        model: The estimator, prepared for a fit.
        network: Its restdx network, which holds the weights.
        fc1: Connectivity in the first atlas, (B, N, N).
        fc2: Connectivity in the second, (B, M, M).
        info: The scaled covariates, (B, d).
        y: The labels, 0 or 1, (B,).
    """
    views = []
    for view, measured, name in zip(network.views, (fc1, fc2), model.regions_, strict=True):
        fc, edge_index = measured / model.scales_[name].spread, torch.tensor(model.graphs_[name]).nonzero().T
        batch = Batch.from_data_list([
            Data(x=torch.cat([rows, own.expand(len(rows), -1)], dim=1), edge_index=edge_index)
            for rows, own in zip(fc, info, strict=True)
        ])  # fmt: skip
        x = F.relu(gcn(network.gcn1, F.relu(view.lift(batch.x)), batch.edge_index))
        x = F.relu(gcn(network.gcn2, F.dropout(x, model.dropout), batch.edge_index))
        walked = view.pooling(len(fc)).flatten() > 0
        views.append(global_mean_pool(F.relu(view.project(x[walked])), batch.batch[walked]))

        lifted = view.attention.lift(fc)
        Q, K, V = view.attention.query(lifted), view.attention.key(lifted), view.attention.value(lifted)
        views.append((torch.softmax(Q @ K.mT / 32**0.5, dim=-1) @ V).mean(dim=1))
    joined = network.norm(torch.cat(views, dim=1))
    logits = network.out(F.mish(network.hidden(joined)))[:, 0]
    h1, z1, h2, z2 = joined.chunk(4, dim=1)
    contrastive = nce(h1, z2, model.temperature) + nce(h2, z1, model.temperature)
    return logits, F.binary_cross_entropy_with_logits(logits, y), contrastive
