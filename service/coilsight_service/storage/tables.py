"""The coil database, as the latest migration leaves it.

A key cannot be null, so a missing side or camera is stored as "" and a missing pass as -1.
"""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

NO_PASS = -1
metadata = MetaData()


def _run() -> list[Column[str] | Column[int]]:
    return [
        Column("coil_id", Text, primary_key=True),
        Column("pass_no", Integer, primary_key=True, autoincrement=False),
    ]


def _frame() -> list[Column[str] | Column[int]]:
    """`place` is the position in micrometres, or for a frame without one, its id."""
    return [*_run(), *(Column(name, Text, primary_key=True) for name in ("side", "camera", "place"))]


coils = Table(
    "coils",
    metadata,
    Column("coil_id", Text, primary_key=True),
    Column("updated_at", Double, nullable=False),
    Index("coils_by_time", "updated_at"),
)

ends = Table("ends", metadata, *_run(), Column("length_m", Double, nullable=False))

frames = Table(
    "frames",
    metadata,
    *_frame(),
    Column("position_m", Double),
    Column("length_m", Double),
    Column("from_mm", Double),  # the stretch across the strip that was in view
    Column("to_mm", Double),
    Column("verdict", Text, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("recipe_version", Text, nullable=False),
    sqlite_with_rowid=False,
)

defects = Table(
    "defects",
    metadata,
    *_frame(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("frame_id", Text),
    Column("recorded_at", Double, nullable=False),
    Column("score", Double, nullable=False),
    Column("area_px", Integer, nullable=False),
    *(Column(name, Double) for name in ("position_m", "offset_mm", "length_mm", "width_mm", "area_mm2")),
    Column("crop", Text),
    Index("defects_by_time", "recorded_at"),
    sqlite_with_rowid=False,
)

crops = Table(
    "crops",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("crop", Text, nullable=False, unique=True),
    Column("jpeg", LargeBinary, nullable=False),
)
