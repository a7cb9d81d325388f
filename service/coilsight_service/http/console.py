"""The console's files, and the line status that it shows."""

import asyncio
import base64
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.overlay import heat_map, overlay
from coilsight.inspection.result import Result
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.line.status import line_status
from coilsight_service.storage.database import NotRecordedError

FOLDER, PLOTLY = Path(str(files("coilsight_service"))) / "console", find_spec("plotly")
assert PLOTLY is not None
FILES = {f"/{path.name}": path for path in FOLDER.glob("*.*") if path.suffix in (".js", ".css")}
FILES |= {
    "/": FOLDER / "index.html",
    "/plotly.js": Path(PLOTLY.origin or "").with_name("package_data") / "plotly.min.js",
}
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; "
    "style-src 'self' 'unsafe-inline'"  # Plotly writes its own styles
)
PREVIEW_PX, CAMERA_PX = 4096, 640


def _jpeg(picture: NDArray[np.uint8], most_px: int) -> bytes:
    scale = min(1.0, most_px / max(picture.shape))
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return bytes(cv2.imencode(".jpg", cv2.resize(picture, size, interpolation=cv2.INTER_AREA))[1])


def preview(pixels: Pixels, result: Result) -> dict[str, Any]:
    """Drawn here, because browsers show neither TIFF nor PGM."""

    def jpeg(picture: NDArray[np.uint8]) -> str:
        return base64.b64encode(_jpeg(picture, PREVIEW_PX)).decode()

    heat = None if result.anomaly_map is None else jpeg(heat_map(pixels, result.anomaly_map))
    return result.to_dict("none") | {"overlay": jpeg(overlay(pixels, result)), "heat_map": heat}


def console_routes(pipeline: Pipeline) -> APIRouter:
    router = APIRouter()

    def add_file(address: str, path: Path) -> None:
        @router.get(address, include_in_schema=False)
        async def file() -> Response:
            headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], headers=headers)

    for address, path in FILES.items():
        add_file(address, path)

    @router.get("/v1/key")
    async def key(request: Request) -> dict[str, Any]:
        """The name of the caller's key, and what it may do."""
        return {"name": request.state.caller.key, "may": sorted(request.state.caller.rights)}

    @router.get("/v1/status")
    async def status() -> dict[str, Any]:
        """This server's counts since it started, its queue and its store; the line's cameras; and alerts."""
        # Not in the routes' own threads, which a stalled database can use up.
        return await asyncio.to_thread(line_status, pipeline)

    @router.get("/v1/picture")
    def picture(camera: str = "") -> dict[str, Any]:
        """The latest frame that this server answered for a camera, as a small base64 JPEG, with its result."""
        if not (latest := pipeline.watch.latest(camera)):
            raise NotRecordedError("this server has answered no frame of that camera")
        shown = latest[1].to_dict("none")
        return shown | {
            "defects": shown["defects"][:100],
            "image": base64.b64encode(_jpeg(latest[0], CAMERA_PX)).decode(),
        }

    return router
