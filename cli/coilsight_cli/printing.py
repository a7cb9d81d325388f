"""Results on the terminal."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from coilsight.frames.frame import printable_path
from coilsight.inspection.result import Result
from coilsight.recipes.thresholds import explain

if TYPE_CHECKING:
    from coilsight.recipes.recipe import Recipe


def print_result(path: Path, result: Result, as_json: bool) -> None:
    name = printable_path(path)
    if as_json:
        typer.echo(json.dumps({"path": name, **result.to_dict()}))
    elif result.score is None:
        typer.echo(f"{result.verdict:<9}         {name}: {result.reason}")
    else:
        count = f": {result.defect_count} found" if result.defect_count else ""
        typer.echo(f"{result.verdict:<9} {result.score:6.2f}  {name}{count}")


def exit_if_not_inspected(failed: int, total: int) -> None:
    if failed:
        typer.echo(f"error: {failed} of {total} files were not inspected", err=True)
        raise typer.Exit(1)


def print_recipe(recipe: "Recipe") -> None:
    manifest = recipe.manifest
    typer.echo(
        f"Wrote {recipe.folder}, version {recipe.version}, for tiles of {manifest.tile[1]}×{manifest.tile[0]} pixels."
    )
    typer.echo(explain(recipe.good_scores(), manifest.settings.false_alarm_rate))
