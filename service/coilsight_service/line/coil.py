"""What a report says of one run of a coil. The JSON and the protobuf message have these fields."""

from dataclasses import dataclass

RELEASE, DOWNGRADE, HOLD = DECISIONS = "release", "downgrade", "hold"  # the best first
GOOD = "good"  # the review of a false alarm


@dataclass
class OnSide:
    pass_no: int | None
    side: str | None


@dataclass
class Track(OnSide):
    camera: str | None
    frames: int
    from_mm: float | None
    to_mm: float | None
    to_m: float | None


@dataclass
class StripExtent(OnSide):
    """As far across as the strip was ever declared or seen to reach."""

    from_mm: float
    to_mm: float


@dataclass
class Gap(OnSide):
    camera: str | None
    from_m: float
    to_m: float
    from_mm: float | None
    to_mm: float | None
    reason: str


@dataclass
class Fault(OnSide):
    kind: str
    camera: str | None
    from_m: float
    to_m: float
    message: str


@dataclass
class CoilDefect(OnSide):
    """`id` is that of its first part. `camera`, `frame_id`, `score`, `crop` and the kind are those of its worst."""

    position_m: float | None
    offset_mm: float | None
    length_mm: float | None
    width_mm: float | None
    area_mm2: float | None
    area_px: int
    parts: int
    camera: str | None
    frame_id: str | None
    score: float
    crop: str | None
    id: int
    recorded_at: float
    kind: str | None
    kind_confidence: float | None
    edge_mm: float | None  # from the nearer edge of the strip
    review: str | None  # what a person says that it is
    period_m: float | None = None


@dataclass
class Repeat(OnSide):
    period_m: float
    roll_diameter_mm: float
    offset_mm: float
    count: int
    from_m: float
    to_m: float
    roll: str | None


@dataclass
class Evidence:
    """What one of a disposition's reasons speaks of: defects by their ids, or strip that was not inspected."""

    defects: list[int]
    side: str | None = None
    from_m: float | None = None
    to_m: float | None = None


@dataclass
class Disposition:
    decision: str
    grade: str | None
    reasons: list[str]
    evidence: list[Evidence]  # one for each reason
    id: int = 0
    decided_at: float = 0
    overruled_by: str | None = None  # None where the rules decided
    key: str | None = None  # the name of the key that this person used


@dataclass(frozen=True, order=True)
class RecipeVersion:
    name: str
    version: str


@dataclass
class CoilRun:
    """Times are seconds since 1970. `width_mm`, `recipe` and `grade` are those that the run was started with."""

    coil_id: str
    run: int
    pass_no: int | None
    width_mm: float | None
    recipe: str | None
    grade: str | None
    length_m: float | None
    frames: int
    started_at: float | None
    first_frame_at: float | None
    last_frame_at: float | None
    ended_at: float | None
    updated_at: float
    number: int  # among the runs of all coils
    decision: str | None


@dataclass
class Coil(CoilRun):
    runs: list[CoilRun]  # all of this coil id's
    recipes: list[RecipeVersion]
    coverage: dict[str, float | None]  # by side; "" for frames that name none
    strip: list[StripExtent]
    tracks: list[Track]
    defects: list[CoilDefect]
    harmless: list[CoilDefect]
    dismissed: list[CoilDefect]  # reviewed as good
    gaps: list[Gap]
    faults: list[Fault]
    repeats: list[Repeat]
    disposition: Disposition | None
    dispositions: list[Disposition]  # all that it has had, the earliest first
    line: str | None  # the line file that it keeps, and is graded by, as JSON
