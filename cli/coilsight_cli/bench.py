import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from coilsight.extras import needs
from coilsight.frames.folders import find_images
from coilsight.frames.frame import Frame
from coilsight_cli import options

MAX_FRAMES = 20


def bench(
    recipe: options.RecipePath,
    as_json: options.AsJson = False,
    engine: options.Engine = None,
    bank: options.BankSearch = "graph",
    frames: Annotated[Path | None, Option(help="A folder of frames to send. By default, the recipe's own.")] = None,
    bit_depth: options.BitDepth = None,
    seconds: Annotated[float, Option(min=0.1, help="For each load.")] = 8,
    rate: Annotated[float | None, Option(min=0.01, help="Of the open loop. By default, 80% of the most.")] = None,
    strip_width_mm: Annotated[float, Option(min=1)] = 1600,
    mm_per_px: Annotated[float, Option(min=0.001)] = 0.25,
    sides: Annotated[int, Option(min=1, max=2)] = 2,
    threads: options.Threads = None,
) -> None:
    """Time a recipe on this machine, and say what line speed that allows."""
    with needs("cpu"):
        from coilsight_service.bench import sizing
        from coilsight_service.server import run_loop
        from coilsight_service.settings import ServerSettings
    given = [
        Frame.read(path, bit_depth=bit_depth).pixels for path in find_images([frames] if frames else [])[:MAX_FRAMES]
    ]
    figures = run_loop(
        sizing.measure(ServerSettings(recipes=recipe, engine=engine, bank=bank, threads=threads), given, seconds, rate)
    )
    most, steady, shape = figures["saturated"], figures["open_loop"], (figures["height"], figures["width"])
    speed = sizing.line_speed_m_min(sizing.HEADROOM * most["frames_per_s"], shape, strip_width_mm, mm_per_px, sides)
    if as_json:
        typer.echo(json.dumps(figures | {"line_speed_m_min": round(speed, 2)}))
        return
    stages = ", ".join(f"{stage} {ms}" for stage, ms in steady["stages_ms"].items())
    lines = [
        f"{figures['recipe']} on the {figures['engine']} engine, frames of {shape[1]}×{shape[0]}",
        *(
            f"engine, batch {one['batch']}: p50 {one['p50_ms']} ms a tile, p99 {one['p99_ms']}"
            for one in figures["engine_ms_a_tile"]
        ),
        f"server, raw frames over gRPC: at most {most['frames_per_s']} frames/s",
        f"at a steady {steady['offered_frames_per_s']} frames/s: p50 {steady['p50_ms']} ms, p99 {steady['p99_ms']}, "
        f"{steady['no_verdict']} frames with no verdict",
        f"median ms in the server: {stages}",
        f"line speed: {speed:.1f} m/min, for {sides} × {strip_width_mm:g} mm of strip at {mm_per_px:g} mm a pixel, "
        f"with the server at {sizing.HEADROOM:.0%} of its most",
    ]
    typer.echo("\n".join(lines))
