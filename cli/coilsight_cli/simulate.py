from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from coilsight.extras import needs


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    train: Annotated[int, Option(min=0, help="Good frames to fit on.")] = 100,
    good: Annotated[int, Option(min=0, help="Good frames to test on.")] = 60,
    defective: Annotated[int, Option(min=0, help="Defective frames to test on, two in three of them tiny.")] = 60,
    coil: Annotated[bool, Option("--coil", help="In place of test frames, a whole coil under two cameras.")] = False,
    coil_frames: Annotated[int, Option(min=24, help="The coil's length, in frames.")] = 40,
    shift: Annotated[
        bool, Option("--shift", help="In place of test frames: examples, grades, and three coils to grade.")
    ] = False,
    size: Annotated[int, Option(min=64, max=4096, help="A frame's side in pixels.")] = 1024,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write a labelled data set of simulated galvanized strip."""
    with needs("cpu,train"):
        from coilsight_training.simulation.coil import write_coil
        from coilsight_training.simulation.dataset import write_dataset
        from coilsight_training.simulation.shift import write_shift
    if shift:
        write_shift(folder, train=train, size=size, seed=seed)
    elif coil:
        write_coil(folder, train=train, frames=coil_frames, size=size, seed=seed)
    else:
        write_dataset(folder, train=train, good=good, defective=defective, size=size, seed=seed)
    typer.echo(f"Wrote simulated frames to {folder}.")
