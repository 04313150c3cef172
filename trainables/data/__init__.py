"""Images as uint8 arrays. This file imports nothing, so that configs can read its names at no cost."""

DATASETS = ("digits", "cifar10", "cifar100", "stl10")
SIZES = (8, 16, 32, 48, 64, 128)
