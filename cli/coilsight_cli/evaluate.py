import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from coilsight.extras import needs
from coilsight.frames.frame import Frame
from coilsight_cli import options


def evaluate(
    recipe: options.RecipePath,
    dataset: Annotated[Path, Argument(help="In MVTec's or KolektorSDD2's layout, or folders good/ and bad/.")],
    as_json: options.AsJson = False,
    report: Annotated[Path | None, Option(help="A folder for index.html, with curves and the worst frames.")] = None,
    engine: options.Engine = None,
    bit_depth: options.BitDepth = None,
    threads: options.Threads = None,
) -> None:
    """Measure a recipe on labelled frames."""
    with needs("cpu,train"):
        from coilsight.inspection.inspector import Inspector
        from coilsight_training.evaluation import run, table
        from coilsight_training.evaluation.report import write_report
    read = partial(Frame.read, bit_depth=bit_depth)
    evaluation = run.evaluate(Inspector.load(recipe, engine=engine, threads=threads), dataset, read)
    figures = evaluation.figures()
    if as_json:
        typer.echo(json.dumps(figures))
    else:
        for header, *rows in ([table.HEADER, *table.rows(figures)], *table.further_tables(figures)):
            shown = Table(box=box.SIMPLE_HEAD, padding=0)
            for name in header:
                shown.add_column(Text(name.replace(" ", "\n")))
            for row in rows:
                shown.add_row(*map(Text, row))
            Console(width=110).print(shown)
        typer.echo(table.summary(figures))
    if report:
        typer.echo(f"Wrote {write_report(evaluation, report, read)}.", err=True)
