"""What a report says of one run of a coil. The JSON and the protobuf message have these fields."""

from dataclasses import dataclass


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
    period_m: float | None = None


@dataclass
class Repeat(OnSide):
    period_m: float
    roll_diameter_mm: float
    offset_mm: float
    count: int
    from_m: float
    to_m: float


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


@dataclass
class Coil(CoilRun):
    runs: list[CoilRun]  # all of this coil id's
    recipes: list[RecipeVersion]
    coverage: dict[str, float | None]  # by side; "" for frames that name none
    tracks: list[Track]
    defects: list[CoilDefect]
    harmless: list[CoilDefect]
    gaps: list[Gap]
    faults: list[Fault]
    repeats: list[Repeat]
