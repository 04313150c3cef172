import numpy as np
import pytest
from PIL import Image

from trainables.gan_mae import GanMaeConfig


@pytest.fixture
def build():
    def build(**settings):
        config = GanMaeConfig(**{"steps": 10, "batch_size": 8, "precision": "fp32"} | settings)
        config.prepare()
        return config.build("cpu")

    return build


@pytest.fixture
def write_classes():
    """Noisy images of mixed shapes, each class with its own strong colour channel."""

    def write(folder, count=10, classes=("cat", "dog"), seed=0):
        random = np.random.default_rng(seed)
        for channel, name in enumerate(classes):
            (folder / name).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(0, 100, (*random.integers(12, 40, 2), 3), dtype=np.uint8)
                pixels[..., channel] += 150
                Image.fromarray(pixels).save(folder / name / f"{number}.png")
        return str(folder)

    return write
