"""How much a linear classifier can read from frozen features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from trainables.precision import full_precision

ITERATIONS = 100


@full_precision()
def probe_accuracy(train: Tensor, train_labels: Tensor, test: Tensor, test_labels: Tensor) -> float:
    """Top-1 test accuracy of logistic regression on standardised (N, D) features, on their device.

    The penalty is that of scikit-learn's default, C = 1. No randomness is involved.
    """
    train, test = train.detach().float(), test.detach().float()
    std, mean = torch.std_mean(train, dim=0, correction=0)
    scale = torch.where(std > 1e-6, 1 / std, 0)
    train = (train - mean).mul_(scale)
    classes = int(train_labels.max()) + 1
    weight = train.new_zeros(classes, train.shape[1], requires_grad=True)
    bias = train.new_zeros(classes, requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = F.cross_entropy(F.linear(train, weight, bias), train_labels) + weight.square().sum() / (2 * len(train))
        loss.backward()
        return loss.detach()

    optimiser.step(objective)
    predicted = F.linear((test - mean) * scale, weight.detach(), bias.detach()).argmax(dim=1)
    return int((predicted == test_labels).sum()) / len(test)
