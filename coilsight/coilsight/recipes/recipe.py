"""The folder that `fit` writes: networks, bank and thresholds for one product and camera view."""

import ctypes
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from coilsight.errors import InputError, RecipeError
from coilsight.recipes import bank
from coilsight.recipes.formats import upgraded
from coilsight.recipes.manifest import FORMAT, Manifest, Precision, content_id
from coilsight.recipes.settings import describe
from coilsight.recipes.stages import FEATURES, Stage

MANIFEST = "recipe.json"
WEIGHTS = "weights.safetensors"
BANK = "bank.faiss"
CALIBRATION = "calibration.safetensors"
REFERENCE = "reference.safetensors"
AT_FDCWD, RENAME_EXCHANGE = -100, 2  # Linux's, for renameat2


def file_name(name: str, precision: Precision) -> str:
    """Of a file that each precision has its own of: the bank, the calibration, the reference or the features' graph."""
    return name if precision == "float" else name.replace(".", f"_{precision}.")


@dataclass(frozen=True)
class Recipe:
    """Holds no pickle and names nothing to fetch: loading one runs none of its content as code."""

    folder: Path
    manifest: Manifest

    @staticmethod
    def name_of(folder: Path) -> str:
        return Path(os.path.abspath(folder)).name  # noqa: PTH100 (resolve() would follow a link and lose its name)

    @property
    def name(self) -> str:
        return self.name_of(self.folder)

    @property
    def version(self) -> str:
        return self.manifest.version

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        path = Path(folder) / MANIFEST
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT:
                raise RecipeError(f"{path} has format {fields['format']}, and this release reads {FORMAT}: upgrade it")
            recipe = cls(Path(folder), Manifest.model_validate(upgraded(fields)))
        except OSError as error:
            raise RecipeError(f"{folder} is not a recipe ({MANIFEST}: {error.strerror})") from error
        except ValidationError as error:
            raise RecipeError(f"{path} is damaged: {describe(error.errors())}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise RecipeError(f"{path} is damaged or cut short: {error}") from error
        if content_id(fields) != recipe.version:
            raise RecipeError(f"{path} was changed after it was written: restore it, and use `coilsight teach`")
        for name in recipe.manifest.checksums:
            recipe.read(name)
        return recipe

    def read(self, name: str) -> bytes:
        """Checked at each read, since the folder may have been replaced since it was loaded."""
        path = self.folder / name
        try:
            data = path.read_bytes()
        except OSError as error:
            raise RecipeError(f"{path}: {error.strerror}; copy the whole recipe again") from error
        if hashlib.sha256(data).hexdigest() != self.manifest.checksums.get(name):
            raise RecipeError(f"{path} is corrupt or cut short (its checksum differs): copy the whole recipe again")
        return data

    def graph(self, stage: Stage, precision: Precision = "float") -> bytes:
        return self.read(file_name(stage.file, precision) if stage is FEATURES else stage.file)

    def arrays(self, name: str, precision: Precision = "float") -> dict[str, NDArray[Any]]:
        return safetensors.numpy.load(self.read(file_name(name, precision)))

    def good_scores(self, precision: Precision = "float") -> NDArray[Any]:
        """What the good frames scored in `fit`, as multiples of the threshold."""
        return np.asarray(self.arrays(CALIBRATION, precision)["scores"] / self.manifest.thresholds[precision].frame)

    def bank(self, precision: Precision = "float") -> bank.Rows:
        return bank.from_bytes(self.read(file_name(BANK, precision)))

    @staticmethod
    def check_target(folder: Path) -> None:
        if folder.exists() and not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not a recipe: choose a new folder")
        if Path.cwd().is_relative_to(folder.resolve()):
            raise InputError(f"{folder} would be replaced, and is the current folder: name a folder inside it")
        existing = next(parent for parent in folder.resolve().parents if parent.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"{folder} cannot be written: {existing} is not a writable folder")

    @classmethod
    def write(
        cls, folder: Path, manifest: Manifest, files: Mapping[str, bytes], check: Callable[[Self], object]
    ) -> Self:
        """Writes beside `folder`, lets `check` try the result, and only then renames it into place."""
        cls.check_target(folder)
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        manifest = Manifest.model_validate(manifest.model_dump() | {"checksums": checksums})
        manifest = manifest.model_copy(update={"version": content_id(manifest.model_dump(mode="json"))})
        target = folder.resolve()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
            try:
                new = staging / "new" / target.name
                _write_files(new, {**files, MANIFEST: manifest.model_dump_json(indent=2).encode()})
                check(cls(new, manifest))
                _replace(target, new, staging / "old")
            finally:
                shutil.rmtree(staging)
        except OSError as error:
            raise RecipeError(f"{folder} was not written: {error.strerror}") from error
        return cls(folder, manifest)


def _write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True)
    for name, data in files.items():
        with (folder / name).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


def _exchanged(a: Path, b: Path) -> bool:
    """Swaps two folders in one step, so that a kill leaves one of them in place. Not every file system can."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(AT_FDCWD, os.fsencode(a), AT_FDCWD, os.fsencode(b), RENAME_EXCHANGE) == 0


def _replace(target: Path, new: Path, old: Path) -> None:
    """Keeps what else the user has put in the old recipe's folder."""
    if target.exists():
        written = {path.name for path in new.iterdir()}
        shutil.copytree(
            target, new, symlinks=True, dirs_exist_ok=True, ignore=lambda at, _: written if Path(at) == target else ()
        )
        if _exchanged(new, target):
            return
        target.rename(old)
    try:
        new.rename(target)
    except BaseException:
        if old.exists():
            old.rename(target)
        raise
