import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from coilsight.errors import InputError
from coilsight.extras import needs
from coilsight.frames.folders import find_images
from coilsight_cli import options
from coilsight_cli.printing import print_recipe

if TYPE_CHECKING:
    from coilsight.frames.marked import Marked
    from coilsight.recipes.recipe import Recipe


def _read_reviews(url: str, recipe: "Recipe") -> list["Marked"]:
    from coilsight_service.storage.database import Database
    from coilsight_service.storage.reviews import read_marked

    database = Database(url)
    if database.engine.name == "sqlite" and not Path(database.engine.url.database or "").exists():
        raise InputError(f"there is no coil database at {database.location}")
    with database.reading() as connection:
        found, lacking = read_marked(connection, recipe.name, [one.version for one in recipe.versions()])
    database.close()
    height, width = recipe.manifest.tile
    fitting = [one for one in found if len(one.tile) <= height and one.tile.shape[1] <= width]
    if lacking := lacking + len(found) - len(fitting):
        typer.echo(f"{lacking} reviewed defects are passed over, since no tile of this recipe's was kept of them.")
    if not fitting:
        raise InputError(f"{database.location} has no reviews of {recipe.name} to teach from")
    return fitting


def teach(
    recipe: options.RecipePath,
    out: Annotated[Path, Option(help="The new recipe's folder.")],
    frames: Annotated[list[Path] | None, Argument(help="Good frames that alarmed, or folders of them.")] = None,
    examples: options.Examples = None,
    harmless: Annotated[list[str] | None, Option(metavar="KIND", help="A kind to record without alarming.")] = None,
    harmful: Annotated[list[str] | None, Option(metavar="KIND", help="A harmless kind that is to alarm again.")] = None,
    calibrate: Annotated[Path | None, Option(help="A folder of many new good frames, to set the threshold by.")] = None,
    reviews: Annotated[
        str | None, Option(metavar="DATABASE_URL", envvar="COILSIGHT_REVIEWS", help="Learn from its reviews.")
    ] = None,
    compare: Annotated[
        Path | None, Option(help="Hold a quarter of the new reviews back, and write how both versions do as JSON.")
    ] = None,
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
    """Make a new version of a recipe: from good frames that alarmed, examples, reviews, or other settings."""
    changes = options.given(
        false_alarm_rate=false_alarm_rate,
        min_area_px=min_area_px,
        edge_depth_px=edge_depth_px,
        mm_per_px_along=mm_per_px_along,
        mm_per_px_across=mm_per_px_across,
    )
    if not (frames or changes or examples or harmless or harmful or calibrate or reviews):
        raise InputError("there is nothing to teach: name frames, examples, reviews, or a setting to change")
    if compare and not reviews:
        raise InputError("--compare needs --reviews")
    with needs("cpu"):
        from coilsight.recipes.recipe import Recipe
        from coilsight_training import teaching
        from coilsight_training.examples import comparing
        from coilsight_training.examples.finding import find_examples
    old = Recipe.load(recipe)
    reviewed = _read_reviews(reviews, old) if reviews else []
    held = comparing.hold_back(reviewed, old) if compare else []
    lessons = teaching.Lessons(
        good=find_images(frames or []),
        examples=find_examples(examples) if examples else (),
        harmless=harmless or (),
        harmful=harmful or (),
        calibration=find_images([calibrate] if calibrate else []),
        reviewed=[one for one in reviewed if one not in held],
        bit_depth=bit_depth,
    )
    taught = teaching.teach(old, lessons, out, changes, threads)
    if compare:
        # The old version may have been moved into the new one's folder.
        old = next(one for one in taught.recipe.versions() if one.version == old.version)
        compare.write_text(json.dumps(comparing.compare(old, taught.recipe, reviewed, held, threads)))
    if frames or reviews:
        typer.echo(f"Added {taught.rows_added} rows to the bank.")
    print_recipe(taught.recipe)
