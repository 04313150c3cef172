"""Images as uint8 arrays. This file imports nothing, so that configs can read its names at no cost."""

# Each named dataset's (side, channels) in training. STL-10 is stored at 96 pixels, and GAN papers use it at 48.
SHAPES = {
    "digits": (8, 1),
    "mnist": (32, 1),
    "fashion_mnist": (32, 1),
    "cifar10": (32, 3),
    "cifar100": (32, 3),
    "stl10": (48, 3),
}
DATASETS = tuple(SHAPES)
SIZES = (8, 16, 32, 48, 64, 128, 256)
