from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from coilsight.engines import SCORES
from coilsight.errors import InputError
from coilsight.extras import needs
from coilsight_cli import options


def export(
    recipe: options.RecipePath,
    to: Annotated[Literal["onnx", "tensorrt"], Option(help="ONNX is in fp32; TensorRT in fp16, for this kind of GPU.")],
    out: Annotated[Path, Option(help="The file to write.")],
) -> None:
    """Write a recipe as one file for another runtime."""
    with needs("cpu,train"):
        from coilsight.engines.graphs import standalone
        from coilsight.recipes.recipe import MANIFEST, Recipe
    loaded = Recipe.load(recipe)
    if out.resolve() in {(recipe / name).resolve() for name in (MANIFEST, *loaded.manifest.checksums)}:
        raise InputError(f"{out} is part of the recipe: choose another name")
    if to == "onnx":
        data = standalone(loaded).SerializeToString()
    else:
        with needs("gpu,tensorrt"):
            from coilsight.engines.tensorrt_plan import build_plan

            data = build_plan(loaded, only=SCORES)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(data)
    typer.echo(f"Wrote {out}.")
