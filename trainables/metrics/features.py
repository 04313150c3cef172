"""The features in which images are compared. Always fp32: in bf16, Inception's are several percent off."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.downloads import Remote, download, download_from_hub, getting
from trainables.precision import full_precision
from trainables.protocol import SettingError

_INCEPTION_FILE = "weights-inception-2015-12-05-6726825d.pth"
CANONICAL_INCEPTION = Remote(
    f"https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/{_INCEPTION_FILE}",
    _INCEPTION_FILE,
    "sha256",
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
)


@dataclass(frozen=True)
class Network:
    resize: Callable[[Tensor], Tensor]  # (N, 3, H, W) uint8 to the input of `layers`, which has one size
    layers: Callable[[Tensor], Tensor]  # to (N, D)
    batch_size: int = 50


@dataclass(frozen=True)
class Features:
    metric: str  # what a Fréchet distance in these features is called
    name: str  # for protocols
    network: Network | None  # none for pixels
    device: str
    weights: str = ""  # their digest, where the name does not hold it

    def stream(self, batches: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.float32]]:
        """(N, D) features of (N, H, W, 1 or 3) images. For a network, their size may change from batch to batch."""
        if self.network is None:
            yield from (np.divide(batch.reshape(len(batch), -1), 255, dtype=np.float32) for batch in batches)
            return
        for images in self._resized(batches, self.network):
            with torch.no_grad(), full_precision():
                features = self.network.layers(images)
            yield features.cpu().numpy()

    def _resized(self, batches: Iterable[NDArray[np.uint8]], network: Network) -> Iterator[Tensor]:
        """In batches of the network's size, also where each image comes alone."""
        parts: list[Tensor] = []
        room = network.batch_size
        for batch in batches:
            while len(batch):
                pixels, batch = torch.from_numpy(batch[:room]).to(self.device), batch[room:]
                parts.append(network.resize(pixels.permute(0, 3, 1, 2).expand(-1, 3, -1, -1)))
                room -= len(pixels)
                if not room:
                    yield torch.cat(parts)
                    parts, room = [], network.batch_size
        if parts:
            yield torch.cat(parts)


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
        way_out = "Run the command again to resume, or give a local file as feature_weights."
        guard = getting("features", f"the weights of {name}", way_out)
    else:
        guard = getting("feature_weights", f"weights for {name} from {weights}", "Give that network's state dict.")
    with guard:
        if weights is not None:
            with weights.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        if name == "inception":
            return _inception(weights or _canonical_weights(), digest or CANONICAL_INCEPTION.digest, device)
        return _timm(name, weights, digest, size, device)


def _canonical_weights() -> Path:
    """Reuses torch-fidelity's own copy if its hash is right, which torch itself does not check."""
    theirs = Path(torch.hub.get_dir(), "checkpoints", CANONICAL_INCEPTION.name)
    return theirs if CANONICAL_INCEPTION.is_in(theirs) else download(CANONICAL_INCEPTION)


def _inception(weights: Path, digest: str, device: str) -> Features:
    is_canonical = digest == CANONICAL_INCEPTION.digest
    if not is_canonical:
        # torch-fidelity would run any code in the file; this refuses such a file first.
        torch.load(weights, map_location="cpu", weights_only=True)
    network = _inception_network(weights, device)
    if is_canonical:
        return Features("fid", "inception", network, device, digest)
    return Features("inception_distance", f"inception with weights {digest[:8]}", network, device)


def _inception_network(weights: Path, device: str) -> Network:
    """torch-fidelity's layers and resizing, with each batch norm folded into its convolution."""
    from torch_fidelity import FeatureExtractorInceptionV3
    from torch_fidelity.interpolate_compat_tensorflow import interpolate_bilinear_2d_like_tensorflow1x

    model = FeatureExtractorInceptionV3("inception-v3-compat", ["2048"], str(weights), verbose=False)
    for block in [block for block in model.modules() if hasattr(block, "bn")]:
        block.conv, block.bn = nn.utils.fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()
    *body, _classifier = model.children()
    # On a CPU, small batches with their channels last stay in the cache, and run twice as fast.
    layout, batch_size = (torch.channels_last, 8) if device == "cpu" else (torch.contiguous_format, 50)
    layers = nn.Sequential(*body, nn.Flatten()).to(device, memory_format=layout)  # type: ignore[call-overload]

    def resize(images: Tensor) -> Tensor:
        side = model.INPUT_IMAGE_SIZE
        resized: Tensor = interpolate_bilinear_2d_like_tensorflow1x(images.float(), (side, side), align_corners=False)
        return ((resized - 128) / 128).contiguous(memory_format=layout)

    return Network(resize, layers, batch_size)


def _timm_weights(model_name: str) -> Path | None:
    """None for the few models whose weights are stored elsewhere or in another format. timm fetches those itself."""
    from timm.models import get_pretrained_cfg

    source = get_pretrained_cfg(model_name)
    if not source or source.hf_hub_filename or source.custom_load:
        return None
    repository = source.hf_hub_id or ""
    return download_from_hub(repository, "model.safetensors") if repository.startswith("timm/") else None


def _timm(name: str, weights: Path | None, digest: str | None, size: int | None, device: str) -> Features:
    import timm

    model_name = name.removeprefix("timm/")
    if not timm.is_model(model_name):
        raise SettingError("features", f"timm has no model {model_name}. One that it has is timm/resnet18.a1_in1k.")
    weights = weights or _timm_weights(model_name)
    overlay = {"file": str(weights)} if weights else None
    model = timm.create_model(model_name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay)
    model.eval().requires_grad_(False).to(device)
    trained_with = timm.data.resolve_model_data_config(model)  # type: ignore[attr-defined, no-untyped-call]
    side = size or trained_with["input_size"][-1]
    mean, std = (torch.tensor(trained_with[key], device=device).view(-1, 1, 1) for key in ("mean", "std"))

    def resize(images: Tensor) -> Tensor:
        resized = F.interpolate(images / 255, (side, side), mode="bicubic", antialias=True)
        return ((resized - mean) / std).contiguous(memory_format=torch.channels_last)

    if size is not None:
        try:
            model(resize(torch.zeros(1, 3, 8, 8, device=device)))
        except (AssertionError, RuntimeError) as error:
            raise SettingError("feature_size", f"{name} does not take images of {size} pixels: {error}") from error
    described = f"{name} at {side} px" + (f" with weights {digest[:8]}" if digest else "")
    return Features(f"{model_name.partition('.')[0]}_distance", described, Network(resize, model), device)
