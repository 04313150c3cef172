"""With seeded weights in the real networks, so that nothing is downloaded."""

import fractions
import hashlib
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from torch_fidelity import FeatureExtractorInceptionV3, feature_extractor_inceptionv3

from trainables import SettingError
from trainables.metrics import features
from trainables.metrics.features import load_features

PIXELS = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)


def extract(extractor, pixels=PIXELS, batch_size=50):
    extractor = replace(extractor, network=replace(extractor.network, batch_size=batch_size))
    return np.concatenate(list(extractor.stream([pixels[:1], pixels[1:]])))


@pytest.fixture(autouse=True)
def forget_networks():
    features._load.cache_clear()


def test_inception_features_are_torch_fidelitys_at_any_batch_size(inception_weights):
    peer = FeatureExtractorInceptionV3("inception", ["2048"], str(inception_weights))
    (expected,) = peer(torch.from_numpy(PIXELS.transpose(0, 3, 1, 2).copy()))
    assert (expected[0] - expected[1]).abs().max() > 1e-2
    for batch_size in (1, 2, 3):
        actual = extract(load_features("inception", inception_weights), batch_size=batch_size)
        np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


@pytest.fixture
def canonical(inception_weights, server, tmp_path, monkeypatch):
    """The seeded weights stand for the canonical ones, on a loopback server. Both caches are empty."""
    server.content = inception_weights.read_bytes()
    monkeypatch.setattr("trainables.downloads._CHUNK_BYTES", 2**20)
    remote = replace(features.CANONICAL_INCEPTION, url=server.url, digest=hashlib.sha256(server.content).hexdigest())
    monkeypatch.setattr(features, "CANONICAL_INCEPTION", remote)
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path / "ours"))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    return tmp_path / "hub/checkpoints" / remote.name


def test_only_the_canonical_weights_are_called_fid(inception_weights, request):
    digest = hashlib.sha256(inception_weights.read_bytes()).hexdigest()[:8]
    other = load_features("inception", inception_weights)
    assert (other.metric, other.name) == ("inception_distance", f"inception with weights {digest}")
    assert features.CANONICAL_INCEPTION.url == feature_extractor_inceptionv3.URL_INCEPTION_V3
    assert features.CANONICAL_INCEPTION.name.endswith(f"-{features.CANONICAL_INCEPTION.digest[:8]}.pth")
    request.getfixturevalue("canonical")
    features._load.cache_clear()
    assert load_features("inception", inception_weights).metric == "fid"


@pytest.mark.parametrize(("found", "downloads"), [("whole", 0), ("cut off", 1), ("other weights", 1)])
def test_a_file_in_torchs_cache_is_used_only_if_it_is_the_right_one(found, downloads, canonical, server):
    whole = server.content
    left = {"whole": whole, "cut off": whole[:1000], "other weights": whole[: 10**7] + bytes(99) + whole[10**7 + 99 :]}
    canonical.write_bytes(left[found])
    assert load_features("inception").metric == "fid"
    assert len(server.starts) == downloads
    assert canonical.read_bytes() == left[found]


def test_a_failed_download_is_an_error_and_nothing_stands_in(canonical, server):
    server.content = b"<html>Log in to use this network</html>"
    with pytest.raises(SettingError, match=r"features: .*does not have the sha256 hash.*feature_weights"):
        load_features("inception")


@pytest.mark.parametrize("content", [None, {"weight": torch.zeros(1)}, {"object": fractions.Fraction(1)}])
def test_a_wrong_weights_file_is_named(content, tmp_path):
    if content:
        torch.save(content, tmp_path / "wrong.pth")
    with pytest.raises(SettingError, match=r"feature_weights: .*wrong\.pth"):
        load_features("inception", tmp_path / "wrong.pth")


def test_a_timm_model_sees_normalised_images_and_grey_as_colour(tmp_path):
    model = timm.create_model("resnet10t").eval()
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    extractor = load_features("timm/resnet10t", tmp_path / "weights.pth", size=32)
    imagenet = (PIXELS[..., :1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = model.forward_features(torch.from_numpy(imagenet).float().permute(0, 3, 1, 2)).mean(dim=(2, 3))
    np.testing.assert_allclose(extract(extractor, PIXELS[..., :1], 2), expected.detach(), atol=1e-5)
    assert extractor.metric == "resnet10t_distance"


def test_a_timm_models_download_resumes_and_then_needs_no_network(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNER_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_: server.url)
    server.content = safetensors.torch.save(timm.create_model("test_resnet").state_dict())
    server.script = [5000, "refuse"]
    with pytest.raises(SettingError, match=r"features: .*Run the command again to resume"):
        load_features("timm/test_resnet")
    first = extract(load_features("timm/test_resnet", size=32))
    monkeypatch.setattr("huggingface_hub.hf_hub_url", None)
    features._load.cache_clear()
    np.testing.assert_array_equal(extract(load_features("timm/test_resnet", size=32)), first)
    assert server.starts == [0, 5000, 5000]


def test_an_unknown_timm_model_is_named():
    with pytest.raises(SettingError, match="features: timm has no model resnot18"):
        load_features("timm/resnot18")
