"""Makes a coil's defects from the parts that its frames showed."""

from dataclasses import dataclass

import numpy as np

from coilsight_service.line.coil import GOOD, CoilDefect
from coilsight_service.line.merging import merge, with_fade
from coilsight_service.storage.reading import Floats, Numbers, Parts, Things


@dataclass(frozen=True)
class Sightings:
    """For each part, what is known of the frame that showed it."""

    camera: Things
    scene: Numbers  # see Placing for these two
    misplaced: np.ndarray
    frame_m: Floats
    frame_length_m: Floats


@dataclass(frozen=True)
class Joined:
    """One side's defects, in the order of their positions, and columns with a row for each."""

    defects: list[CoilDefect]
    harmless: np.ndarray
    dismissed: np.ndarray  # reviewed as good
    along_m: Floats  # of its middle. Unknown where its frame could not be placed
    across_mm: Floats
    worst: Sightings
    parts: Numbers  # the id of each part, and in `owners` that of its defect
    owners: Numbers


def _once(values: np.ndarray, labels: Numbers, scenes: Numbers, frames: Numbers) -> np.ndarray:
    """Each label's sum. Of the frames of a line at rest, only the one that shows most of a defect counts."""
    order = np.lexsort((frames, scenes, labels))
    keys = np.stack([labels, scenes, frames], 1)[order]
    for step, operation in ((3, np.add), (2, np.maximum), (1, np.add)):
        firsts = np.flatnonzero(np.append(True, (keys[1:, :step] != keys[:-1, :step]).any(1)))
        values, keys, order = operation.reduceat(values[order], firsts), keys[firsts], np.arange(len(firsts))
    return values


def join(pass_no: int | None, side: str | None, parts: Parts, seen: Sightings, strip: tuple[float, float]) -> Joined:
    """`strip` stands for the edges where a part's own frame knew of none."""
    position, offset, length, width = parts.position_m, parts.offset_mm, parts.length_mm, parts.width_mm
    boxes = with_fade(np.stack([1000 * position, 1000 * position + length, offset, offset + width], 1))
    # Parts in frames that cannot be placed are joined only with those of the same scene. Harmless ones stay apart.
    labels = merge(boxes, 2 * np.where(seen.misplaced, seen.scene, -1) + parts.harmless)
    order = np.lexsort((-parts.score, labels))
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    single, worst = np.diff(starts, append=len(order)) == 1, order[starts]

    def least(values: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(values[order], starts)

    first, left, ids = least(position), least(offset), least(parts.id)
    spans = [
        np.where(single, size[worst], -least(-start - size) - low)
        for start, size, low in ((1000 * position, length, 1000 * first), (offset, width, left))
    ]
    area, area_px, counts = _once(
        np.stack([parts.area_mm2, parts.area_px, np.ones(len(order))], 1), labels, seen.scene, parts.frame
    ).T
    low, high = (np.where(np.isnan(own), end, own) for own, end in zip((parts.edge_from_mm, parts.edge_to_mm), strip))  # noqa: B905
    edge = least(np.minimum(offset - low, high - offset - width)).clip(0)
    measures = np.stack([first, left, *spans, area, edge]).round(6)
    measures = np.where(np.isnan(measures), np.array(None), measures)
    # A review speaks of the parts that there were. A defect that has grown since has to be looked at again.
    reviewed = least(parts.review == parts.review[worst][labels]) & parts.review[worst].astype(bool)
    review = np.where(reviewed, parts.review[worst], np.array(None))
    named = reviewed & (review != GOOD)
    columns = [
        *measures[:-1],
        area_px.astype(int),
        counts.astype(int),
        *(values[worst] for values in (seen.camera, parts.frame_id, parts.score, parts.crop)),
        ids,
        -least(-parts.recorded_at),
        np.where(named, review, parts.kind[worst]),
        np.where(named, 1.0, parts.kind_confidence[worst]),
        measures[-1],
        review,
    ]
    along = np.lexsort((ids, first))
    rows = zip(*(column[along].tolist() for column in columns), strict=True)
    return Joined(
        [CoilDefect(pass_no, side, *row) for row in rows],
        np.where(named, parts.review_harmless[worst], parts.harmless[worst])[along] > 0,
        (review == GOOD)[along],
        np.where(seen.misplaced[worst], np.nan, first + spans[0] / 2000)[along],
        (left + spans[1] / 2)[along],
        Sightings(*(column[worst][along] for column in vars(seen).values())),
        parts.id,
        ids[labels],
    )
