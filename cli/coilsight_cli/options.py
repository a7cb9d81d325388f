"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

RecipePath = Annotated[Path, Argument(metavar="RECIPE", help="A folder that `fit` wrote.")]
Paths = Annotated[list[Path], Argument(metavar="PATH...", help="Image files, or folders of them.")]
Engine = Annotated[str | None, Option(help="What runs the recipe. The default is the fastest that is installed.")]
BankSearch = Annotated[Literal["graph", "faiss"], Option(help="How the bank is searched.")]
Threads = Annotated[
    int | None, Option(min=1, help="Threads to compute on. By default, one for each core that the process may use.")
]
BitDepth = Annotated[int | None, Option(min=8, max=16, help="How many bits of a 16-bit pixel carry data.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
FalseAlarmRate = Annotated[float | None, Option(help="The share of good frames that may alarm: 0.01 is 1%.")]
Examples = Annotated[
    Path | None, Option(help="Defects to learn from: DIR/<kind>/<frame>, labelled frames, or a COCO file.")
]
Overlays = Annotated[Path | None, Option(help="A folder for <stem>.png, the frame with its defects outlined.")]
MmAlong = Annotated[float | None, Option(help="A pixel's size along the strip, for results in millimetres.")]
MmAcross = Annotated[float | None, Option(help="A pixel's size across the strip.")]


def given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
