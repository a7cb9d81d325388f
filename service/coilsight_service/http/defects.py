"""Defects over HTTP: their pictures and their reviews."""

import base64
import json
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from coilsight.inspection.overlay import COLOURS, draw_outline
from coilsight.inspection.result import Verdict
from coilsight_service.core.pipeline import Pipeline
from coilsight_service.core.query import CoilId
from coilsight_service.line.defects import Review

DefectId = Annotated[int, Path(ge=1, lt=2**63)]
Limit = Annotated[int, Query(ge=1, le=1000)]
DRAWN_PX = 128


def _drawn(image: bytes, place: dict[str, Any]) -> bytes:
    scale = DRAWN_PX / max(place["width"], place["height"])
    size = [max(1, round(scale * place[side])) for side in ("width", "height")]
    picture = cv2.resize(cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR), size)
    polygons = [((np.array(one) - [place["x"], place["y"]] + 0.5) * scale).astype(np.int32) for one in place["outline"]]
    covered = cv2.fillPoly(np.zeros(size[::-1], np.uint8), polygons, 1)
    draw_outline(picture, cv2.dilate(covered, np.ones((7, 7), np.uint8)) > 0, COLOURS[Verdict.DEFECT])
    return bytes(cv2.imencode(".jpg", picture)[1])


def defect_routes(pipeline: Pipeline) -> APIRouter:
    router, coils = APIRouter(), pipeline.coils

    @router.get("/v1/defects")
    def latest(limit: Limit = 20) -> list[dict[str, Any]]:
        """The latest defects of all coils, as their coils' reports have them."""
        coils.recorder.flush()
        return coils.defects.latest(limit)

    @router.get("/v1/reviews")
    def to_review(limit: Limit = 48, coil_id: CoilId | None = None) -> dict[str, Any]:
        """Defects that wait for a review, the unknown and the least certain first; and the kinds given so far."""
        coils.recorder.flush()
        return {"waiting": coils.defects.to_review(limit, coil_id), "kinds": coils.defects.kinds()}

    @router.get("/v1/defects/{id}")
    def defect(id: DefectId) -> dict[str, Any]:
        return coils.defects.find(id)[1]

    @router.post("/v1/defects/{id}/review")
    def review(id: DefectId, review: Review, request: Request) -> dict[str, Any]:
        """Say what a defect is. Its coil is graded again."""
        pipeline.review(id, review.kind, request.state.caller)
        return {"id": id, "kind": review.kind}

    pictures: dict[int | str, Any] = {200: {"content": {"image/jpeg": {}, "application/json": {}}}}

    @router.get("/v1/crops/{crop}", response_class=Response, responses=pictures)
    def crop(
        crop: Annotated[str, Path(pattern="^[0-9a-f]{24}$")], format: Literal["jpeg", "json"] = "jpeg"
    ) -> Response:
        """A small picture with the outline drawn in. As JSON: the pixels without loss, and the outline apart."""
        row = coils.defects.crop(crop)
        place = json.loads(row.place or "{}")
        if format == "jpeg":
            return Response(_drawn(row.image, place) if place else row.image, media_type="image/jpeg")
        image = f"data:image/{'png' if place else 'jpeg'};base64,{base64.b64encode(row.image).decode()}"
        return JSONResponse({"image": image} | {name: value for name, value in place.items() if name != "tiles"})

    return router
