"""The one place where a frame gets its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from coilsight.inspection.defects import Findings
from coilsight.inspection.result import Verdict


@dataclass(frozen=True)
class Objection:
    """A reason why a frame cannot be `ok`."""

    reason: str
    voids_defects: bool = False  # true where the pixels may not show this place on the strip at all


def decide(found: Findings | None, objections: Sequence[Objection]) -> tuple[Verdict, str | None]:
    """The verdict, and its reason if it is `undecided`. `found` is None where nothing could be scored.

    A defect in the part that was inspected stands, whatever kept the rest from being inspected.
    """
    if voiding := next((one for one in objections if one.voids_defects), None):
        return Verdict.UNDECIDED, voiding.reason
    if found and found.count:
        return Verdict.DEFECT, None
    if objections or not found:
        return Verdict.UNDECIDED, objections[0].reason if objections else "the frame was not scored"
    return Verdict.OK, None
