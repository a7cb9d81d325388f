"""The entry point."""

import logging
import os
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
from coilsight_cli.versions import rollback, versions

app = typer.Typer(
    help="Inline surface inspection for steel strip, learnt from good frames alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (fit, inspect, evaluate, teach, versions, rollback, export, send, bench, simulate):
    app.command()(command)
app.command(context_settings={"auto_envvar_prefix": "COILSIGHT"})(serve)


# OpenMP's threads spin while they wait for work, by default for many milliseconds. On cores that other work shares, the
# spinning keeps the awaited thread from running. This many turns still bridge the pause between two operations.
OPENMP_SPINS = "3000"


def main() -> None:
    os.environ.setdefault("GOMP_SPINCOUNT", OPENMP_SPINS)  # read when torch or FAISS is imported
    logging.basicConfig(format="%(message)s")
    logging.getLogger("coilsight").setLevel(logging.INFO)
    try:
        app()
    except (CoilsightError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
