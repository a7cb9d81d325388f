"""Finds the images among the files and folders that a user names."""

from collections.abc import Iterable
from pathlib import Path

from coilsight.errors import InputError

SUFFIXES = {".png", ".bmp", ".tif", ".tiff", ".jpg", ".jpeg", ".pgm", ".ppm", ".pnm"}


def images_in(folder: Path) -> list[Path]:
    """Sorted, subfolders included. Hidden files are left out: macOS leaves a `._name.png` beside each copy."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def find_images(paths: Iterable[Path]) -> list[Path]:
    found = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        images = images_in(path) if path.is_dir() else [path]
        if not images:
            raise InputError(f"{path} holds no PNG, BMP, TIFF, JPEG or PGM files")
        found += images
    return found
