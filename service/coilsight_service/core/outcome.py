"""What became of one frame. A frame has exactly one outcome, which each sink gets."""

from collections.abc import Callable
from dataclasses import dataclass

from coilsight.frames.frame import Origin
from coilsight.inspection.inspector import Plan
from coilsight.inspection.result import Result
from coilsight_service.core.refusals import Reason, Refusal


@dataclass(frozen=True)
class Answered:
    """The result lists every defect of a frame that names its coil, however few its reply does."""

    result: Result
    plan: Plan  # the frame, and what was made of it
    arrived_at: float  # in seconds since 1970
    picture: int | None  # its `picture_hash`, where the frame names its camera and shows strip

    @property
    def origin(self) -> Origin:
        return self.result

    @property
    def is_the_lines(self) -> bool:
        return True


@dataclass(frozen=True)
class Refused:
    refusal: Refusal
    origin: Origin  # empty where the request could not be read

    @property
    def is_the_lines(self) -> bool:
        """Whoever has no right to send frames must not be able to stop the line either."""
        return self.refusal.reason not in (Reason.UNAUTHENTICATED, Reason.NOT_ALLOWED, Reason.FOREIGN_ORIGIN)


Outcome = Answered | Refused
# A sink is called on any thread, before the reply is sent. It must not wait for anything.
Sink = Callable[[Outcome], None]
