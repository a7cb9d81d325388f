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
    examples: options.Examples = None,
    harmless: Annotated[list[str] | None, Option(metavar="KIND", help="A kind to record without alarming.")] = None,
    harmful: Annotated[list[str] | None, Option(metavar="KIND", help="A harmless kind that is to alarm again.")] = None,
    calibrate: Annotated[Path | None, Option(help="A folder of many new good frames, to set the threshold by.")] = None,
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
    """Make a new version of a recipe: from good frames that alarmed, examples of defects, or other settings."""
    changes = options.given(
        false_alarm_rate=false_alarm_rate,
        min_area_px=min_area_px,
        edge_depth_px=edge_depth_px,
        mm_per_px_along=mm_per_px_along,
        mm_per_px_across=mm_per_px_across,
    )
    if not (frames or changes or examples or harmless or harmful or calibrate):
        raise InputError("there is nothing to teach: name frames, examples, or a setting to change")
    with needs("cpu"):
        from coilsight.recipes.recipe import Recipe
        from coilsight_training import teaching
        from coilsight_training.examples.finding import find_examples
    lessons = teaching.Lessons(
        good=find_images(frames or []),
        examples=find_examples(examples) if examples else (),
        harmless=harmless or (),
        harmful=harmful or (),
        calibration=find_images([calibrate] if calibrate else []),
        bit_depth=bit_depth,
    )
    taught = teaching.teach(Recipe.load(recipe), lessons, out, changes, threads)
    if frames:
        typer.echo(f"Added {taught.rows_added} rows to the bank.")
    print_recipe(taught.recipe)
