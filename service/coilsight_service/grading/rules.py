"""The line file's grades."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from coilsight.recipes.settings import Strict
from coilsight_service.core.query import Name

Size = Annotated[float, Field(ge=0, le=1e9, strict=True)]
Names = Annotated[tuple[Name, ...], Field(min_length=1)]


class Named(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name


def check_named_once(what: str, things: Sequence[Named]) -> None:
    names = [one.name for one in things]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"two {what} have the name {twice!r}")


def _in_words(value: tuple[str, ...] | float) -> str:
    return ", ".join(value) if isinstance(value, tuple) else str(value).lower().removesuffix(".0")


class Limit(Strict):
    """At most `max_count` of the defects that meet all its other conditions."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    max_count: int = Field(ge=0, strict=True)
    within_m: Annotated[Size, Field(gt=0)] | None = None  # in any stretch of this length; or else in the whole coil
    kinds: Names | None = None
    sides: Names | None = None
    min_area_mm2: Size | None = None
    min_length_mm: Size | None = None
    min_width_mm: Size | None = None
    within_edge_mm: Size | None = None  # only those that come this near to an edge
    beyond_edge_mm: Size | None = None  # only those that reach further in than this
    repeating: bool | None = Field(None, strict=True)  # only roll marks, or only the others

    @model_validator(mode="after")
    def _leaves_some_strip(self) -> Self:
        near, far = self.within_edge_mm, self.beyond_edge_mm
        if near is not None and far is not None and near <= far:
            raise ValueError("within_edge_mm must be more than beyond_edge_mm, or the limit covers no strip")
        return self

    def __str__(self) -> str:
        """As the line file has it."""
        given = self.model_dump(exclude_none=True)
        return "; ".join(f"{name} {_in_words(value)}" for name, value in given.items())


class Grade(Named):
    min_coverage: float = Field(0.99, gt=0, le=1, strict=True)
    max_gap_m: Size | None = None
    limits: tuple[Limit, ...] = ()


class Rules(Strict):
    scrap_head_m: Size = 0
    scrap_tail_m: Size = 0
    grades: tuple[Grade, ...] = ()  # the best first

    @field_validator("grades")
    @classmethod
    def _grades_named_once(cls, grades: tuple[Grade, ...]) -> tuple[Grade, ...]:
        check_named_once("grades", grades)
        return grades

    @property
    def grade_names(self) -> list[str]:
        return [grade.name for grade in self.grades]

    @property
    def limits(self) -> list[Limit]:
        return [limit for grade in self.grades for limit in grade.limits]
