"""Between a frame's pixels and the coil's coordinates."""

from dataclasses import dataclass, replace

from coilsight.frames.frame import Frame
from coilsight.inspection.result import Defect


def _moved(origin: float | None, pixels: float | None, size: float | None) -> float | None:
    return None if origin is None or pixels is None or size is None else round(origin + pixels * size, 6)


@dataclass(frozen=True)
class Scale:
    """Millimetres a pixel. Whatever depends on something unknown is None."""

    along: float | None
    across: float | None
    mirrored: bool = False  # whether the columns run against the coil's millimetres

    def position_m(self, frame: Frame, row: float) -> float | None:
        return _moved(frame.position_m, row / 1000, self.along)

    def offset_mm(self, frame: Frame, column: float | None) -> float | None:
        """The frame's `offset_mm` is that of its lower side, which in a mirrored frame is the last column."""
        turned = frame.pixels.shape[1] - column if self.mirrored and column is not None else column
        return _moved(frame.offset_mm, turned, self.across)

    def declared_px(self, frame: Frame) -> tuple[float | None, float | None]:
        """How far in from the frame's left and right borders the line says that the strip's edges lie."""
        if frame.offset_mm is None or self.across is None:
            return None, None
        low, high, width = frame.strip_from_mm, frame.strip_to_mm, frame.pixels.shape[1]
        inward = (
            None if low is None else (low - frame.offset_mm) / self.across,
            None if high is None else width - (high - frame.offset_mm) / self.across,
        )
        return inward[::-1] if self.mirrored else inward

    def place(self, frame: Frame, defect: Defect) -> Defect:
        if not (self.along or self.across):
            return defect
        return replace(
            defect,
            position_m=self.position_m(frame, defect.y),
            offset_mm=self.offset_mm(frame, defect.x + defect.width * self.mirrored),
            length_mm=_moved(0, defect.height, self.along),
            width_mm=_moved(0, defect.width, self.across),
            area_mm2=_moved(0, defect.area_px, self.along and self.across and self.along * self.across),
        )
