"""The coil database, as the latest migration leaves it. Times are seconds since 1970.

No index holds more than one text of a user's, since PostgreSQL limits the size of an index's rows.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

runs = Table(
    "runs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("coil_id", Text, nullable=False),
    Column("run", Integer, nullable=False),  # counts a coil id's runs from 1
    Column("pass_no", Integer),
    Column("width_mm", Double),
    Column("recipe", Text),
    Column("grade", Text),
    Column("line", Text),  # the line file's content when the run was opened, as JSON
    Column("length_m", Double),
    Column("frames", BigInteger, nullable=False),
    Column("started_at", Double),  # null for a run that its first frame opened
    Column("first_frame_at", Double),
    Column("last_frame_at", Double),
    Column("ended_at", Double),
    Column("updated_at", Double, nullable=False),
    Column("fold_at", Double),  # when its frames are next due to be folded
    Index("runs_by_coil", "coil_id", "run", unique=True),
    Index("runs_by_start", "started_at"),
    Index("runs_by_update", "updated_at"),
    Index("runs_to_fold", "fold_at"),
)

# A camera's frames in a run, under one version of a recipe.
tracks = Table(
    "tracks",
    metadata,
    Column("run_id", BigInteger, primary_key=True, autoincrement=False),
    Column("track", BigInteger, primary_key=True, autoincrement=False),  # a hash of the other columns
    Column("side", Text),
    Column("camera", Text),
    Column("recipe", Text, nullable=False),
    Column("recipe_version", Text, nullable=False),
    sqlite_with_rowid=False,
)

# A row is one frame, or a stretch of good frames that was folded.
frames = Table(
    "frames",
    metadata,
    Column("run_id", BigInteger, primary_key=True, autoincrement=False),
    Column("frame", BigInteger, primary_key=True, autoincrement=False),  # a hash of its place and its pixels
    Column("track", BigInteger, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("frames", Integer, nullable=False),
    Column("arrived_at", Double, nullable=False),
    Column("position_m", Double),
    Column("last_m", Double),  # the position of a stretch's last frame
    Column("length_m", Double),  # of one frame
    Column("from_mm", Double),  # what was in view across the strip
    Column("to_mm", Double),
    Column("strip_from_mm", Double),  # where the strip lay: as it was declared, or else as it was seen
    Column("strip_to_mm", Double),
    Column("wider", Boolean, nullable=False),  # whether strip ran out of the view where the line said there was none
    Column("seen", Text, nullable=False),  # see records.seen_areas
    Column("picture", BigInteger),  # see fingerprints.py for these two
    Column("scene", LargeBinary),
    Column("folded", LargeBinary),  # the hashes of a stretch's frames, for as long as one may be sent again
    sqlite_with_rowid=False,
)

# What one frame showed of a defect. A report joins these parts.
defects = Table(
    "defects",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run_id", BigInteger, nullable=False),
    Column("frame", BigInteger, nullable=False),
    Column("frame_id", Text),
    Column("recorded_at", Double, nullable=False),
    Column("score", Double, nullable=False),
    Column("area_px", Integer, nullable=False),
    *(Column(name, Double) for name in ("position_m", "offset_mm", "length_mm", "width_mm", "area_mm2")),
    Column("crop", Text),
    Column("kind", Text),
    Column("kind_confidence", Double),
    Column("harmless", Boolean),
    Index("defects_by_run", "run_id"),
)

crops = Table(
    "crops",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("crop", Text, nullable=False, unique=True),
    Column("jpeg", LargeBinary, nullable=False),
    Column("first_byte", BigInteger),  # the size of all crops before it, deleted ones too
    Index("crops_by_byte", "first_byte"),
)
