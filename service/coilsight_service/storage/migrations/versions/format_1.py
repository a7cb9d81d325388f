"""Format 1 of the coil database."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def _columns(kind: Any, names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, kind, **options) for name in names.split()]


def _key(texts: str) -> list[Column[Any]]:
    number = Column("pass_no", Integer, primary_key=True, autoincrement=False)
    return [Column("coil_id", Text, primary_key=True), number, *_columns(Text, texts, primary_key=True)]


def upgrade() -> None:
    op.create_table("coils", Column("coil_id", Text, primary_key=True), Column("updated_at", Double, nullable=False))
    op.create_index("coils_by_time", "coils", ["updated_at"])
    op.create_table("ends", *_key(""), Column("length_m", Double, nullable=False))
    op.create_table(
        "frames",
        *_key("side camera place"),
        *_columns(Double, "position_m length_m from_mm to_mm"),
        *_columns(Text, "verdict recipe recipe_version", nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "defects",
        *_key("side camera place"),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("area_px", Integer, nullable=False),
        *_columns(Text, "frame_id crop"),
        *_columns(Double, "recorded_at score", nullable=False),
        *_columns(Double, "position_m offset_mm length_mm width_mm area_mm2"),
        sqlite_with_rowid=False,
    )
    op.create_index("defects_by_time", "defects", ["recorded_at"])
    op.create_table(
        "crops",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("crop", Text, nullable=False, unique=True),
        Column("jpeg", LargeBinary, nullable=False),
    )
