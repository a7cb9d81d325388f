"""The entry point."""

import logging
import sys

import typer

from coilsight.errors import CoilsightError
from coilsight_cli.bench import bench
from coilsight_cli.evaluate import evaluate
from coilsight_cli.export import export
from coilsight_cli.fit import fit
from coilsight_cli.inspect import inspect
from coilsight_cli.send import send
from coilsight_cli.serve import serve
from coilsight_cli.simulate import simulate
from coilsight_cli.teach import teach

app = typer.Typer(
    help="Inline surface inspection for steel strip, learnt from good frames alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (fit, inspect, evaluate, teach, export, send, bench, simulate):
    app.command()(command)
app.command(context_settings={"auto_envvar_prefix": "COILSIGHT"})(serve)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("coilsight").setLevel(logging.INFO)
    try:
        app()
    except (CoilsightError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
