from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from coilsight.errors import InputError
from coilsight.extras import needs
from coilsight.frames.folders import find_images
from coilsight_cli import options
from coilsight_cli.printing import print_recipe


def teach(
    recipe: options.RecipePath,
    out: Annotated[Path, Option(help="The new recipe's folder.")],
    frames: Annotated[list[Path] | None, Argument(help="Good frames that alarmed, or folders of them.")] = None,
    false_alarm_rate: options.FalseAlarmRate = None,
    min_area_px: Annotated[int | None, Option(help="Defects with a smaller outline raise no alarm.")] = None,
    edge_depth_px: Annotated[
        int | None, Option(help="A crack or notch in the strip's edge is a defect from this depth.")
    ] = None,
    mm_per_px_along: options.MmAlong = None,
    mm_per_px_across: options.MmAcross = None,
    bit_depth: options.BitDepth = None,
    threads: options.Threads = None,
) -> None:
    """Make a new recipe that takes these frames as good, or that has other thresholds."""
    changes = options.given(
        false_alarm_rate=false_alarm_rate,
        min_area_px=min_area_px,
        edge_depth_px=edge_depth_px,
        mm_per_px_along=mm_per_px_along,
        mm_per_px_across=mm_per_px_across,
    )
    if not (frames or changes):
        raise InputError("there is nothing to teach: name frames, or a setting to change")
    with needs("cpu"):
        from coilsight.recipes.recipe import Recipe
        from coilsight_training import teaching
    taught = teaching.teach(Recipe.load(recipe), find_images(frames or []), out, changes, bit_depth, threads)
    typer.echo(f"Added {taught.rows_added} rows to the bank.")
    print_recipe(taught.recipe)
