# SPDX-License-Identifier: MIT
"""Labelled samples, from a mapping or from a folder for each class."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import PIL.Image

from ._image import Picture, read_pixels

Classes = str | os.PathLike[str] | Mapping[str, Iterable[Picture]]

VALIDATION_FOLDERS = ("val", "valid", "validation")


def visible(paths: Iterable[Path], root: Path) -> list[Path]:
    def is_hidden(path: Path) -> bool:
        return any(part[0] == "." or part == "__MACOSX" for part in path.relative_to(root).parts)

    return sorted((path for path in paths if not is_hidden(path)), key=os.fsencode)


def class_folders(root: Path) -> list[Path]:
    return [path for path in visible(root.iterdir(), root) if path.is_dir()]


def is_readable(path: Path) -> bool:
    try:
        read_pixels(path, on_white=False)
    except (OSError, TypeError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        warnings.warn(f"{path} is left out: {error}", RuntimeWarning, stacklevel=2)
        return False
    return True


def read_classes(classes: Classes) -> dict[str, list[Picture]]:
    if isinstance(classes, Mapping):
        if any(isinstance(samples, str | bytes) for samples in classes.values()):
            raise TypeError("each class must have a list of pictures")
        return {str(label): list(samples) for label, samples in classes.items()}
    if not (folders := class_folders(Path(classes))):
        raise ValueError(f"{classes} has no folders; a classifier needs one for each class")
    return {
        folder.name: [
            path
            for path in visible(folder.rglob("*"), folder)
            if path.is_file() and is_readable(path)
        ]
        for folder in folders
    }


def find_splits(data: Classes, validation: Classes | None) -> tuple[Classes, Classes]:
    """A folder `train` that holds the classes is no class itself."""
    root = None if isinstance(data, Mapping) else Path(data)
    if not root or not (root / "train").is_dir() or not class_folders(root / "train"):
        return data, validation or {}
    beside = (root / name for name in VALIDATION_FOLDERS if (root / name).is_dir())
    return root / "train", validation or next(beside, None) or {}
