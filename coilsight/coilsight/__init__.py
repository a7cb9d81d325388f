"""Inline surface inspection for steel strip."""

from typing import TYPE_CHECKING, Any

from coilsight.client import Client, FrameFile
from coilsight.errors import CoilsightError
from coilsight.extras import needs
from coilsight.frame import Frame
from coilsight.result import Defect, Result, Verdict

if TYPE_CHECKING:
    from coilsight.inspector import Inspector
    from coilsight.recipe import Recipe

__all__ = ["Client", "CoilsightError", "Defect", "Frame", "FrameFile", "Inspector", "Recipe", "Result", "Verdict"]


def __getattr__(name: str) -> Any:
    """`Inspector` and `Recipe` load on first use, so that a camera PC can do without their libraries."""
    if name not in ("Inspector", "Recipe"):
        raise AttributeError(f"module 'coilsight' has no attribute {name!r}")
    with needs("cpu"):
        from coilsight.inspector import Inspector
        from coilsight.recipe import Recipe
    return Inspector if name == "Inspector" else Recipe
