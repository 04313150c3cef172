"""First and repeated loading of each container, at 5,000 and 50,000 images: python -m benchmarks.loading [FOLDER]

The images are the folder's, which must be of one size, or else made-up JPEGs of 32×32 pixels.
"""

import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.containers import CONTAINERS, pack
from benchmarks.measured import measure
from trainables.data.sources import open_source

COUNTS = (5_000, 50_000)
_LOAD = """
import sys, time
from trainables.data.images import load_images
began = time.perf_counter()
digest = load_images(sys.argv[1]).digest
print(time.perf_counter() - began, digest)"""


def write_images(folder: Path, count: int, given: str | None, start: int = 0) -> Path:
    """In ten classes. A given folder's images are taken from `start` on, in a fixed shuffle."""
    paths = [folder / str(index % 10) / f"{index}.jpg" for index in range(count)]
    for path in paths[:10]:
        path.parent.mkdir(parents=True)
    if given:
        originals = np.random.default_rng(0).permutation(list(open_source(Path(given)).paths))
        for path, original in zip(paths, islice(cycle(originals), start, None), strict=False):
            shutil.copyfile(original, path)
        return folder
    rng = np.random.default_rng(start)
    for path in paths:
        blots = Image.fromarray(rng.integers(256, size=(6, 6, 3), dtype=np.uint8))
        blots.resize((32, 32), Image.Resampling.BICUBIC).save(path)
    return folder


def main() -> None:
    print(f"{'':8} {'images':>7} {'first s':>8} {'µs each':>8} {'again s':>8} {'peak MB':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        folders = [write_images(Path(scratch, str(count)), count, next(iter(sys.argv[1:]), None)) for count in COUNTS]
        digests: dict[int, str] = {}
        for kind in ("folder", *CONTAINERS):
            for count, folder in zip(COUNTS, folders, strict=True):
                path = folder if kind == "folder" else pack(folder, kind)
                runs = [measure(["-c", _LOAD, str(path)], TUNER_CACHE=f"{scratch}/cache") for _ in range(2)]
                (first, digest), (again, _) = (run.output.split() for run in runs)
                if digests.setdefault(count, digest) != digest:
                    raise RuntimeError(f"{path} gives other pixels than the folder")
                times = f"{float(first):8.2f} {float(first) / count * 1e6:8.0f} {float(again):8.3f}"
                print(f"{kind:8} {count:7,} {times} {runs[0].megabytes:8.0f}", flush=True)


if __name__ == "__main__":
    main()
