"""The folder that `fit` writes: networks, bank and thresholds for one product and camera view."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from coilsight.errors import RecipeError
from coilsight.recipes import bank
from coilsight.recipes.formats import upgraded
from coilsight.recipes.history import Record, other_versions, read_record
from coilsight.recipes.manifest import FORMAT, Manifest, Precision, content_id
from coilsight.recipes.settings import describe
from coilsight.recipes.stages import FEATURES, Stage

MANIFEST = "recipe.json"
WEIGHTS = "weights.safetensors"
BANK = "bank.faiss"
CALIBRATION = "calibration.safetensors"
REFERENCE = "reference.safetensors"
EXAMPLES = "examples.safetensors"
KINDS = "kinds.safetensors"
GOOD_TILES = "tiles.safetensors"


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
    def load(cls, folder: str | os.PathLike[str], *, whole: bool = True) -> Self:
        """Without `whole`, only the manifest is checked."""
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
        for name in recipe.manifest.checksums if whole else ():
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

    @cached_property
    def record(self) -> Record:
        return read_record(self.folder, self.version)

    def versions(self) -> list["Recipe"]:
        """This one and the others in its folder, the oldest first. One whose manifest is damaged is passed over."""
        found: list[Recipe] = [self]
        for folder in other_versions(self.folder):
            with suppress(RecipeError):
                found.append(self.load(folder, whole=False))
        return sorted(found, key=lambda one: one.record.made_at or "")
