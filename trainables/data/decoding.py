"""A source's images as a stream of pixels, in memory that does not grow with their number."""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray

from trainables.data import files
from trainables.data.resizing import Size, height_and_width
from trainables.data.sources import Source
from trainables.data.survey import Survey

_BATCH_PIXELS = 2**20
_PIXELS_AT_ONCE = 64_000_000  # the limit for all threads together, about 0.5 GB
_WORTH_THREADS = 100**2  # pixels; on smaller images most time is spent in Python, where threads do not help
_MOST_THREADS = 8


def decode_all(source: Source, found: Survey, size: Size | None) -> Iterator[NDArray[np.uint8]]:
    """(N, H, W, C) batches in the order `source.order`: whole images, or with `size` their centres."""
    largest = found.most_pixels
    threads = max(1, min(_MOST_THREADS, os.cpu_count() or 1, _PIXELS_AT_ONCE // largest))
    resized = math.prod(height_and_width(size or 0))
    count = max(threads, _BATCH_PIXELS // max(largest, resized))
    uses_threads = threads > 1 and largest >= _WORTH_THREADS
    read = partial(files.read_pixels, ranges=found.ranges, size=size, channels=found.channels)
    stream = source.stream()
    with ThreadPoolExecutor(threads) as pool:
        while chunk := list(islice(stream, count)):
            images = pool.map(read, chunk) if uses_threads else map(read, chunk)
            yield from (np.stack(list(alike)) for _, alike in groupby(images, key=np.shape))
