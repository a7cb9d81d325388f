from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from coilsight.extras import needs
from coilsight.frames.frame import Frame, printable_path
from coilsight_cli import options
from coilsight_cli.pictures import Pictures
from coilsight_cli.printing import print_recipe


def fit(
    good_dir: Annotated[Path, Argument(help="Frames of one product and camera view, most of them good.")],
    out: Annotated[Path, Option(help="The recipe's folder. A recipe that is there becomes an earlier version.")],
    preset: Annotated[str, Option(help="line, line-fast, vqgnet, vit-query or mkd.")] = "line",
    review: Annotated[Path | None, Option(help="A folder for pictures of the frames that were left out.")] = None,
    examples: options.Examples = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings that replace the preset's.")] = None,
    false_alarm_rate: options.FalseAlarmRate = None,
    mm_per_px_along: options.MmAlong = None,
    mm_per_px_across: options.MmAcross = None,
    bit_depth: options.BitDepth = None,
    weights: Annotated[Path | None, Option(help="The backbone's weights, where the hub cannot be reached.")] = None,
    seed: Annotated[int | None, Option(help="The same seed and frames give the same recipe.")] = None,
    threads: options.Threads = None,
) -> None:
    """Learn a recipe from good frames."""
    with needs("cpu,train"):
        from coilsight_training.config import read_config
        from coilsight_training.examples.datasets import good_frames_in
        from coilsight_training.examples.finding import find_examples
        from coilsight_training.methods import resolve

        paths = good_frames_in(good_dir)
        settings = resolve(
            preset,
            read_config(config) if config else {},
            options.given(false_alarm_rate=false_alarm_rate, bit_depth=bit_depth, seed=seed),
            options.given(mm_per_px_along=mm_per_px_along, mm_per_px_across=mm_per_px_across),
            {"features": {"weights": str(weights)}} if weights else {},
        )
        given = find_examples(examples) if examples else []
        pictures = Pictures(paths, overlays=review)
        from coilsight_training import fitting, teaching

        recipe = fitting.fit(paths, out, settings, preset, threads)
    for name, why in recipe.manifest.left_out.items():
        typer.echo(f"Left out {name}: {why}.")
    if given:
        recipe = teaching.teach(
            recipe, teaching.Lessons(examples=given, bit_depth=settings.bit_depth), out, {}, threads
        ).recipe
    left_out = [path for path in paths if printable_path(path) in recipe.manifest.left_out]
    if review and left_out:
        from coilsight.inspection.inspector import Inspector

        inspector = Inspector(recipe, threads=threads)
        for path in left_out:
            frame = Frame.read(path, bit_depth=settings.bit_depth)
            pictures.write(path, frame.pixels, inspector.inspect(frame))
        typer.echo(f"Wrote them to {review}, with their outlines.")
    print_recipe(recipe)
