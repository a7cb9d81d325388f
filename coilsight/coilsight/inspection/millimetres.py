"""From pixels to the coil's coordinates."""

from dataclasses import dataclass, replace

from coilsight.frames.frame import Origin
from coilsight.inspection.result import Defect


def _moved(origin: float | None, pixels: float | None, size: float | None) -> float | None:
    return None if origin is None or pixels is None or size is None else round(origin + pixels * size, 6)


@dataclass(frozen=True)
class Scale:
    """Millimetres a pixel. Whatever depends on something unknown is None."""

    along: float | None
    across: float | None

    def position_m(self, frame: Origin, row: float) -> float | None:
        return _moved(frame.position_m, row / 1000, self.along)

    def offset_mm(self, frame: Origin, column: float | None) -> float | None:
        return _moved(frame.offset_mm, column, self.across)

    def place(self, frame: Origin, defect: Defect) -> Defect:
        if not (self.along or self.across):
            return defect
        return replace(
            defect,
            position_m=self.position_m(frame, defect.y),
            offset_mm=self.offset_mm(frame, defect.x),
            length_mm=_moved(0, defect.height, self.along),
            width_mm=_moved(0, defect.width, self.across),
            area_mm2=_moved(0, defect.area_px, self.along and self.across and self.along * self.across),
        )
