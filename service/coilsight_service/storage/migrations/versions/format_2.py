"""Format 2: each pass of a coil becomes a run, which can be graded, and frames and defects are keyed by numbers."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "2"
down_revision = "1"

# Format 1 has -1 for no pass and '' for no side or camera. An end with no pass holds for every pass that has none.
COPIES = (
    """INSERT INTO runs (coil_id, run, pass_no, length_m, frames, ended_at, updated_at, fold_at)
    SELECT coil_id, ROW_NUMBER() OVER (PARTITION BY coil_id ORDER BY pass_no), NULLIF(pass_no, -1), length_m, frames,
        CASE WHEN length_m IS NOT NULL THEN updated_at END, updated_at, CASE WHEN length_m IS NOT NULL THEN 0 END
    FROM (
        SELECT p.coil_id, p.pass_no, p.frames, c.updated_at, COALESCE(own.length_m, every.length_m) AS length_m
        FROM (
            SELECT coil_id, pass_no, COUNT(*) AS frames FROM frames_1 GROUP BY coil_id, pass_no
            UNION ALL
            SELECT coil_id, pass_no, 0 FROM ends e WHERE NOT EXISTS (
                SELECT 1 FROM frames_1 f WHERE f.coil_id = e.coil_id AND e.pass_no IN (-1, f.pass_no))
        ) p
        JOIN coils c ON c.coil_id = p.coil_id
        LEFT JOIN ends own ON own.coil_id = p.coil_id AND own.pass_no = p.pass_no
        LEFT JOIN ends every ON every.coil_id = p.coil_id AND every.pass_no = -1
    ) passes ORDER BY updated_at, coil_id, pass_no""",
    """CREATE TEMPORARY TABLE numbered AS
    SELECT f.*, r.id AS run_id, r.updated_at,
        ROW_NUMBER() OVER (ORDER BY f.coil_id, f.pass_no, side, camera, place) AS frame,
        DENSE_RANK() OVER (PARTITION BY r.id ORDER BY side, camera, f.recipe, recipe_version) AS track
    FROM frames_1 f JOIN runs r ON r.coil_id = f.coil_id AND COALESCE(r.pass_no, -1) = f.pass_no""",
    """INSERT INTO tracks (run_id, track, side, camera, recipe, recipe_version)
    SELECT DISTINCT run_id, track, NULLIF(side, ''), NULLIF(camera, ''), recipe, recipe_version FROM numbered""",
    """INSERT INTO frames
        (run_id, frame, track, verdict, frames, arrived_at, position_m, last_m, length_m, from_mm, to_mm, wider, seen)
    SELECT run_id, frame, track, verdict, 1, updated_at, position_m, position_m, length_m, from_mm, to_mm, FALSE,
        CASE WHEN verdict = 'undecided' THEN '[]' ELSE '[[0, 1, 0, 1]]' END
    FROM numbered""",
    """INSERT INTO defects (run_id, frame, frame_id, recorded_at, score, area_px,
        position_m, offset_mm, length_mm, width_mm, area_mm2, crop)
    SELECT run_id, frame, frame_id, recorded_at, score, area_px,
        d.position_m, offset_mm, length_mm, width_mm, area_mm2, crop
    FROM defects_1 d JOIN numbered USING (coil_id, pass_no, side, camera, place) ORDER BY recorded_at, number""",
    """UPDATE crops SET first_byte = sizes.first_byte
    FROM (SELECT id, SUM(LENGTH(image)) OVER (ORDER BY id) - LENGTH(image) AS first_byte FROM crops) sizes
    WHERE sizes.id = crops.id""",
)


def _columns(kind: Any, names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, kind, **options) for name in names.split()]


def _serial() -> Column[Any]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _picture_columns() -> list[Column[Any]]:
    return [Column("place", Text), Column("first_byte", BigInteger), Column("reviewed", Boolean)]


def _add_tables() -> None:
    """Those that format 1 has nothing for."""
    name, image = Column("crop", Text, nullable=False, unique=True), Column("image", LargeBinary, nullable=False)
    op.create_table("tiles", _serial(), name, image, *_picture_columns())
    for table in ("crops", "tiles"):
        op.create_index(f"{table}_by_byte", table, ["reviewed", "first_byte"])
    op.create_index("crops_by_age", "crops", ["reviewed", "id"])
    op.create_table(
        "decisions",
        _serial(),
        *_columns(BigInteger, "run_id last_part", nullable=False),
        Column("decided_at", Double, nullable=False),
        *_columns(Text, "decision reasons evidence", nullable=False),
        *_columns(Text, "grade overruled_by key"),
    )
    op.create_index("decisions_by_run", "decisions", ["run_id"])
    op.create_table(
        "outbox",
        _serial(),
        *_columns(Text, "message_id data", nullable=False),
        *_columns(Double, "created_at next_at", nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("error", Text),
        Column("delivered_at", Double),
    )
    op.create_index("outbox_waiting", "outbox", ["delivered_at", "id"])
    op.create_table(
        "changes",
        _serial(),
        Column("changed_at", Double, nullable=False),
        Column("key", Text),
        *_columns(Text, "action detail", nullable=False),
        Column("run_id", BigInteger),
    )
    op.create_index("changes_by_run", "changes", ["run_id"])
    op.create_table(
        "servers",
        Column("id", Text, primary_key=True),
        *_columns(Text, "host cameras", nullable=False),
        Column("pid", Integer, nullable=False),
        *_columns(Double, "born_at seen_at written_to", nullable=False),
        *_columns(Boolean, "serving plc webhook", nullable=False),
    )
    op.create_table("notes", *_columns(Text, "topic name", primary_key=True), Column("value", Text, nullable=False))


def upgrade() -> None:
    op.rename_table("frames", "frames_1")
    op.rename_table("defects", "defects_1")
    op.create_table(
        "runs",
        _serial(),
        Column("coil_id", Text, nullable=False),
        Column("run", Integer, nullable=False),
        Column("pass_no", Integer),
        Column("frames", BigInteger, nullable=False),
        Column("updated_at", Double, nullable=False),
        *_columns(Text, "recipe grade line decision"),
        Column("revision", Integer),
        Column("decision_id", BigInteger),
        *_columns(Double, "width_mm length_m started_at first_frame_at last_frame_at ended_at fold_at grade_at"),
    )
    op.create_index("runs_by_coil", "runs", ["coil_id", "run"], unique=True)
    for name, column in (
        ("runs_by_start", "started_at"),
        ("runs_by_update", "updated_at"),
        ("runs_to_fold", "fold_at"),
        ("runs_to_grade", "grade_at"),
        ("runs_by_end", "ended_at"),
    ):
        op.create_index(name, "runs", [column])
    op.create_table(
        "tracks",
        *_columns(BigInteger, "run_id track", primary_key=True, autoincrement=False),
        *_columns(Text, "side camera"),
        *_columns(Text, "recipe recipe_version", nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "frames",
        *_columns(BigInteger, "run_id frame", primary_key=True, autoincrement=False),
        Column("track", BigInteger, nullable=False),
        Column("frames", Integer, nullable=False),
        Column("arrived_at", Double, nullable=False),
        Column("wider", Boolean, nullable=False),
        *_columns(Text, "verdict seen", nullable=False),
        *_columns(Double, "position_m last_m length_m from_mm to_mm strip_from_mm strip_to_mm"),
        Column("picture", BigInteger),
        *_columns(LargeBinary, "scene folded"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "defects",
        _serial(),
        *_columns(BigInteger, "run_id frame", nullable=False),
        Column("area_px", Integer, nullable=False),
        *_columns(Text, "frame_id crop kind review"),
        *_columns(Boolean, "harmless review_harmless"),
        *_columns(Double, "recorded_at score", nullable=False),
        *_columns(Double, "position_m offset_mm length_mm width_mm area_mm2 kind_confidence edge_from_mm edge_to_mm"),
    )
    op.create_index("defects_by_run", "defects", ["run_id"])
    op.create_index("defects_by_review", "defects", ["review"])
    op.alter_column("crops", "jpeg", new_column_name="image")
    for new in _picture_columns():
        op.add_column("crops", new)
    for statement in COPIES:
        op.execute(statement)
    _add_tables()
    for table in ("numbered", "frames_1", "defects_1", "ends", "coils"):
        op.drop_table(table)
