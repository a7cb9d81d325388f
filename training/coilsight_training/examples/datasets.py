"""Labelled data sets, in the layouts of MVTec AD and AD 2, VisA and KolektorSDD2, or as folders of good and bad."""

import io
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from coilsight.errors import InputError
from coilsight.frames.folders import find_images, images_in
from coilsight.frames.frame import read_file
from coilsight.inspection.masks import Mask

log = logging.getLogger("coilsight")

GOOD = "good"
KOLEKTOR_MASK = "_GT"
# Names of folders, in lower case.
GOOD_FOLDERS = {GOOD, "normal"}
BAD_FOLDERS = {"bad", "anomaly"}
MASK_FOLDERS = {"ground_truth", "mask", "masks"}
TEST_FOLDERS = {"test", "test_public", "test_private", "test_private_mixed"}
SET_FOLDERS = {"train", "data"}  # what the folder of one product holds
LABELLED_ROOTS = "test", "test_public", "Data/Images"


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
    """Every label that is not 0, be it a gray level, a colour or a palette's index."""
    try:
        image = Image.open(io.BytesIO(read_file(path)))
        labels = np.atleast_3d(np.asarray(image))[..., [band != "A" for band in image.getbands()]].max(2)
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path} cannot be read as a mask: {error}") from error
    # JPEG rings around an outline, and those values are no labels.
    return np.asarray(labels > (labels.max() / 2 if image.format == "JPEG" else 0))


def _folders_of(path: Path, root: Path) -> list[str]:
    return [name.lower() for name in path.relative_to(root).parts[:-1]]


def is_mask(path: Path, root: Path) -> bool:
    return path.stem.endswith("_mask") or not MASK_FOLDERS.isdisjoint(_folders_of(path, root))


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
    """What `fit` learns from. Test frames, masks, and frames that are labelled as defective must not get in."""
    paths = find_images([folder])
    within = {path: _folders_of(path, folder) for path in paths}
    products = {tuple(names[:at]) for names in within.values() for at, name in enumerate(names) if name in SET_FOLDERS}
    labelled = any((BAD_FOLDERS | MASK_FOLDERS | TEST_FOLDERS).intersection(names) for names in within.values())
    if labelled and len(products) > 1:
        raise InputError(f"{folder} holds the sets of {len(products)} products: name the folder of one")
    paths = [path for path in paths if not (BAD_FOLDERS | TEST_FOLDERS).intersection(within[path])]
    if _is_kolektor(paths):
        return [one.path for one in _kolektor(paths) if one.kind == GOOD]
    masks = {path for path in paths if is_mask(path, folder)}
    beside = {path.with_name(path.stem.removesuffix("_mask")) for path in masks if read_mask(path).any()}
    paths = [path for path in paths if path not in masks and path.with_suffix("") not in beside]
    # Beside a folder of good frames, the others are kinds of defect.
    good = [path for path in paths if GOOD_FOLDERS.intersection(within[path])]
    if labelled and not good:
        raise InputError(f"{folder} is a labelled set with no good/ to learn from: name the folder of good frames")
    if good and len(good) < len(paths):
        log.warning("Left out the %d frames that are in no folder named good or normal.", len(paths) - len(good))
    return good or paths


def labelled_frames_in(dataset: Path) -> list[Labelled]:
    """Those of `test/` if there is one. Each subfolder is a kind of defect, except `good`."""
    root = next((dataset / name for name in LABELLED_ROOTS if (dataset / name).is_dir()), dataset)
    paths = find_images([root])
    if _is_kolektor(paths):
        frames = _kolektor(paths)
    else:
        masks = {_mask_key(path): path for path in images_in(dataset) if is_mask(path, dataset)}
        frames = [_labelled(path, root, masks) for path in paths if not is_mask(path, dataset)]
    if len({one.kind == GOOD for one in frames}) < 2:
        raise InputError(f"{root} must hold both good frames (in {GOOD}/) and defective ones")
    return frames


def _mask_key(mask: Path) -> tuple[str | None, str]:
    """Its frame's folder and stem. A mask that lies in the masks' folder itself names no folder."""
    return None if mask.parent.name.lower() in MASK_FOLDERS else mask.parent.name, mask.stem.removesuffix("_mask")


def _labelled(path: Path, root: Path, masks: dict[tuple[str | None, str], Path]) -> Labelled:
    kind = path.relative_to(root).parts[0]
    if path.parent == root:
        raise InputError(f"{path} has no label: put it in {GOOD}/, or in a folder named for its defect")
    if kind.lower() in GOOD_FOLDERS:
        return Labelled(path, GOOD)
    mask = masks.get((kind, path.stem)) or masks.get((None, path.stem))
    if masks and not mask:
        raise InputError(f"{path} has no mask: expected ground_truth/{kind}/{path.stem}_mask.png")
    return Labelled(path, kind, mask)
