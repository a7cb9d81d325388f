"""Pairs the frames in a folder of examples with their labels."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

from yaml import YAMLError

from coilsight.errors import InputError
from coilsight.frames.folders import find_images, images_in
from coilsight.inspection.kinds import MAX_KIND_LENGTH, UNKNOWN
from coilsight.inspection.masks import Mask
from coilsight_training.examples import labels
from coilsight_training.examples.datasets import GOOD, GOOD_FOLDERS, is_mask, read_mask
from coilsight_training.examples.labels import Label

log = logging.getLogger("coilsight")

NAME_FILES = "classes.txt", "obj.names", "data.yaml", "dataset.yaml"
# Folders that tools make, which name no kind.
LAYOUT_FOLDERS = {"images", "jpegimages", "train", "val", "valid", "validation", "test", "data", "obj_train_data"}


@dataclass(frozen=True)
class Example:
    """A frame with its labels. With none, its defect is its worst spot."""

    path: Path
    folder_kind: str | None
    labels: Sequence[Label] = ()
    source: Path | None = None  # of the labels

    def defects(self, shape: tuple[int, ...]) -> Iterator[tuple[str, Mask | None]]:
        if not self.labels:
            yield self._kind(None), None
        for label in self.labels:
            with _reading(self.source or self.path):
                mask = label.draw(shape)
                if mask.shape != shape or (all(label.size) and label.size != shape):
                    raise ValueError(f"it is for a frame of another size than {self.path.name}, {shape[1]}×{shape[0]}")
                if not mask.any():
                    raise ValueError(f"a label covers nothing of {self.path.name}")
            yield self._kind(label.kind), mask

    def _kind(self, named: str | None) -> str:
        kind = (named or self.folder_kind or "").strip()
        if not kind:
            raise InputError(
                f"{self.path} has no kind: put it in a folder named for that, or add the labels' classes.txt"
            )
        if kind.lower() in (UNKNOWN, GOOD) or len(kind) > MAX_KIND_LENGTH or not kind.isprintable():
            raise InputError(f"{self.source or self.path}: {kind!r} cannot be the name of a kind")
        return kind


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ParseError, YAMLError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be read as labels: {cause}") from error


def _nearest(frame: Sequence[str], candidates: Sequence[Path]) -> Path | None:
    """The one whose folders have most in common with the frame's, such as `labels/val` for `images/val`."""
    return max(
        candidates, key=lambda path: (len(set(path.parts[:-1]) & set(frame[:-1])), -len(path.parts)), default=None
    )


def _from_coco(file: Path, root: Path) -> list[Example]:
    by_name = defaultdict(list)
    # Annotations often lie in a folder of their own, beside the frames'.
    for path in images_in(root) or images_in(root.absolute().parent):
        by_name[path.name].append(path)
    examples = []
    with _reading(file):
        for parts, own in labels.coco_frames(labels.read_json(file)):
            if (frame := _nearest((*file.parts[:-1], *parts), by_name[parts[-1]])) is None:
                raise InputError(f"{file} labels {parts[-1]}, which is not in {root}")
            examples.append(Example(frame, None, own, file))
    return examples


def _labels_in(file: Path, root: Path) -> list[Label]:
    with _reading(file):
        if file.suffix.lower() == ".xml":
            return list(labels.voc(file))
        if file.suffix.lower() == ".json":
            return list(labels.labelme(labels.read_json(file)))
        if file.suffix.lower() != ".txt":
            mask = read_mask(file)
            return [Label(None, lambda _: mask)] if mask.any() else []
    folders = [folder for folder in file.parents if folder.is_relative_to(root)]
    names = None
    if listed := next((folder / name for folder in folders for name in NAME_FILES if (folder / name).exists()), None):
        with _reading(listed):
            names = labels.class_names(listed)
    with _reading(file):
        return list(labels.yolo(file, names))


def find_examples(source: Path) -> list[Example]:
    """From a folder, or from a COCO file."""
    if source.is_file():
        return _from_coco(source, source.parent)
    images = find_images([source])
    files = [path for path in sorted(source.rglob("[!.]*")) if path.suffix.lower() in (".txt", ".xml", ".json")]
    frames = [path for path in images if not is_mask(path, source)]
    stems = {path.stem for path in frames}
    examples = []
    for file in (path for path in files if path.suffix.lower() == ".json" and path.stem not in stems):
        with _reading(file):
            examples += _from_coco(file, source) if "annotations" in labels.read_json(file) else []
    if examples:
        return examples

    by_stem = defaultdict(list)
    for path in (
        *(path for path in images if is_mask(path, source)),
        *images_in(source.absolute().parent / "ground_truth"),
        *files,
    ):
        by_stem[path.stem.removesuffix("_mask")].append(path)
    kinds = {
        path: next(
            (name for name in reversed(path.relative_to(source).parts[:-1]) if name.lower() not in LAYOUT_FOLDERS), None
        )
        for path in frames
    }
    for path, kind in kinds.items():
        if kind and kind.lower() in GOOD_FOLDERS:
            continue
        # Frames of different kinds may share a stem, and a label under another kind's name is not this frame's.
        others = set(kinds.values()) - {kind}
        found = _nearest(path.parts, [one for one in by_stem[path.stem] if one.parent.name not in others])
        own = _labels_in(found, source) if found else []
        if own or kind:
            examples.append(Example(path, kind, own, found))
        else:
            log.warning("%s has no labels, and is passed over: it is not taken for good strip.", path)
    if not examples:
        raise InputError(f"{source} holds no examples: put each frame in a folder named for its kind, or label it")
    # Labels that all have one name, such as "defect", say less than the folders do.
    if (
        len({label.kind for one in examples for label in one.labels}) == 1
        and all(one.folder_kind for one in examples)
        and len({one.folder_kind for one in examples}) > 1
    ):
        return [replace(one, labels=[replace(label, kind=None) for label in one.labels]) for one in examples]
    return examples
