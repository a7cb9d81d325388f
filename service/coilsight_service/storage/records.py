"""What is kept of one frame: rows for the database, and pictures of its defects."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from coilsight.inspection.inspector import Area, Plan
from coilsight.inspection.result import Verdict
from coilsight_service.core.outcome import Answered
from coilsight_service.line import fingerprints
from coilsight_service.storage.pictures import Picture, cut_out

Row = dict[str, Any]
CROPS_A_FRAME = 32
DEFECT_COLUMNS = (
    "score",
    "area_px",
    "position_m",
    "offset_mm",
    "length_mm",
    "width_mm",
    "area_mm2",
    "kind",
    "kind_confidence",
)


@dataclass(frozen=True)
class Record:
    coil_id: str
    pass_no: int | None
    track: Row
    frame: Row
    defects: list[Row]
    crops: list[Picture]
    tiles: list[Picture]

    @classmethod
    def of(cls, coil_id: str, outcome: Answered, *, with_tiles: bool) -> "Record":
        result, plan, pixels = outcome.result, outcome.plan, outcome.plan.frame.pixels
        track = _track(result.side, result.camera, result.recipe, result.recipe_version)
        # A frame is one that was sent before only if it has the same place and the same pixels.
        place = result.frame_id if result.position_m is None else round(1e6 * result.position_m)
        identity = repr((result.side, result.camera, place, result.offset_mm, fingerprints.pixels_hash(pixels)))
        key, judged = fingerprints.number(identity.encode()), result.verdict is not Verdict.UNDECIDED
        frame = {
            "frame": key,
            "track": track["track"],
            "verdict": result.verdict.value,
            "frames": 1,
            "arrived_at": outcome.arrived_at,
            "position_m": result.position_m,
            "last_m": result.position_m,
            "length_m": plan.scale.along and result.height * plan.scale.along / 1000,
            "from_mm": result.offset_mm,
            "to_mm": plan.scale.offset_mm(plan.frame, 0 if plan.scale.mirrored else result.width),
            "picture": outcome.picture,
            "scene": fingerprints.scene(pixels) if judged and plan.tiles and result.position_m is not None else None,
            **_strip_columns(plan, judged),
        }
        defects, crops, tiles = [], [], dict[int, Picture]()
        edges = _edges(outcome) if result.defects or result.harmless else {}
        for number, defect in enumerate((*result.defects, *result.harmless)):
            crop = None
            if number < CROPS_A_FRAME:
                crops.append(cut_out((coil_id, identity), plan, result, defect, tiles if with_tiles else None))
                crop = crops[-1].name
            row = {name: getattr(defect, name) for name in DEFECT_COLUMNS} | edges
            row["harmless"] = number >= len(result.defects)
            row["position_m"] = result.position_m if defect.position_m is None else defect.position_m
            defects.append(
                row | {"frame": key, "frame_id": result.frame_id, "recorded_at": outcome.arrived_at, "crop": crop}
            )
        return cls(coil_id, result.pass_no, track, frame, defects, crops, list(tiles.values()))

    def encode(self) -> None:
        """Makes its pictures' files now, so that the database's lock is not held for that."""
        for picture in (*self.crops, *self.tiles):
            _ = picture.row

    @property
    def weight(self) -> int:
        """Roughly its memory, in kilobytes."""
        return 1 + len(self.defects) + sum(1 + one.pixels.size // 1000 for one in (*self.crops, *self.tiles))


def _edges(outcome: Answered) -> Row:
    result = outcome.result
    low, high = (result.edge_left_mm, result.edge_right_mm)[:: -1 if outcome.plan.scale.mirrored else 1]
    return {
        "edge_from_mm": result.strip_from_mm if low is None else low,
        "edge_to_mm": result.strip_to_mm if high is None else high,
    }


@lru_cache(256)
def _track(side: str | None, camera: str | None, recipe: str, version: str) -> Row:
    names = {"side": side, "camera": camera, "recipe": recipe, "recipe_version": version}
    return names | {"track": fingerprints.number(repr(names).encode())}


def _strip_columns(plan: Plan, judged: bool) -> Row:
    """Where the strip lay, and what was inspected of it."""
    frame, width = plan.frame, plan.frame.pixels.shape[1]
    strip_mm, closed, wider = [], [], False
    declared_mm = (frame.strip_from_mm, frame.strip_to_mm)[:: -1 if plan.scale.mirrored else 1]
    ends = zip(
        (plan.strip.left, plan.strip.right), plan.scale.declared_px(frame), declared_mm, plan.margins, strict=True
    )
    for end, (side, declared_px, declared, margin) in enumerate(ends):
        found = side if side and side.explained and side.edge.in_view.all() else None
        strip_mm.append(
            declared if margin.declared else plan.scale.offset_mm(frame, found.column(width) if found else None)
        )
        seen = plan.strip.seen[-end] if plan.strip.seen else None
        inward = width if seen is None else width - seen.stop if end else seen.start
        # Nothing is left to inspect beyond the true edge. Where none is in view, the line's word is taken.
        closed.append(inward <= found.edge.reach + 1 if found else declared_px is not None and inward <= declared_px)
        wider |= judged and not side and seen is not None and inward == 0 and margin.no_strip > 0
    if plan.scale.mirrored:
        strip_mm.reverse()
    areas = tuple(plan.areas) if judged else ()
    if areas and plan.ignored and not any(margin.declared for margin in plan.margins):
        # These say that there is no strip. Where the line says that there is, they stay a gap.
        areas += tuple((range(len(frame.pixels)), range(width)[start:stop]) for start, stop in plan.ignored)
    limits = (
        (plan.strip.seen[0].start if closed[0] else None, plan.strip.seen[-1].stop if closed[1] else None)
        if areas
        else (None, None)
    )
    return {
        "strip_from_mm": strip_mm[0],
        "strip_to_mm": strip_mm[1],
        "wider": wider,
        "seen": seen_areas(areas, frame.pixels.shape, limits, plan.scale.mirrored),
    }


@lru_cache(256)
def seen_areas(
    areas: tuple[Area, ...], shape: tuple[int, ...], ends: tuple[int | None, int | None], mirrored: bool
) -> str:
    """What was inspected, as JSON: boxes of [from, to] along and [from, to] across, in shares of the frame.

    `ends` are the columns at which the strip ends. A box that reaches one is open there, which is written as null.
    So the frames of wandering strip are all alike, and can be folded.
    """
    boxes: list[list[float | None]] = []
    for rows, columns in areas:
        low, high = (
            None if at == end else at / shape[1] for at, end in zip((columns.start, columns.stop), ends, strict=True)
        )
        if mirrored:
            low, high = (None if share is None else 1 - share for share in (high, low))
        box = [rows.start / shape[0], rows.stop / shape[0], low, high]
        # Neighbouring tiles make one box, or their seam would move with the edge.
        if boxes and boxes[-1][:2] == box[:2] and boxes[-1][3 - mirrored] == box[2 + mirrored] is not None:
            boxes[-1][3 - mirrored] = box[3 - mirrored]
        else:
            boxes.append(box)
    return json.dumps(boxes)
