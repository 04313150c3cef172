"""`tuner.fid` beside torch-fidelity and pytorch-fid, as whole commands on the CPU, with the same seeded weights."""

import argparse
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch
from torch_fidelity import FeatureExtractorInceptionV3, feature_extractor_inceptionv3

from benchmarks.loading import write_images
from benchmarks.measured import Measured, measure

# pytorch-fid has no option for its weights, and passes `sqrtm` an argument that SciPy 1.18 no longer takes.
_PYTORCH_FID = """
import os, scipy.linalg, torch
from pytorch_fid import fid_score, inception
inception.load_state_dict_from_url = lambda *_, **__: torch.load(os.environ["WEIGHTS"])
sqrtm = scipy.linalg.sqrtm
scipy.linalg.sqrtm = lambda matrix, **options: (sqrtm(matrix), 0) if options else sqrtm(matrix)
fid_score.main()"""


def write_seeded_inception(path: Path) -> Path:
    with (
        patch.object(feature_extractor_inceptionv3, "load_state_dict_from_url"),
        patch.object(FeatureExtractorInceptionV3, "load_state_dict"),
    ):
        state = FeatureExtractorInceptionV3("inception", ["2048"]).state_dict()
    rng = torch.Generator().manual_seed(0)
    for name, values in state.items():
        if values.ndim == 4:
            torch.nn.init.kaiming_normal_(values, generator=rng)
        elif ".bn." in name and values.ndim:  # or a batch norm would change nothing
            values += 0.02 * torch.randn(values.shape, generator=rng)
    torch.save(state, path)
    return path


def _flat_folder(folder: Path, count: int, given: str | None, start: int) -> str:
    """pytorch-fid looks into no subfolder."""
    for file in list(write_images(folder, count, given, start).glob("*/*")):
        shutil.move(file, folder)
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="JPEGs of one size (default: made-up ones of 32×32)")
    parser.add_argument("--images", type=int, default=1000, help="on each side")
    arguments = parser.parse_args()
    count = arguments.images
    with tempfile.TemporaryDirectory() as scratch:
        weights = str(write_seeded_inception(Path(scratch, "inception.pth")))
        real, fake = (_flat_folder(Path(scratch, str(at)), count, arguments.folder, at) for at in (0, count))

        def run(*command: str) -> Measured:
            return measure(list(command), TUNER_CACHE=f"{scratch}/cache", WEIGHTS=weights, CUDA_VISIBLE_DEVICES="")

        ours = ["-m", "tuner.fid", real, fake, "--feature-weights", weights]
        fidelity = ["-m", "torch_fidelity.fidelity", "--fid", "--json", "--input1", real, "--input2", fake]
        fidelity += ["--feature-extractor-weights-path", weights, "--input1-cache-name=real", "--cache-root", scratch]
        pytorch_fid, statistics = ["-c", _PYTORCH_FID], f"{scratch}/real.npz"
        results = {
            "tuner.fid": (run(*ours), run(*ours)),
            "torch-fidelity": (run(*fidelity), run(*fidelity)),
        }
        run("-m", "tuner.fid", "--save-stats", real, statistics, "--feature-weights", weights)
        results["pytorch-fid"] = run(*pytorch_fid, real, fake), run(*pytorch_fid, statistics, fake)
    print(f"{count:,} images a side. The ratios are each tool's time over ours.")
    print(f"{'':15} {'first s':>8} {'ratio':>6} {'cached s':>9} {'ratio':>6} {'peak MB':>8} {'distance':>10}")
    our_first, our_cached = results["tuner.fid"]
    for name, (first, cached) in results.items():
        times = f"{first.seconds:8.1f} {first.seconds / our_first.seconds:6.2f}"
        times += f" {cached.seconds:9.1f} {cached.seconds / our_cached.seconds:6.2f}"
        distance = float(first.output.replace("}", "").split()[-1])
        print(f"{name:15} {times} {first.megabytes:8.0f} {distance:10.6f}")


if __name__ == "__main__":
    main()
