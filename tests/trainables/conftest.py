import numpy as np
import pytest
from PIL import Image

from tests.support.file_server import serving
from trainables import downloads


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def private_cache(shared_cache, monkeypatch):
    """Keeps the developer's own cache out of the tests."""
    monkeypatch.setenv("TUNER_CACHE", str(shared_cache))


@pytest.fixture
def write_images():
    """Writes seeded noise as PNG files into a folder, and returns the pixels."""

    def write(folder, count=6, shape=(8, 8, 3), seed=0):
        folder.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(seed).integers(256, size=(count, *shape), dtype=np.uint8)
        for index, image in enumerate(pixels):
            Image.fromarray(image).save(folder / f"{index:03}.png")
        return pixels

    return write


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "PAUSES", (0, 0))
    monkeypatch.setattr(downloads, "_CHUNK_BYTES", 1000)  # a broken connection loses the chunk that it was in
    with serving() as server:
        yield server
