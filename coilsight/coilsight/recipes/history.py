"""A recipe's versions. The current one fills its folder, and each other one a folder under `versions`."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from coilsight.errors import RecipeError

RECORD = "version.json"
VERSIONS = "versions"


class Finds(BaseModel):
    """Shares of defects that alarm at the recipe's own threshold."""

    tiles: int  # that each defect was painted on
    gross: dict[str, float]
    marks: list[dict[str, float]]  # each with its `size_px`, its `contrast` and the share `found`
    examples: dict[str, float] = Field(default_factory=dict)  # by kind


class Record(BaseModel):
    """How a version came about. It is no part of the version's id, so the same fit on another day has the same one."""

    version: str = ""
    parent: str | None = None
    made_at: str | None = None  # ISO 8601. A recipe of format 1 knows neither this nor what follows
    frames: dict[str, list[str]] = Field(default_factory=dict)  # their names, by what they were used for
    finds: Finds | None = None
    learnt: list[str] = Field(default_factory=list)  # digests of all good frames that it or a parent has learnt
    reviews: list[str] = Field(default_factory=list)  # and the names of all reviews that they were given


def read_record(folder: Path, version: str) -> Record:
    try:
        record = Record.model_validate_json((folder / RECORD).read_bytes())
    except FileNotFoundError:
        return Record(version=version)
    except ValidationError as error:
        raise RecipeError(f"{folder / RECORD} is damaged: restore it, or delete it") from error
    return record if record.version == version else Record(version=version)


def other_versions(folder: Path) -> list[Path]:
    return sorted((folder / VERSIONS).glob("[!.]*/"))
