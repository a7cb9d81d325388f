"""Results on the terminal."""

import json
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import typer

from coilsight.frames.frame import printable_path
from coilsight.inspection.result import Result
from coilsight.recipes.thresholds import explain

if TYPE_CHECKING:
    from coilsight.recipes.history import Finds
    from coilsight.recipes.recipe import Recipe


def print_result(path: Path, result: Result, as_json: bool) -> None:
    name = printable_path(path)
    if as_json:
        typer.echo(json.dumps({"path": name, **result.to_dict()}))
    elif result.score is None:
        typer.echo(f"{result.verdict:<9}         {name}: {result.reason}")
    else:
        count = f": {result.defect_count} found" if result.defect_count else ""
        if kinds := ", ".join(dict.fromkeys(one.kind for one in result.defects if one.kind)):
            count += f" ({kinds})"
        count += f"; {len(result.harmless)} harmless" if result.harmless else ""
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
    if finds := recipe.record.finds:
        typer.echo(f"At that threshold it finds these, each painted on {finds.tiles} good tiles:")
        typer.echo("  " + ", ".join(f"{name} {share:.0%}" for name, share in finds.gross.items()))
        for contrast in sorted({mark["contrast"] for mark in finds.marks}):
            own = (
                f"{mark['size_px']:g} px {mark['found']:.0%}" for mark in finds.marks if mark["contrast"] == contrast
            )
            typer.echo(f"  marks {contrast:.0%} darker or brighter: {', '.join(own)}")
        if finds.examples:
            typer.echo("Of its examples: " + ", ".join(f"{kind} {share:.0%}" for kind, share in finds.examples.items()))


def finds_in_short(finds: "Finds | None") -> str | None:
    if finds is None:
        return None
    groups = {
        "gross defects": finds.gross.values(),
        "marks": [mark["found"] for mark in finds.marks],
        "examples": finds.examples.values(),
    }
    return "finds " + ", ".join(f"{fmean(shares):.0%} of {name}" for name, shares in groups.items() if shares)
