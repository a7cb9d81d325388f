"""Labelled data sets: MVTec's layout, plain folders of good and bad frames, and KolektorSDD2's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coilsight.errors import InputError
from coilsight.frames.folders import find_images, images_in
from coilsight.frames.frame import Frame
from coilsight.inspection.masks import Mask

GOOD = "good"
KOLEKTOR_MASK = "_GT"


@dataclass(frozen=True)
class Labelled:
    path: Path
    kind: str
    mask_path: Path | None = None

    def truth(self, shape: tuple[int, ...]) -> Mask:
        if self.mask_path is None:
            return np.zeros(shape, bool)
        mask = read_mask(self.mask_path)
        if mask.shape != shape:
            raise InputError(f"{self.mask_path} is {mask.shape[1]}×{mask.shape[0]}, unlike its frame {self.path.name}")
        return mask


def read_mask(path: Path) -> Mask:
    """Marked with 1 or with 255, with hard or soft borders."""
    pixels = Frame.read(path, bit_depth=16).pixels
    return np.asarray(pixels > pixels.max() / 2)


def _kolektor(paths: list[Path]) -> list[Labelled]:
    """`10000.png` lies beside `10000_GT.png`, and only the mask tells whether it is good."""
    masks = {path.with_name(path.name.replace(KOLEKTOR_MASK, "")): path for path in paths if KOLEKTOR_MASK in path.stem}
    frames = [path for path in paths if KOLEKTOR_MASK not in path.stem]
    if lacking := next((path for path in frames if path not in masks), None):
        raise InputError(f"{lacking} has no {KOLEKTOR_MASK} mask beside it")
    return [Labelled(path, "defect" if read_mask(masks[path]).any() else GOOD, masks[path]) for path in frames]


def _is_kolektor(paths: list[Path]) -> bool:
    present = set(paths)
    return any(path.with_stem(path.stem + KOLEKTOR_MASK) in present for path in paths)


def good_frames_in(folder: Path) -> list[Path]:
    """What `fit` learns from. Defective frames that are labelled as such must not get in."""
    if mixed := [name for name in ("test", "ground_truth", "bad") if (folder / name).is_dir()]:
        raise InputError(f"{folder} holds {mixed[0]}/: name the folder of good frames alone, such as train/good")
    paths = find_images([folder])
    return [one.path for one in _kolektor(paths) if one.kind == GOOD] if _is_kolektor(paths) else paths


def labelled_frames_in(dataset: Path) -> list[Labelled]:
    """Those of `test/` if there is one. Each subfolder is a kind of defect, except `good`."""
    root = dataset / "test" if (dataset / "test").is_dir() else dataset
    paths, truths = find_images([root]), dataset / "ground_truth"
    if _is_kolektor(paths):
        frames = _kolektor(paths)
    else:
        masks = {(path.parent.name, path.stem.removesuffix("_mask")): path for path in images_in(truths)}
        frames = []
        for path in (path for path in paths if not path.is_relative_to(truths)):
            kind = path.relative_to(root).parts[0]
            if path.parent == root:
                raise InputError(f"{path} has no label: put it in {GOOD}/, or in a folder named for its defect")
            if kind.lower() == GOOD:
                frames.append(Labelled(path, GOOD))
            elif masks and (kind, path.stem) not in masks:
                raise InputError(f"{path} has no mask: expected {truths / kind / path.stem}_mask.png")
            else:
                frames.append(Labelled(path, kind, masks.get((kind, path.stem))))
    if len({one.kind == GOOD for one in frames}) < 2:
        raise InputError(f"{root} must hold both good frames (in {GOOD}/) and defective ones")
    return frames
