"""Makes a coil's defects from the parts that its frames showed."""

import numpy as np

from coilsight_service.line.coil import CoilDefect, Repeat
from coilsight_service.line.merging import merge, with_fade
from coilsight_service.line.periods import find_periods
from coilsight_service.storage.reading import Numbers, Parts, Things


def _once(values: np.ndarray, labels: Numbers, scenes: Numbers, frames: Numbers) -> np.ndarray:
    """Each label's sum. Of the frames of a line at rest, only the one that shows most of a defect counts."""
    order = np.lexsort((frames, scenes, labels))
    keys = np.stack([labels, scenes, frames], 1)[order]
    for step, operation in ((3, np.add), (2, np.maximum), (1, np.add)):
        firsts = np.flatnonzero(np.append(True, (keys[1:, :step] != keys[:-1, :step]).any(1)))
        values, keys, order = operation.reduceat(values[order], firsts), keys[firsts], np.arange(len(firsts))
    return values


def join(
    pass_no: int | None, side: str | None, parts: Parts, cameras: Things, scenes: Numbers, misplaced: np.ndarray
) -> tuple[list[CoilDefect], list[Repeat]]:
    """One side's, in order along the coil. The other arguments say for each part what `Placing` does of its frame."""
    position, offset, length, width = parts.position_m, parts.offset_mm, parts.length_mm, parts.width_mm
    boxes = with_fade(np.stack([1000 * position, 1000 * position + length, offset, offset + width], 1))
    # Parts in frames that cannot be placed are joined only with those of the same scene.
    labels = merge(boxes, np.where(misplaced, scenes, -1))
    order = np.lexsort((-parts.score, labels))
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    single, worst = np.diff(starts, append=len(order)) == 1, order[starts]
    first, left = (np.minimum.reduceat(values[order], starts) for values in (position, offset))
    spans = [
        np.where(single, size[worst], np.maximum.reduceat((start + size)[order], starts) - least)
        for start, size, least in ((1000 * position, length, 1000 * first), (offset, width, left))
    ]
    area, area_px, counts = _once(
        np.stack([parts.area_mm2, parts.area_px, np.ones(len(order))], 1), labels, scenes, parts.frame
    ).T
    measures = np.stack([first, left, *spans, area]).round(6)
    columns = [
        *np.where(np.isnan(measures), np.array(None), measures),
        area_px.astype(int),
        counts.astype(int),
        *(values[worst] for values in (cameras, parts.frame_id, parts.score, parts.crop)),
        np.minimum.reduceat(parts.id[order], starts),
        np.maximum.reduceat(parts.recorded_at[order], starts),
        parts.kind[worst],
        parts.kind_confidence[worst],
    ]
    defects = [CoilDefect(pass_no, side, *row) for row in zip(*(column.tolist() for column in columns), strict=True)]

    along, across, repeats = np.where(misplaced[worst], np.nan, first + spans[0] / 2000), left + spans[1] / 2, []
    for period, members in find_periods(along, across):
        for member in members:
            defects[member].period_m = round(period, 4)
        lane, reach = round(float(np.median(across[members])), 1), along[members]
        diameter = round(1000 * period / np.pi, 1)
        repeats.append(
            Repeat(
                pass_no, side, round(period, 4), diameter, lane, len(members), float(reach.min()), float(reach.max())
            )
        )
    return [defects[at] for at in np.lexsort((columns[-4], first))], repeats
