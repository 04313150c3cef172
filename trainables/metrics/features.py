"""The features in which images are compared. Always fp32: in bf16, Inception's are several percent off."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from trainables.cache import downloading
from trainables.precision import full_precision
from trainables.protocol import SettingError

# The start of the canonical weights' SHA-256, as their file name gives it.
CANONICAL_INCEPTION = "6726825d"


@dataclass(frozen=True)
class Features:
    metric: str  # what a Fréchet distance in these features is called
    name: str  # for protocols
    network: Callable[[Tensor], Tensor] | None  # (N, 3, H, W) uint8 to (N, D); none for pixels
    device: str

    def stream(self, batches: Iterable[NDArray[np.uint8]], batch_size: int = 50) -> Iterator[NDArray[np.float32]]:
        """(N, D) features of (N, H, W, 1 or 3) images, of which the network sees `batch_size` at a time."""
        for batch in batches:
            if self.network is None:
                yield np.divide(batch.reshape(len(batch), -1), 255, dtype=np.float32)
                continue
            for images in torch.from_numpy(batch).split(batch_size):
                with torch.no_grad(), full_precision():
                    features = self.network(images.to(self.device).permute(0, 3, 1, 2).expand(-1, 3, -1, -1))
                yield features.cpu().numpy()


def load_features(name: str, weights: Path | None = None, size: int | None = None, device: str = "cpu") -> Features:
    """`inception`, `timm/<model>` or `pixels`; kept per process. `size` is the side that a timm model sees."""
    if name == "pixels":
        return Features("pixel_distance", "pixels", None, "cpu")
    if weights is None:
        return _load(name, None, None, size, device)
    weights = weights.expanduser()
    if not weights.is_file():
        raise SettingError("feature_weights", f"no such file: {weights}")
    return _load(name, weights, weights.stat().st_ctime_ns, size, device)


@lru_cache(maxsize=2)
def _load(name: str, weights: Path | None, changed: int | None, size: int | None, device: str) -> Features:
    digest = None
    if weights is None:
        guard = downloading("features", f"the weights of {name}", "Give a local file as feature_weights.")
    else:
        guard = downloading("feature_weights", f"weights for {name} from {weights}", "Give that network's state dict.")
    with guard:
        if weights is not None:
            with weights.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
        if name == "inception":
            return _inception(weights, digest, device)
        return _timm(name, weights, digest, size, device)


def _inception(weights: Path | None, digest: str | None, device: str) -> Features:
    from torch_fidelity import FeatureExtractorInceptionV3

    if weights is not None:
        # torch-fidelity would run any code in the file; this refuses such a file first.
        torch.load(weights, map_location="cpu", weights_only=True)
    model = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], weights and str(weights), verbose=False)
    model.to(device)

    def network(images: Tensor) -> Tensor:
        features: Tensor = model(images)[0]
        return features

    if digest in (None, CANONICAL_INCEPTION):
        return Features("fid", "inception", network, device)
    return Features("inception_distance", f"inception with weights {digest}", network, device)


def _timm(name: str, weights: Path | None, digest: str | None, size: int | None, device: str) -> Features:
    import timm

    model_name = name.removeprefix("timm/")
    if not timm.is_model(model_name):
        raise SettingError("features", f"timm has no model {model_name}. One that it has is timm/resnet18.a1_in1k.")
    overlay = {"file": str(weights)} if weights else None
    model = timm.create_model(model_name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay)
    model.eval().requires_grad_(False).to(device)
    trained_with = timm.data.resolve_model_data_config(model)  # type: ignore[attr-defined, no-untyped-call]
    side = size or trained_with["input_size"][-1]
    mean, std = (torch.tensor(trained_with[key], device=device).view(-1, 1, 1) for key in ("mean", "std"))

    def network(images: Tensor) -> Tensor:
        resized = F.interpolate(images / 255, (side, side), mode="bicubic", antialias=True)
        features: Tensor = model(((resized - mean) / std).contiguous(memory_format=torch.channels_last))
        return features

    if size is not None:
        try:
            network(torch.zeros(1, 3, 8, 8, device=device))
        except (AssertionError, RuntimeError) as error:
            raise SettingError("feature_size", f"{name} does not take images of {size} pixels: {error}") from error
    described = f"{name} at {side} px" + (f" with weights {digest}" if digest else "")
    return Features(f"{model_name.partition('.')[0]}_distance", described, network, device)
