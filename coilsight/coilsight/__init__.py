"""Inline surface inspection for steel strip."""

from typing import TYPE_CHECKING, Any

from coilsight import telemetry
from coilsight.client.grpc_client import Client, FrameFile
from coilsight.errors import CoilsightError
from coilsight.extras import needs
from coilsight.frames.frame import Frame
from coilsight.inspection.result import Defect, Result, Verdict

if TYPE_CHECKING:
    from coilsight.inspection.inspector import Inspector
    from coilsight.recipes.recipe import Recipe

__all__ = ["Client", "CoilsightError", "Defect", "Frame", "FrameFile", "Inspector", "Recipe", "Result", "Verdict"]

# The one piece of work done at import: the libraries that it silences would report as soon as they are imported.
telemetry.switch_off()


def __getattr__(name: str) -> Any:
    """`Inspector` and `Recipe` load on first use, so that a camera PC can do without their libraries."""
    if name not in ("Inspector", "Recipe"):
        raise AttributeError(f"module 'coilsight' has no attribute {name!r}")
    with needs("cpu"):
        from coilsight.inspection.inspector import Inspector
        from coilsight.recipes.recipe import Recipe
    return Inspector if name == "Inspector" else Recipe
