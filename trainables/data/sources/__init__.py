"""Opens images in a folder, an archive, arrays or parquet files. Each kind is a `Source`."""

import stat
from pathlib import Path

from trainables.data.files import FORMAT_NAMES
from trainables.data.sources.archives import open_tar, open_zip
from trainables.data.sources.arrays import open_arrays
from trainables.data.sources.base import Source, is_image, kind_of_file, reading, train_and_held_out
from trainables.data.sources.folder import Folder, list_files, subfolders
from trainables.protocol import SettingError

__all__ = ["Source", "open_parts", "open_source", "open_training"]

_TAR_SUFFIXES = (".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz", ".zst", ".tzst")


def open_source(path: Path) -> Source:
    """All images at the path, whatever their split."""
    source = _open_folder(path) if _is_folder(path) else _open_file(path)
    if not len(source):
        others = ", ".join(f"{count:,} {kind}" for kind, count in source.skipped.most_common(5))
        only = f", only these: {others}. For an archive or an array, give its own path." if others else ""
        raise SettingError("data", f"{path} holds no {FORMAT_NAMES} image{only}")
    return source


def open_parts(path: Path) -> tuple[Source, ...]:
    """The training and the held-out images if the data is divided that way, and otherwise the whole."""
    if folders := _split_folders(path):
        return tuple(map(open_source, folders))
    whole = open_source(path)
    return whole.divided() or (whole,)


def open_training(path: Path) -> Source:
    """The training images alone. It succeeds even if the held-out folder is empty or unreadable."""
    folders = _split_folders(path)
    return open_source(folders[0]) if folders else open_parts(path)[0]


def _is_folder(path: Path) -> bool:
    with reading(path):
        try:
            return stat.S_ISDIR(path.stat().st_mode)
        except FileNotFoundError, NotADirectoryError:
            raise SettingError("data", f"no such folder or file: {path}") from None


def _split_folders(path: Path) -> tuple[Path, Path] | None:
    names = train_and_held_out(subfolders(path)) if _is_folder(path) else None
    return (path / names[0], path / names[1]) if names else None


def _open_folder(path: Path) -> Source:
    names, skipped = list_files(path)
    images = [name for name in names if is_image(name)]
    used = images or [name for name in names if name.lower().endswith(".parquet")]
    source: Source
    if images or not used:
        source = Folder(path, images)
    else:
        from trainables.data.sources.parquet import open_parquet

        source = open_parquet(path, used)
    source.skipped = skipped
    skipped.update(map(kind_of_file, sorted(set(names).difference(used))))
    return source


def _open_file(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return open_zip(path)
    if suffix in _TAR_SUFFIXES:
        return open_tar(path)
    if suffix in (".npy", ".npz"):
        return open_arrays(path)
    if suffix == ".parquet":
        from trainables.data.sources.parquet import open_parquet

        return open_parquet(path)
    raise SettingError("data", f"{path} is not a folder, nor a zip, tar, .npy, .npz or parquet file")
