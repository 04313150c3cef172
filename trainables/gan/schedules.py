"""What changes as training goes on, as functions of the step alone."""

from trainables.gan.config import GanConfig


def learning_rate(config: GanConfig, step: int) -> float:
    if config.method == "distgan" and config.architecture == "resnet":
        return config.lr * min(0.5, max(0.0, 1 - step / config.steps))
    return config.lr


def rebuilt_weight(config: GanConfig, step: int) -> float:
    """The share of reconstructions among D's reals. With the hinge it falls to 0 between 50% and 75% of training."""
    if config.method == "ssgan":
        return 0.0
    if config.loss == "log":
        return 0.05
    return 0.05 * min(1.0, max(0.0, 3 - 4 * step / config.steps))
