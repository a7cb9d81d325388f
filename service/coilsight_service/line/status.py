"""The line at a glance, from all its servers: each camera's state, and alerts with their causes."""

import json
import math
import time
from collections.abc import Iterator
from typing import Any

from coilsight_service.core.pipeline import Pipeline
from coilsight_service.line.watch import REFUSED

SILENT_S = 3
UNDECIDED_RUN = 3  # frames in a row
STRAY_S = 30  # for how long frames of no known camera are spoken of
DRIFT = {"brightness": 0.3, "sharpness": 0.4}  # in the logarithm, as in the alert rules
Camera = dict[str, Any]


def _cameras(pipeline: Pipeline) -> list[Camera]:
    own = pipeline.watch.summary()
    latest = dict(own)
    for server in pipeline.presence.others:
        for name, camera in json.loads(server["cameras"]).items():
            if name not in latest or (camera["at"] or 0) > (latest[name]["at"] or 0):
                latest[name] = camera
    now = time.time()
    return [
        camera
        | {
            "name": name,
            "age_s": camera["at"] and now - camera["at"],
            "silent": not camera["at"] or now > camera["at"] + SILENT_S,
            "picture_at": own[name]["at"] if pipeline.watch.latest(name) else None,
        }
        for name, camera in latest.items()
    ]


def _camera_alerts(pipeline: Pipeline, cameras: list[Camera], health: list[Camera]) -> Iterator[str]:
    running = any(not camera["silent"] for camera in cameras)
    behind = [] if pipeline.presence.others else pipeline.watch.behind()
    for camera in cameras:
        name = f"Camera {camera['name']}" if camera["name"] else "A camera without a name"
        if running and camera["needed"] and camera["silent"]:
            yield f"{name} is silent while others send: its part of the strip is not inspected."
        elif running and camera["name"] in behind:
            yield f"{name} has fallen behind the others."
        if camera["in_a_row"] >= UNDECIDED_RUN and (camera["name"] or camera["age_s"] < STRAY_S):
            how = "were refused" if camera["verdict"] == REFUSED else "are undecided"
            yield f"{name}: its last {camera['in_a_row']:,} frames {how}, since {camera['reason']}."
    for camera in health:
        for measure, limit in DRIFT.items():
            now, usual = camera.get(measure, (0, 0))
            if now and usual and abs(math.log(now / usual)) > limit:
                yield f"Camera {camera['camera']}: its {measure} is {now / usual:.0%} of what its recipe learnt."


def _server_alerts(pipeline: Pipeline) -> Iterator[str]:
    if not pipeline.ready:
        yield f"Nothing is inspected: {pipeline.fault or 'the server is starting or stopping'}."
    elif (waited_s := time.time() - pipeline.answered_to()) > SILENT_S:
        yield f"A frame has waited {waited_s:.0f} s for its verdict."
    if time.time() < pipeline.watch.locked_out_at + STRAY_S:
        yield "Frames are being refused, since their sender has no key that may send."
    if error := pipeline.coils.recorder.error:
        yield f"Coils are not being recorded: {error}"
    if pipeline.webhook and (error := pipeline.webhook.error):
        yield f"The MES is not getting dispositions: {error}. They are kept for it."
    for name, why in pipeline.catalog.listing.errors.items():
        yield f"Recipe {name} did not load: {why}"
    if strays := pipeline.unknown_kinds():
        yield f"The grades limit kinds that no recipe knows: {', '.join(strays)}. Is one misspelt?"


def line_status(pipeline: Pipeline) -> dict[str, Any]:
    """It asks nothing of the database, which may be what has failed."""
    cameras, admission = _cameras(pipeline), pipeline.admission
    watched = sorted(pipeline.cameras.snapshot().items())
    health = [{"camera": name, "repeats": camera.repeats, **camera.health()} for name, camera in watched]
    return {
        "ready": pipeline.ready,
        **pipeline.metrics.totals(),
        "queue": {"depth": admission.capacity - admission.free, "capacity": admission.capacity},
        "store_error": pipeline.coils.recorder.error,
        "cameras": health,
        "latest": cameras,
        "servers": 1 + len(pipeline.presence.others),
        "alerts": [*_server_alerts(pipeline), *_camera_alerts(pipeline, cameras, health)],
    }
