import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from coilsight.client.grpc_client import Client, FrameFile
from coilsight.client.keys import read_key
from coilsight.frames.frame import Frame
from coilsight.frames.listing import find_frames
from coilsight_cli import options
from coilsight_cli.pictures import Pictures
from coilsight_cli.printing import exit_if_not_inspected, print_result


def send(
    paths: options.Paths,
    server: Annotated[str, Option(help="HOST:PORT of the server's gRPC port.")] = "127.0.0.1:50051",
    rate: Annotated[
        float | None, Option(min=0.001, help="Frames a second. By default, as fast as they are taken.")
    ] = None,
    recipe: Annotated[str | None, Option(help="Its name, where the server has several.")] = None,
    as_json: options.AsJson = False,
    overlays: options.Overlays = None,
    bit_depth: options.BitDepth = None,
    api_key_file: Annotated[
        Path | None, Option(envvar="COILSIGHT_API_KEY_FILE", help="Holds the server's key.")
    ] = None,
    tls: Annotated[bool, Option("--tls", help="Use TLS, trusting the public certificate authorities.")] = False,
    tls_ca: Annotated[Path | None, Option(help="Use TLS, trusting this certificate.")] = None,
) -> None:
    """Stream image files to a server over gRPC, as a camera would. A .jsonl file lists frames with their places."""
    frames = [FrameFile(file, **origin) for file, origin in find_frames(paths)]
    files = [Path(frame.path) for frame in frames]
    pictures = Pictures(files, overlays=overlays)

    def paced() -> Iterator[FrameFile]:
        started = time.monotonic()
        for number, frame in enumerate(frames):
            time.sleep(max(0.0, started + number / rate - time.monotonic()) if rate else 0)
            yield frame

    failed = 0
    with Client(server, api_key=read_key(api_key_file) if api_key_file else None, tls=tls, tls_ca=tls_ca) as client:
        for path, result in zip(files, client.stream(paced(), recipe=recipe, bit_depth=bit_depth), strict=True):
            read = bool(result.width)
            failed += not read
            pictures.write(path, Frame.read(path, bit_depth=bit_depth).pixels if overlays and read else None, result)
            print_result(path, result, as_json)
    exit_if_not_inspected(failed, len(files))
