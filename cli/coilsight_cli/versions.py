import json
from typing import Annotated

import typer
from typer import Argument

from coilsight.extras import needs
from coilsight_cli import options
from coilsight_cli.printing import finds_in_short


def versions(recipe: options.RecipePath, as_json: options.AsJson = False) -> None:
    """List a recipe's versions, the oldest first, with what each finds."""
    with needs("cpu"):
        from coilsight.recipes.recipe import Recipe
    current = Recipe.load(recipe, whole=False)
    known = [
        (one.record, one.version == current.version, one.manifest.settings.false_alarm_rate)
        for one in current.versions()
    ]
    if as_json:
        more = ({"current": is_current, "false_alarm_rate": rate} for _, is_current, rate in known)
        typer.echo(
            json.dumps(
                [one[0].model_dump(exclude={"learnt", "reviews"}) | own for one, own in zip(known, more, strict=True)]
            )
        )
        return
    for record, is_current, rate in known:
        frames = ", ".join(f"{len(names)} {use}" for use, names in record.frames.items())
        facts = (record.made_at or "")[:19], record.parent and f"from {record.parent}", frames, f"rate {rate:g}"
        typer.echo(
            f"{'*' if is_current else ' '} {record.version}  "
            + "; ".join(filter(None, (*facts, finds_in_short(record.finds))))
        )


def rollback(
    recipe: options.RecipePath,
    version: Annotated[str | None, Argument(help="Its id, or the start of that. By default, the one before.")] = None,
) -> None:
    """Make another version of a recipe the current one. A server takes it at its next reload."""
    with needs("cpu"):
        from coilsight.recipes.writing import roll_back
    typer.echo(f"{recipe} is now version {roll_back(recipe, version).version}.")
