"""Pixels as a PNG file."""

import io
from typing import Any


def png(pixels: Any) -> bytes:
    """Encode an (H, W, 1 or 3) array."""
    from PIL import Image

    encoded = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(encoded, "PNG", compress_level=3)
    return encoded.getvalue()
