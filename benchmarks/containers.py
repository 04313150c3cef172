"""A folder of images in each other container that the product reads."""

import io
import json
import random
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

CONTAINERS = ("zip", "tar", "tar.gz", "npy", "npz", "parquet")


def pack(folder: Path, kind: str) -> Path:
    """Beside the folder, whose subfolders are the classes. Archives hold their members in no order."""
    target = folder.with_name(f"{folder.name}.{kind}")
    files = sorted((path for path in folder.rglob("*") if path.is_file()), key=str)
    shuffled = random.Random(0).sample(files, len(files))
    classes, labels = np.unique([file.parent.name for file in files], return_inverse=True)
    if kind == "zip":
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as zipped:
            for file in shuffled:
                zipped.write(file, file.relative_to(folder.parent))
    elif kind.startswith("tar"):
        with tarfile.open(target, f"w:{kind[4:]}") as tarred:  # type: ignore[call-overload]
            for file in shuffled:
                tarred.add(file, file.relative_to(folder.parent))
    elif kind == "parquet":
        images = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
        about = {"info": {"features": {"label": {"names": classes.tolist(), "_type": "ClassLabel"}}}}
        table = pa.table({"img": images, "label": labels}, metadata={"huggingface": json.dumps(about)})
        parquet.write_table(table, target, row_group_size=100)
    else:
        pixels = np.stack([np.asarray(Image.open(io.BytesIO(file.read_bytes()))) for file in files])
        if kind == "npy":
            np.save(target, pixels)
        else:
            np.savez_compressed(target, images=pixels.transpose(0, 3, 1, 2), labels=labels)
    return target
