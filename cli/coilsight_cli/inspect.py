from pathlib import Path
from typing import Annotated

from typer import Option

from coilsight.errors import InputError
from coilsight.extras import needs
from coilsight.frames.frame import Frame, printable_path
from coilsight.frames.listing import find_frames
from coilsight.inspection.result import Result
from coilsight_cli import options
from coilsight_cli.pictures import Pictures
from coilsight_cli.printing import exit_if_not_inspected, print_result


def inspect(
    recipe: options.RecipePath,
    paths: options.Paths,
    as_json: options.AsJson = False,
    masks: Annotated[Path | None, Option(help="A folder for <stem>.png, 255 on defects.")] = None,
    maps: Annotated[Path | None, Option(help="A folder for <stem>.npy, the anomaly map at the frame's size.")] = None,
    overlays: options.Overlays = None,
    engine: options.Engine = None,
    bit_depth: options.BitDepth = None,
    threads: options.Threads = None,
) -> None:
    """Inspect image files, or a .jsonl list of them. Exits 0 when every file was read, whatever the verdicts."""
    listed = find_frames(paths)
    files = [path for path, _ in listed]
    pictures = Pictures(files, masks=masks, maps=maps, overlays=overlays)
    with needs("cpu"):
        from coilsight.inspection.inspector import Inspector
    inspector, failed = Inspector.load(recipe, engine=engine, threads=threads), 0
    for path, origin in listed:
        try:
            frame = Frame.read(path, bit_depth=bit_depth, **{"frame_id": printable_path(path.name)} | origin)
        except InputError as error:
            result, pixels, failed = Result(reason=str(error)), None, failed + 1
        else:
            result, pixels = inspector.inspect(frame, with_map=maps is not None), frame.pixels
        pictures.write(path, pixels, result)
        print_result(path, result, as_json)
    exit_if_not_inspected(failed, len(files))
