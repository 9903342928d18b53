"""The HW-CL objective, Eq. 13-16, without the N x N similarity matrices."""

from typing import Any

from torch import Tensor

from restdx.models.networks.ops import Operation, product


class _Similarities(Operation):
    """From Z (B, T, N, C): each region's cosines between windows, and the sum of all squared cosines."""

    @staticmethod
    def forward(ctx: Any, Z: Tensor) -> tuple[Tensor, Tensor]:
        inverse = Z.norm(dim=-1, keepdim=True).clamp_min_(1e-12).reciprocal_()
        unit = Z * inverse
        # Not unit by unit: numpy would see a matrix times its own transpose, and take a path that is slow here.
        own = product(Z.transpose(1, 2), unit.permute(0, 2, 3, 1)).mul_(inverse.transpose(1, 2))  # (B, N, T, T)
        # The sum over n and m of S[n, m]^2 is the inner product of the two windows' C x C Gram matrices.
        gram = unit.mT @ unit
        ctx.save_for_backward(unit, inverse, gram)
        return own, gram.flatten(2) @ gram.flatten(2).mT  # (B, T, T)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        unit, inverse, gram = ctx.saved_tensors
        d_own, d_total = (grad + grad.mT for grad in grads)
        d_gram = (2 * d_total @ gram.flatten(2)).view_as(gram)
        d_unit = product(unit, d_gram).add_(product(d_own, unit.transpose(1, 2)).transpose(1, 2))
        along = product(d_unit[..., None, :], unit[..., None])[..., 0]
        return d_unit.addcmul_(unit, along, value=-1).mul_(inverse)


def hawkes_contrastive_loss(Z: Tensor, w: Tensor, lambda_neg: float) -> Tensor:
    """The mean over people of Eq. 16, for Z (B, T, N, C) and the kernel w (T, T)."""
    regions = Z.shape[2]
    own, total = _Similarities.apply(Z)
    positive = (1 - own).square().mean(dim=(0, 1))  # Eq. 14
    negative = (total - own.square().sum(dim=1)).mean(dim=0) / (regions * (regions - 1))  # Eq. 15
    loss: Tensor = (w * (positive + lambda_neg * negative)).sum() / w.sum()
    return loss
