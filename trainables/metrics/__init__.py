"""Metrics for generated images and for learnt features."""

from trainables.metrics.distance import Distance

__all__ = ["Distance"]
