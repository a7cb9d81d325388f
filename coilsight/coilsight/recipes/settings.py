"""The settings that inspection reads from a recipe. `teach` can change them without a new fit."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from coilsight.errors import InputError


def describe(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors on one line."""
    plainer = {"extra_forbidden": "unknown name"}
    lines = (f"{'.'.join(map(str, one['loc']))}: {plainer.get(one['type'], one['msg'])}" for one in problems)
    return "; ".join(line.replace("Value error, ", "").removeprefix(": ") for line in lines)


def _ascending(pair: tuple[int, int]) -> tuple[int, int]:
    if pair[0] >= pair[1]:
        raise ValueError("a range is [first column, one past the last]")
    return pair


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = _overlay(merged[name], value) if nested else value
    return merged


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class InspectionSettings(Strict):
    false_alarm_rate: float = Field(0.01, gt=0, le=0.5)
    min_area_px: int = Field(0, ge=0)
    edge_depth_px: int = Field(6, ge=3, le=1000)  # a crack or notch in the edge is a defect from this depth
    mm_per_px_along: float | None = Field(None, gt=0, le=100)
    mm_per_px_across: float | None = Field(None, gt=0, le=100)
    ignore_columns: tuple[Annotated[tuple[NonNegativeInt, NonNegativeInt], AfterValidator(_ascending)], ...] = ()

    @classmethod
    def of(cls, *layers: Mapping[str, Any]) -> Self:
        """Later layers win."""
        try:
            return cls.model_validate(reduce(_overlay, layers))
        except ValidationError as error:
            raise InputError(f"bad settings: {describe(error.errors())}") from error
