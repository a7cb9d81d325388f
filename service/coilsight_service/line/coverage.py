"""What share of one side of a run was inspected, and where its gaps lie."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coilsight.inspection.result import Verdict
from coilsight_service.line.coil import Gap
from coilsight_service.line.gaps import MISSED, Boxes, Hole, find_gaps
from coilsight_service.line.placing import Placing
from coilsight_service.storage.reading import Floats, Frames

JITTER = 0.02  # of a frame's length: the encoder's, not a gap
UNKNOWN = "unknown"  # the reason for a gap where frames may have covered the strip, and nothing says that they did
WIDTH_TOLERANCE_MM = 1.0
NOMINAL_MM = 100  # the width that a view is worked out at where its true one is unknown


@dataclass(frozen=True)
class View:
    """One camera's rows on one side."""

    camera: str | None
    frames: Frames
    placing: Placing


@dataclass(frozen=True)
class Expected:
    """What the line says of a side."""

    length_m: float
    width_mm: float | None
    strip_mm: tuple[float, float] | None
    silent: Sequence[tuple[str, float, float | None]]  # each camera that sent nothing, and what it should have seen


def frame_lengths_m(frames: Frames) -> Floats:
    """Of one camera's rows. Where the recipe has no scale, the usual step between positions stands for that."""
    if not np.isnan(frames.length_m).any():
        return frames.length_m
    rows = frames[np.argsort(frames.position_m)]
    within = np.repeat((rows.last_m - rows.position_m) / np.maximum(rows.frames - 1, 1), np.maximum(rows.frames - 1, 0))
    steps = np.concatenate([rows.position_m[1:] - rows.last_m[:-1], within])
    usual = np.quantile(steps[steps > 0], 0.5, method="lower") if (steps > 0).any() else 0.0
    return np.nan_to_num(frames.length_m, nan=usual)


def _boxes(frames: Frames, lengths: np.ndarray, shares: Sequence[float | None], across: bool) -> Boxes:
    """Of one area in each frame. `across` says whether the frames know their place across the strip."""
    top, bottom, low, high = shares
    assert top is not None
    assert bottom is not None
    near, wide = (frames.from_mm, frames.to_mm - frames.from_mm) if across else (np.zeros(len(frames)), NOMINAL_MM)
    sides = (near + (end if share is None else share * wide) for share, end in ((low, -np.inf), (high, np.inf)))
    return np.stack([frames.position_m + top * lengths, frames.last_m + bottom * lengths, *sides], 1)


class _Plane:
    """Collects the boxes of frames that share their coordinates across the strip."""

    def __init__(self) -> None:
        self.boxes: dict[str, list[Boxes]] = {
            name: [np.empty((0, 4))] for name in ("inspected", "encoder", "undecided")
        }
        self.longest_m = 0.0

    def add(self, view: View, which: np.ndarray, across: bool) -> None:
        frames, placing = view.frames[which], view.placing
        lengths = frame_lengths_m(view.frames)[which]
        self.longest_m = max(self.longest_m, float(lengths.max(initial=0)))
        whole, misplaced = _boxes(frames, lengths, (0, 1, 0, 1), across), placing.misplaced[which]
        self.boxes["encoder"].append(whole[misplaced])
        # A frame beside the strip answers for nothing.
        self.boxes["undecided"].append(whole[(frames.verdict != Verdict.OK) | (frames.seen != "[]")])
        trusted = ~(misplaced | placing.frozen[which])
        for seen, rows in _group_rows(frames.seen, np.flatnonzero(trusted)).items():
            alike = frames[np.array(rows)]
            self.boxes["inspected"] += [_boxes(alike, lengths[rows], shares, across) for shares in json.loads(seen)]

    def gaps(self, length_m: float, across: tuple[float, float], borders: Sequence[float] = ()) -> list[Hole]:
        layers = {name: np.concatenate(boxes) for name, boxes in self.boxes.items()}
        inspected = layers.pop("inspected")
        return find_gaps(inspected, layers, length_m, across, JITTER * self.longest_m, borders)


def _group_rows(values: np.ndarray, rows: np.ndarray) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for row, value in zip(rows.tolist(), values[rows].tolist(), strict=True):
        groups.setdefault(value, []).append(row)
    return groups


