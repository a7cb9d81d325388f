"""Writes masks, maps and overlays, and never over a frame or over each other."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from coilsight.errors import InputError
from coilsight.frames.pixels import Pixels
from coilsight.inspection.masks import to_png
from coilsight.inspection.overlay import overlay
from coilsight.inspection.result import Result


def output_stems(files: Sequence[Path]) -> dict[Path, str]:
    """A file's stem. Files that share one keep their subfolders, and if that is not enough, their suffixes."""
    whole = {path: Path(os.path.abspath(path)) for path in files}  # noqa: PTH100 (a link keeps its own name)
    root = os.path.commonpath([path.parent for path in whole.values()])
    stems = Counter(path.stem.casefold() for path in set(whole.values()))
    places = Counter(str(path.with_suffix("")).casefold() for path in set(whole.values()))

    def stem(path: Path) -> str:
        if stems[path.stem.casefold()] == 1:
            return path.stem
        return str(
            (path.with_suffix("") if places[str(path.with_suffix("")).casefold()] == 1 else path).relative_to(root)
        )

    return {given: stem(path) for given, path in whole.items()}


class Pictures:
    def __init__(
        self,
        files: Sequence[Path],
        *,
        masks: Path | None = None,
        maps: Path | None = None,
        overlays: Path | None = None,
    ) -> None:
        self._masks, self._maps, self._overlays = masks, maps, overlays
        self._stems = output_stems(files)
        if masks and overlays and masks.resolve() == overlays.resolve():
            raise InputError("--masks and --overlays write files of the same names: give each its own folder")
        sources = {path.resolve().parent for path in files}
        for folder in filter(None, (masks, overlays)):
            if any((folder / stem).resolve().parent in sources for stem in self._stems.values()):
                raise InputError(
                    f"{folder} holds frames that are being inspected: choose another folder for the pictures"
                )

    def write(self, path: Path, pixels: Pixels | None, result: Result) -> None:
        """An undecided frame has no mask or map: an empty one, or one from an earlier run, would read as good strip."""
        if self._masks:
            target = self._cleared(self._masks, path, ".png")
            if result.mask is not None:
                target.write_bytes(to_png(result.mask))
        if self._maps:
            target = self._cleared(self._maps, path, ".npy")
            if result.anomaly_map is not None:
                np.save(target, result.anomaly_map)
        if self._overlays:
            target = self._cleared(self._overlays, path, ".png")
            if pixels is not None:
                target.write_bytes(cv2.imencode(".png", overlay(pixels, result))[1].tobytes())

    def _cleared(self, folder: Path, path: Path, suffix: str) -> Path:
        target = folder / (self._stems[path] + suffix)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        return target
