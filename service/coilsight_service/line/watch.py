"""What each camera has sent last, and which cameras have fallen behind the others."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from coilsight.frames.pixels import Pixels
from coilsight.inspection.result import Result, Verdict
from coilsight_service.core.outcome import Answered, Outcome
from coilsight_service.line.config import Line

MAX_CAMERAS = 64  # beside those of the line file. The longest silent is forgotten
# A camera is behind when another is this many of its frames further along the strip, or without positions has sent
# this many more, and that has lasted this long.
BEHIND_FRAMES, BEHIND_S = 3, 1.0
SURELY_BEHIND_FRAMES = 20  # whatever the positions say, since an encoder can stick
PICTURE_PX = 2048  # a larger frame is kept thinned out
REFUSED = "refused"


@dataclass
class Seen:
    at: float | None = None  # in seconds since 1970
    verdict: str | None = None
    reason: str | None = None
    in_a_row: int = 0  # frames without a verdict
    result: Result | None = None  # the latest that was answered, and its picture
    pixels: Pixels | None = None
    length_m: float | None = None
    view_mm: float | None = None
    turns: deque[int] = field(default_factory=lambda: deque(maxlen=SURELY_BEHIND_FRAMES))  # among all cameras' frames
    behind_since: float | None = None


class Watch:
    """A sink. Frames that name no camera are under the name ""."""

    def __init__(self, line: Line) -> None:
        self._line, self._lock, self._turn = line, threading.Lock(), 0
        self._seen = {camera.name: Seen() for camera in line.cameras}
        self.locked_out_at = 0.0  # when a frame last came without the right to

    def note(self, outcome: Outcome) -> None:
        if not outcome.is_the_lines:
            self.locked_out_at = time.time()
            return
        with self._lock:
            if (seen := self._seen.get(name := outcome.origin.camera or "")) is None:
                strangers = [other for other in self._seen if other not in self._line.by_name]
                if len(strangers) >= MAX_CAMERAS:
                    del self._seen[min(strangers, key=lambda other: self._seen[other].at or 0)]
                seen = self._seen[name] = Seen()
            self._turn += 1
            seen.turns.append(self._turn)
            seen.at = time.time()
            if isinstance(outcome, Answered):
                result, scale, pixels = outcome.result, outcome.plan.scale, outcome.plan.frame.pixels
                step = -(-max(pixels.shape) // PICTURE_PX)
                seen.result, seen.pixels = result, pixels if step == 1 else pixels[::step, ::step].copy()
                seen.verdict, seen.reason = result.verdict, result.reason
                seen.length_m = scale.along and scale.along * result.height / 1000
                seen.view_mm = scale.across and scale.across * result.width
            else:
                seen.verdict, seen.reason = REFUSED, str(outcome.refusal)
            seen.in_a_row = seen.in_a_row + 1 if seen.verdict in (Verdict.UNDECIDED, REFUSED) else 0

    def latest(self, camera: str) -> tuple[Pixels, Result] | None:
        with self._lock:
            seen = self._seen.get(camera)
            return (seen.pixels, seen.result) if seen and seen.result and seen.pixels is not None else None

    def behind(self) -> list[str]:
        """Of the line file's cameras, or where it has none, of all that have been heard. Call it often."""
        now = time.monotonic()
        with self._lock:
            needed = {name: self._seen[name] for name in self._needed()}
            for name, seen in self._seen.items():
                lags = name in needed and any(self._lags(name, other) for other in needed if other != name)
                seen.behind_since = (seen.behind_since or now) if lags else None
            return [name for name, seen in needed.items() if seen.behind_since and now > seen.behind_since + BEHIND_S]

    def summary(self) -> dict[str, dict[str, Any]]:
        with self._lock:
            needed = self._needed()
            return {
                name: {
                    "at": seen.at,
                    "verdict": seen.verdict,
                    "reason": seen.reason,
                    "in_a_row": seen.in_a_row,
                    "needed": name in needed,
                    "coil_id": seen.result and seen.result.coil_id,
                    "position_m": seen.result and seen.result.position_m,
                }
                for name, seen in self._seen.items()
            }

    def _needed(self) -> list[str]:
        """A camera beside narrow strip may be switched off."""
        if not self._line.cameras:
            return [name for name in self._seen if name]
        last = max(self._seen.values(), key=lambda seen: seen.at or 0)
        low, high = (last.result.strip_from_mm, last.result.strip_to_mm) if last.result else (None, None)
        return [
            camera.name
            for camera in self._line.cameras
            if low is None
            or high is None
            or not (view_mm := self._seen[camera.name].view_mm or last.view_mm)
            or low - view_mm < camera.offset_mm < high
        ]

    def _lags(self, name: str, other: str) -> bool:
        own, theirs = self._seen[name], self._seen[other]
        last_turn = own.turns[-1] if own.turns else 0
        since = sum(turn > last_turn for turn in theirs.turns)
        a, b = own.result, theirs.result
        if not (a and b and a.coil_id == b.coil_id and own.length_m) or a.position_m is None or b.position_m is None:
            return since >= BEHIND_FRAMES
        # A camera further down the line shows the same place later, and is not behind for that.
        ahead_m = b.position_m + self._downstream_m(other) - a.position_m - self._downstream_m(name)
        length_m = max(own.length_m, theirs.length_m or 0)
        return ahead_m > (BEHIND_FRAMES - 0.5) * length_m or since >= SURELY_BEHIND_FRAMES

    def _downstream_m(self, name: str) -> float:
        return self._line.by_name[name].downstream_m if name in self._line.by_name else 0
