"""GAN-MAE's losses. Patches are (N, L, P); logits and the mask, true where masked, are (N, L)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def patch_statistics(patches: Tensor) -> tuple[Tensor, Tensor]:
    """Each patch's mean and standard deviation, (N, L, 1), which normalise the targets."""
    variance, mean = torch.var_mean(patches, dim=2, keepdim=True)
    return mean, (variance + 1e-6).sqrt()


def reconstruction_loss(prediction: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """L_rec: mean squared error on the masked patches."""
    return _mean_where((prediction - target).square().mean(dim=2), mask)


def discriminator_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """L_disc: binary cross-entropy over all patches, where the visible ones are the originals."""
    return F.binary_cross_entropy_with_logits(logits, (~mask).to(logits.dtype))


def adversarial_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """L_adv: the mean of log D over the visible patches, plus that of log(1 − D) over the masked."""
    return _mean_where(F.logsigmoid(logits), ~mask) + _mean_where(F.logsigmoid(-logits), mask)


def adaptive_gamma(reconstruction_gradient: Tensor, adversarial_gradient: Tensor) -> Tensor:
    """γ, which gives both losses' gradients the same norm in the layer that they belong to."""
    gamma: Tensor = reconstruction_gradient.norm() / (adversarial_gradient.norm() + 1e-6)
    return gamma


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    # Indexing by a mask would wait for the GPU.
    return (values * chosen).sum() / chosen.sum()
