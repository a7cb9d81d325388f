import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coilsight.errors import InputError
from coilsight.extras import needs
from coilsight_cli import options
from coilsight_service.settings import ServerSettings as Defaults

PREFIX = "COILSIGHT_"
OTHER_VARIABLES = {"COILSIGHT_DATA", "COILSIGHT_CACHE", "COILSIGHT_REVIEWS"}


def serve(
    recipes: Annotated[Path, Argument(envvar="COILSIGHT_RECIPES", help="A recipe, or a folder of recipes.")],
    host: Annotated[str, Option(help="Any but loopback needs a key or --allow-anonymous.")] = Defaults.host,
    http_port: Annotated[int, Option(min=0, max=65535)] = Defaults.http_port,
    grpc_port: Annotated[int, Option(min=0, max=65535)] = Defaults.grpc_port,
    engine: options.Engine = None,
    bank: options.BankSearch = Defaults.bank,
    threads: options.Threads = None,
    queue_size: Annotated[int, Option(min=2, help="Frames held at once; one client gets half.")] = Defaults.queue_size,
    deadline_ms: Annotated[float, Option(min=1, help="For requests that give none.")] = Defaults.deadline_ms,
    hang_s: Annotated[float, Option(min=0.1, help="An engine run this long fails liveness.")] = Defaults.hang_s,
    max_pixels: Annotated[int, Option(min=1, max=170_000_000, help="The largest frame.")] = Defaults.max_pixels,
    database: Annotated[str, Option(help="For coils: sqlite:///FILE or postgresql://...")] = Defaults.database,
    keep_crops: Annotated[
        int, Option(min=0, help="How many of the latest defect crops to keep.")
    ] = Defaults.keep_crops,
    keep_crops_mb: Annotated[float, Option(min=0, help="The most that those crops may take.")] = Defaults.keep_crops_mb,
    keep_tiles_mb: Annotated[
        float, Option(min=0, help="The most that defects' whole tiles, which reviews teach from, may take.")
    ] = Defaults.keep_tiles_mb,
    line: Annotated[Path | None, Option(help="The line file: its cameras, where the strip runs, and grades.")] = None,
    api_key_file: Annotated[Path | None, Option(help="Holds one key, which may do everything.")] = None,
    keys_file: Annotated[Path | None, Option(help="A TOML file of named keys, and what each may do.")] = None,
    allow_anonymous: Annotated[bool, Option("--allow-anonymous", help="Serve the network without a key.")] = False,
    tls_cert: Annotated[Path | None, Option(help="A PEM certificate, for both protocols.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    modbus_port: Annotated[int | None, Option(min=0, max=65535, help="Serve the PLC over Modbus TCP.")] = None,
    modbus_allow: Annotated[str, Option(help="Addresses or networks that may use Modbus, with commas.")] = "",
    opcua_port: Annotated[int | None, Option(min=0, max=65535, help="Serve the PLC over OPC UA.")] = None,
    opcua_cert: Annotated[Path | None, Option(help="The OPC UA server's certificate.")] = None,
    opcua_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    opcua_trust: Annotated[Path | None, Option(help="A folder of client certificates that need no key.")] = None,
    webhook_url: Annotated[str | None, Option(help="Where the MES takes dispositions.")] = None,
    webhook_secret_file: Annotated[Path | None, Option(help="Holds the secret that they are signed with.")] = None,
) -> None:
    """Serve recipes over REST and gRPC, and tell the PLC and the MES."""
    given = dict(locals())
    known = {PREFIX + name.upper() for name in given} | OTHER_VARIABLES
    if unknown := sorted(name for name in os.environ if name.startswith(PREFIX) and name not in known):
        raise InputError(f"unknown settings in the environment: {', '.join(unknown)}; see `coilsight serve --help`")
    settings = Defaults(**given)
    with needs("cpu"):
        from coilsight_service import server
        from coilsight_service.logs import log_as_json
    log_as_json()
    server.serve(settings)
