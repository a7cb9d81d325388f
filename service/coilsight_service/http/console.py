"""The console's files, and the line status that it shows."""

import base64
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
from fastapi import APIRouter, Response
from numpy.typing import NDArray

from coilsight.frames.pixels import Pixels
from coilsight.inspection.overlay import heat_map, overlay
from coilsight.inspection.result import Result
from coilsight_service.core.pipeline import Pipeline

FILES = {"/": ("index.html", "text/html"), "/console.css": ("console.css", "text/css")}
FILES |= {f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("console", "page", "coil", "preview")}
POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
PREVIEW_PX = 1400


def preview(pixels: Pixels, result: Result) -> dict[str, Any]:
    """Drawn here, because browsers show neither TIFF nor PGM."""

    def jpeg(picture: NDArray[np.uint8]) -> str:
        scale = min(1.0, PREVIEW_PX / max(pixels.shape))
        size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
        return base64.b64encode(
            cv2.imencode(".jpg", cv2.resize(picture, size, interpolation=cv2.INTER_AREA))[1].tobytes()
        ).decode()

    heat = None if result.anomaly_map is None else jpeg(heat_map(pixels, result.anomaly_map))
    return result.to_dict("none") | {"overlay": jpeg(overlay(pixels, result)), "heat_map": heat}


def console_routes(pipeline: Pipeline) -> APIRouter:
    router = APIRouter()

    def add_file(path: str, content: bytes, media_type: str) -> None:
        @router.get(path, include_in_schema=False)
        async def file() -> Response:
            return Response(
                content, media_type=media_type, headers={"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}
            )

    for path, (name, media_type) in FILES.items():
        add_file(path, (files("coilsight_service") / "console" / name).read_bytes(), media_type)

    @router.get("/v1/status")
    def status() -> dict[str, Any]:
        """This server's counts since it started, its queue, its store and its cameras."""
        return {
            "ready": pipeline.ready,
            **pipeline.metrics.totals(),
            "queue": {
                "depth": pipeline.admission.capacity - pipeline.admission.free,
                "capacity": pipeline.admission.capacity,
            },
            "store_error": pipeline.coils.recorder.error,
            "cameras": [
                {"camera": name, "repeats": camera.repeats, **camera.health()}
                for name, camera in sorted(pipeline.cameras.snapshot().items())
            ],
        }

    return router
