"""How good generated images, and learnt features, are."""

from trainables.metrics.distance import Distance

__all__ = ["Distance"]