def strip_extent(views: Sequence[View], declared_mm: tuple[float, float] | None) -> tuple[float, float]:
    """As far as the strip was ever declared or seen to reach. NaN for an edge that was neither."""
    low, high = declared_mm or (np.nan, np.nan)
    for frames in (view.frames for view in views):
        across = ~np.isnan(frames.to_mm)
        low = float(np.fmin.reduce(frames.strip_from_mm[across], initial=low))
        high = float(np.fmax.reduce(frames.strip_to_mm[across], initial=high))
    return low, high


def cover(
    pass_no: int | None, side: str | None, views: Sequence[View], expected: Expected
) -> tuple[float | None, list[Gap]]:
    """The share is None unless the strip's area is known, and the place of every frame on it."""
    length, gaps, certain = expected.length_m, [], True

    def gap(camera: str | None, box: Sequence[float | None], reason: str) -> None:
        gaps.append(Gap(pass_no, side, camera, box[0] or 0.0, box[1] or 0.0, box[2], box[3], reason))

    plane, lanes = _Plane(), []
    for view in views:
        frames = view.frames
        placed, across = ~np.isnan(frames.position_m), ~np.isnan(frames.to_mm)
        certain &= bool((placed & across & ~np.isnan(frames.length_m)).all())
        certain &= all(fault.kind != "reset" for fault in view.placing.faults)
        if across.any():
            plane.add(view, placed & across, across=True)
            lanes.append((view.camera, float(np.nanmin(frames.from_mm[across])), float(np.nanmax(frames.to_mm))))
        if (placed & ~across).any():
            own = _Plane()
            own.add(view, placed & ~across, across=False)
            for box in dict.fromkeys((*one[:2], one[4]) for one in own.gaps(length, (0, NOMINAL_MM))):
                gap(view.camera, (*box[:2], None, None), box[2])
        if not placed.all() or np.isnan(frames.length_m).any():
            gap(view.camera, (0, length, None, None), UNKNOWN)

    low, high = expected.strip_mm or (-np.inf, np.inf)
    placed_across = bool(lanes)
    for camera, near, far in expected.silent:
        if far is not None and (placed_across or not views):
            lanes.append((camera, near, far))
        elif near < high and (far is None or far > low):
            gap(
                camera,
                (0, length, max(near, low), min(far or np.inf, high) if far or expected.strip_mm else None),
                MISSED,
            )
    share = None if any((view.frames.verdict != Verdict.UNDECIDED).any() for view in views) else 0.0
    if not lanes:
        return share, gaps

    # Where an edge is unknown, the cameras' views stand for it.
    ends = strip_extent(views, expected.strip_mm)
    found = [not np.isnan(end) for end in ends]
    low = ends[0] if found[0] else min(lane[1] for lane in lanes)
    high = ends[1] if found[1] else max(lane[2] for lane in lanes)
    missing = 0.0
    for hole in plane.gaps(length, (low, high), [border for lane in lanes for border in lane[1:]]):
        middle = (hole[2] + hole[3]) / 2
        gap(next((name for name, near, far in lanes if near <= middle <= far), None), hole[:4], hole[4])
        missing += (hole[1] - hole[0]) * (hole[3] - hole[2])
    width = high - low
    if not all(found) and expected.width_mm and expected.width_mm > width + WIDTH_TOLERANCE_MM:
        gap(None, (0, length, None, None), MISSED)
        missing, width = missing + length * (expected.width_mm - width), expected.width_mm
    if certain and (all(found) or expected.width_mm) and length * width > 0 and not is_wider_than_declared(views):
        share = max(0.0, round(1 - missing / (length * width), 9))
    return share, _rejoined(gaps)


def is_wider_than_declared(views: Sequence[View]) -> bool:
    """Whether strip ran on towards a camera whose frames were passed, unseen, as lying beside it."""
    beside = any(((view.frames.verdict == Verdict.OK) & (view.frames.seen == "[]")).any() for view in views)
    return beside and any(view.frames.wider.any() for view in views)


def _rejoined(gaps: list[Gap]) -> list[Gap]:
    """Joins the gaps of one camera that the border of another's view has cut apart."""
    kept: list[Gap] = []
    ending: dict[tuple[object, ...], Gap] = {}
    for gap in sorted(gaps, key=lambda gap: (gap.from_m, gap.to_m, gap.from_mm or 0)):
        alike = gap.camera, gap.from_m, gap.to_m, gap.reason
        if gap.from_mm is not None and (before := ending.pop((*alike, gap.from_mm), None)):
            before.to_mm, gap = gap.to_mm, before
        else:
            kept.append(gap)
        ending[*alike, gap.to_mm] = gap
    return kept
