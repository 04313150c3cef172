"""The forward and backward passes of one micro-batch. They add to the gradients, and step no optimiser."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainables.gan_mae import losses
from trainables.gan_mae.networks import GanMae, mask_of


def autocast(device: torch.device, bf16: bool) -> AbstractContextManager[object]:
    return torch.autocast(device.type, torch.bfloat16) if bf16 else nullcontext()


class Corruption(NamedTuple):
    prediction: Tensor  # (N, L, P), in the targets' units
    target: Tensor  # (N, L, P)
    patches: Tensor  # (N, L, P) pixels: original where visible, predicted where masked
    mask: Tensor  # (N, L)


@dataclass(frozen=True)
class Passes:
    """A `replica` is the DDP wrapper of the part of `network` that is being trained, and is called in its place."""

    network: GanMae
    adversarial: bool = True
    adversarial_weight: float = 1.0
    adaptive_weight: bool = True
    normalise_targets: bool = True
    bf16: bool = False

    def corrupt(self, patches: Tensor, visible: Tensor, replica: nn.Module | None = None) -> Corruption:
        with autocast(patches.device, self.bf16):
            prediction = (replica or self.network.generate)(patches, visible)
        prediction = prediction.to(patches.dtype)
        mask = mask_of(visible, patches.shape[1])
        mean, deviation = losses.patch_statistics(patches) if self.normalise_targets else (0.0, 1.0)
        # Undo the normalisation, or D could recognise a predicted patch by its brightness alone.
        pasted = torch.where(mask[..., None], prediction * deviation + mean, patches)
        return Corruption(prediction, (patches - mean) / deviation, pasted, mask)

    def judge(self, patches: Tensor, replica: nn.Module | None = None) -> Tensor:
        with autocast(patches.device, self.bf16):
            logits: Tensor = (replica or self.network.discriminate)(patches)
        return logits.to(patches.dtype)

    def generator(
        self, patches: Tensor, visible: Tensor, share: float, replica: nn.Module | None = None
    ) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """Backpropagate `share` × (L_rec + γ L_adv). Returns the losses, the corrupted patches and the mask."""
        prediction, target, pasted, mask = self.corrupt(patches, visible, replica)
        reconstruction = losses.reconstruction_loss(prediction, target, mask)
        report = {"reconstruction_loss": reconstruction.detach()}
        (pull,) = torch.autograd.grad(reconstruction, prediction)
        if self.adversarial:
            adversarial = losses.adversarial_loss(self.judge(pasted), mask)
            # The gradient for the prediction alone keeps this step from training D to fail. It also takes only one
            # backward pass through D, without weight gradients, which serves both γ and the update.
            (push,) = torch.autograd.grad(adversarial, prediction)
            gamma = self._gamma(prediction, pull, push)
            pull = pull + gamma * push
            report |= {"adversarial_loss": adversarial.detach(), "gamma": gamma}
        prediction.backward(share * pull)
        return report, pasted.detach(), mask

    def discriminator(
        self, patches: Tensor, mask: Tensor, share: float, replica: nn.Module | None = None
    ) -> dict[str, Tensor]:
        """Backpropagate `share` × L_disc."""
        logits = self.judge(patches, replica)
        loss = losses.discriminator_loss(logits, mask)
        (share * loss).backward()
        return {"discriminator_loss": loss.detach(), "discriminator_accuracy": ((logits < 0) == mask).float().mean()}

    def _gamma(self, prediction: Tensor, pull: Tensor, push: Tensor) -> Tensor:
        if not self.adaptive_weight:
            return prediction.new_full((), self.adversarial_weight)
        last_layer = self.network.decoder.predict.weight
        gradients = (torch.autograd.grad(prediction, last_layer, each, retain_graph=True)[0] for each in (pull, push))
        return self.adversarial_weight * losses.adaptive_gamma(*gradients)
