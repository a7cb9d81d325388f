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
    Column("grade_at", Double),  # it is due to be graded once every server has written up to this time
    Column("revision", Integer),  # counts the changes that call its disposition into doubt
    Column("decision", Text),  # of the disposition that stands. Null while that is in doubt
    Column("decision_id", BigInteger),
    Index("runs_to_grade", "grade_at"),
    Index("runs_by_end", "ended_at"),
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
    Column("edge_from_mm", Double),  # where the strip lay in its frame: as it was seen, or else as it was declared
    Column("edge_to_mm", Double),
    Column("review", Text),  # a kind, or "good"
    Column("review_harmless", Boolean),
    Index("defects_by_run", "run_id"),
    Index("defects_by_review", "review"),
)


def _pictures(name: str) -> Table:
    return Table(
        name,
        metadata,
        Column("id", Serial, primary_key=True),
        Column("crop", Text, nullable=False, unique=True),  # its name
        Column("image", LargeBinary, nullable=False),  # see pictures.py. Format 1 has JPEG with the outline drawn in
        Column("place", Text),  # see pictures.cut_out
        Column("first_byte", BigInteger),  # the size of all pictures before it, deleted ones too
        Column("reviewed", Boolean),
        Index(f"{name}_by_byte", "reviewed", "first_byte"),
    )


crops, tiles = _pictures("crops"), _pictures("tiles")
Index("crops_by_age", crops.c.reviewed, crops.c.id)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run_id", BigInteger, nullable=False),
    Column("decided_at", Double, nullable=False),
    Column("decision", Text, nullable=False),
    Column("grade", Text),
    Column("reasons", Text, nullable=False),  # these two are JSON
    Column("evidence", Text, nullable=False),
    Column("overruled_by", Text),
    Column("key", Text),
    Column("last_part", BigInteger, nullable=False),  # the run's latest row in `defects` at that time
    Index("decisions_by_run", "run_id"),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("message_id", Text, nullable=False),
    Column("data", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("next_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Text),
    Column("delivered_at", Double),
    Index("outbox_waiting", "delivered_at", "id"),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("changed_at", Double, nullable=False),
    Column("key", Text),  # its name
    Column("action", Text, nullable=False),
    Column("run_id", BigInteger),
    Column("detail", Text, nullable=False),
    Index("changes_by_run", "run_id"),
)

servers = Table(
    "servers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("born_at", Double, nullable=False),  # its process
    Column("seen_at", Double, nullable=False),
    Column("written_to", Double, nullable=False),
    Column("serving", Boolean, nullable=False),  # false while it starts
    Column("plc", Boolean, nullable=False),
    Column("webhook", Boolean, nullable=False),
    Column("cameras", Text, nullable=False),  # see Watch.summary
)

notes = Table(
    "notes",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
