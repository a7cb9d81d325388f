from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_OK: _ClassVar[Verdict]
    VERDICT_DEFECT: _ClassVar[Verdict]
    VERDICT_UNDECIDED: _ClassVar[Verdict]
VERDICT_UNSPECIFIED: Verdict
VERDICT_OK: Verdict
VERDICT_DEFECT: Verdict
VERDICT_UNDECIDED: Verdict

class RawImage(_message.Message):
    __slots__ = ("data", "width", "height", "pixel_format", "stride")
    DATA_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PIXEL_FORMAT_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    width: int
    height: int
    pixel_format: str
    stride: int
    def __init__(self, data: _Optional[bytes] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., pixel_format: _Optional[str] = ..., stride: _Optional[int] = ...) -> None: ...

class InspectRequest(_message.Message):
    __slots__ = ("frame_id", "encoded", "raw", "recipe", "mask", "max_defects", "bit_depth", "deadline_ms", "coil_id", "pass_no", "side", "camera", "position_m", "offset_mm", "strip_from_mm", "strip_to_mm")
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    ENCODED_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    MAX_DEFECTS_FIELD_NUMBER: _ClassVar[int]
    BIT_DEPTH_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_MS_FIELD_NUMBER: _ClassVar[int]
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    POSITION_M_FIELD_NUMBER: _ClassVar[int]
    OFFSET_MM_FIELD_NUMBER: _ClassVar[int]
    STRIP_FROM_MM_FIELD_NUMBER: _ClassVar[int]
    STRIP_TO_MM_FIELD_NUMBER: _ClassVar[int]
    frame_id: str
    encoded: bytes
    raw: RawImage
    recipe: str
    mask: str
    max_defects: int
    bit_depth: int
    deadline_ms: float
    coil_id: str
    pass_no: int
    side: str
    camera: str
    position_m: float
    offset_mm: float
    strip_from_mm: float
    strip_to_mm: float
    def __init__(self, frame_id: _Optional[str] = ..., encoded: _Optional[bytes] = ..., raw: _Optional[_Union[RawImage, _Mapping]] = ..., recipe: _Optional[str] = ..., mask: _Optional[str] = ..., max_defects: _Optional[int] = ..., bit_depth: _Optional[int] = ..., deadline_ms: _Optional[float] = ..., coil_id: _Optional[str] = ..., pass_no: _Optional[int] = ..., side: _Optional[str] = ..., camera: _Optional[str] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ..., strip_from_mm: _Optional[float] = ..., strip_to_mm: _Optional[float] = ...) -> None: ...

class Defect(_message.Message):
    __slots__ = ("x", "y", "width", "height", "area_px", "score", "position_m", "offset_mm", "length_mm", "width_mm", "area_mm2", "kind", "kind_confidence")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    AREA_PX_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    POSITION_M_FIELD_NUMBER: _ClassVar[int]
    OFFSET_MM_FIELD_NUMBER: _ClassVar[int]
    LENGTH_MM_FIELD_NUMBER: _ClassVar[int]
    WIDTH_MM_FIELD_NUMBER: _ClassVar[int]
    AREA_MM2_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    width: int
    height: int
    area_px: int
    score: float
    position_m: float
    offset_mm: float
    length_mm: float
    width_mm: float
    area_mm2: float
    kind: str
    kind_confidence: float
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., area_px: _Optional[int] = ..., score: _Optional[float] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ..., length_mm: _Optional[float] = ..., width_mm: _Optional[float] = ..., area_mm2: _Optional[float] = ..., kind: _Optional[str] = ..., kind_confidence: _Optional[float] = ...) -> None: ...

class RunLengths(_message.Message):
    __slots__ = ("size", "counts")
    SIZE_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    size: _containers.RepeatedScalarFieldContainer[int]
    counts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, size: _Optional[_Iterable[int]] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...

class Mask(_message.Message):
    __slots__ = ("rle", "png")
    RLE_FIELD_NUMBER: _ClassVar[int]
    PNG_FIELD_NUMBER: _ClassVar[int]
    rle: RunLengths
    png: bytes
    def __init__(self, rle: _Optional[_Union[RunLengths, _Mapping]] = ..., png: _Optional[bytes] = ...) -> None: ...

class InspectReply(_message.Message):
    __slots__ = ("frame_id", "verdict", "reason", "score", "threshold", "defects", "defect_count", "harmless", "mask", "inspected_fraction", "width", "height", "recipe", "recipe_version", "timing_ms", "coil_id", "pass_no", "side", "camera", "position_m", "offset_mm", "strip_from_mm", "strip_to_mm", "edge_left_px", "edge_right_px", "edge_left_mm", "edge_right_mm")
    class TimingMsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    DEFECTS_FIELD_NUMBER: _ClassVar[int]
    DEFECT_COUNT_FIELD_NUMBER: _ClassVar[int]
    HARMLESS_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    INSPECTED_FRACTION_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    RECIPE_VERSION_FIELD_NUMBER: _ClassVar[int]
    TIMING_MS_FIELD_NUMBER: _ClassVar[int]
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    POSITION_M_FIELD_NUMBER: _ClassVar[int]
    OFFSET_MM_FIELD_NUMBER: _ClassVar[int]
    STRIP_FROM_MM_FIELD_NUMBER: _ClassVar[int]
    STRIP_TO_MM_FIELD_NUMBER: _ClassVar[int]
    EDGE_LEFT_PX_FIELD_NUMBER: _ClassVar[int]
    EDGE_RIGHT_PX_FIELD_NUMBER: _ClassVar[int]
    EDGE_LEFT_MM_FIELD_NUMBER: _ClassVar[int]
    EDGE_RIGHT_MM_FIELD_NUMBER: _ClassVar[int]
    frame_id: str
    verdict: Verdict
    reason: str
    score: float
    threshold: float
    defects: _containers.RepeatedCompositeFieldContainer[Defect]
    defect_count: int
    harmless: _containers.RepeatedCompositeFieldContainer[Defect]
    mask: Mask
    inspected_fraction: float
    width: int
    height: int
    recipe: str
    recipe_version: str
    timing_ms: _containers.ScalarMap[str, float]
    coil_id: str
    pass_no: int
    side: str
    camera: str
    position_m: float
    offset_mm: float
    strip_from_mm: float
    strip_to_mm: float
    edge_left_px: float
    edge_right_px: float
    edge_left_mm: float
    edge_right_mm: float
    def __init__(self, frame_id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., score: _Optional[float] = ..., threshold: _Optional[float] = ..., defects: _Optional[_Iterable[_Union[Defect, _Mapping]]] = ..., defect_count: _Optional[int] = ..., harmless: _Optional[_Iterable[_Union[Defect, _Mapping]]] = ..., mask: _Optional[_Union[Mask, _Mapping]] = ..., inspected_fraction: _Optional[float] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., recipe: _Optional[str] = ..., recipe_version: _Optional[str] = ..., timing_ms: _Optional[_Mapping[str, float]] = ..., coil_id: _Optional[str] = ..., pass_no: _Optional[int] = ..., side: _Optional[str] = ..., camera: _Optional[str] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ..., strip_from_mm: _Optional[float] = ..., strip_to_mm: _Optional[float] = ..., edge_left_px: _Optional[float] = ..., edge_right_px: _Optional[float] = ..., edge_left_mm: _Optional[float] = ..., edge_right_mm: _Optional[float] = ...) -> None: ...

class StartCoilRequest(_message.Message):
    __slots__ = ("coil_id", "width_mm", "recipe", "grade", "pass_no")
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    WIDTH_MM_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    coil_id: str
    width_mm: float
    recipe: str
    grade: str
    pass_no: int
    def __init__(self, coil_id: _Optional[str] = ..., width_mm: _Optional[float] = ..., recipe: _Optional[str] = ..., grade: _Optional[str] = ..., pass_no: _Optional[int] = ...) -> None: ...

class EndCoilRequest(_message.Message):
    __slots__ = ("coil_id", "length_m", "pass_no")
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    LENGTH_M_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    coil_id: str
    length_m: float
    pass_no: int
    def __init__(self, coil_id: _Optional[str] = ..., length_m: _Optional[float] = ..., pass_no: _Optional[int] = ...) -> None: ...

class GetCoilRequest(_message.Message):
    __slots__ = ("coil_id", "run", "pass_no")
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    coil_id: str
    run: int
    pass_no: int
    def __init__(self, coil_id: _Optional[str] = ..., run: _Optional[int] = ..., pass_no: _Optional[int] = ...) -> None: ...

class ReviewRequest(_message.Message):
    __slots__ = ("id", "kind")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    id: int
    kind: str
    def __init__(self, id: _Optional[int] = ..., kind: _Optional[str] = ...) -> None: ...

class OverruleRequest(_message.Message):
    __slots__ = ("coil_id", "decision", "name", "reason", "grade", "run")
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    coil_id: str
    decision: str
    name: str
    reason: str
    grade: str
    run: int
    def __init__(self, coil_id: _Optional[str] = ..., decision: _Optional[str] = ..., name: _Optional[str] = ..., reason: _Optional[str] = ..., grade: _Optional[str] = ..., run: _Optional[int] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("defects", "side", "from_m", "to_m")
    DEFECTS_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    FROM_M_FIELD_NUMBER: _ClassVar[int]
    TO_M_FIELD_NUMBER: _ClassVar[int]
    defects: _containers.RepeatedScalarFieldContainer[int]
    side: str
    from_m: float
    to_m: float
    def __init__(self, defects: _Optional[_Iterable[int]] = ..., side: _Optional[str] = ..., from_m: _Optional[float] = ..., to_m: _Optional[float] = ...) -> None: ...

class Disposition(_message.Message):
    __slots__ = ("decision", "grade", "reasons", "evidence", "id", "decided_at", "overruled_by", "key")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    DECIDED_AT_FIELD_NUMBER: _ClassVar[int]
    OVERRULED_BY_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    decision: str
    grade: str
    reasons: _containers.RepeatedScalarFieldContainer[str]
    evidence: _containers.RepeatedCompositeFieldContainer[Evidence]
    id: int
    decided_at: float
    overruled_by: str
    key: str
    def __init__(self, decision: _Optional[str] = ..., grade: _Optional[str] = ..., reasons: _Optional[_Iterable[str]] = ..., evidence: _Optional[_Iterable[_Union[Evidence, _Mapping]]] = ..., id: _Optional[int] = ..., decided_at: _Optional[float] = ..., overruled_by: _Optional[str] = ..., key: _Optional[str] = ...) -> None: ...

class StripExtent(_message.Message):
    __slots__ = ("pass_no", "side", "from_mm", "to_mm")
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    FROM_MM_FIELD_NUMBER: _ClassVar[int]
    TO_MM_FIELD_NUMBER: _ClassVar[int]
    pass_no: int
    side: str
    from_mm: float
    to_mm: float
    def __init__(self, pass_no: _Optional[int] = ..., side: _Optional[str] = ..., from_mm: _Optional[float] = ..., to_mm: _Optional[float] = ...) -> None: ...

class CoilRun(_message.Message):
    __slots__ = ("coil_id", "run", "pass_no", "width_mm", "recipe", "grade", "length_m", "frames", "started_at", "first_frame_at", "last_frame_at", "ended_at", "updated_at", "number", "decision")
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    WIDTH_MM_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    LENGTH_M_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FRAME_AT_FIELD_NUMBER: _ClassVar[int]
    LAST_FRAME_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    coil_id: str
    run: int
    pass_no: int
    width_mm: float
    recipe: str
    grade: str
    length_m: float
    frames: int
    started_at: float
    first_frame_at: float
    last_frame_at: float
    ended_at: float
    updated_at: float
    number: int
    decision: str
    def __init__(self, coil_id: _Optional[str] = ..., run: _Optional[int] = ..., pass_no: _Optional[int] = ..., width_mm: _Optional[float] = ..., recipe: _Optional[str] = ..., grade: _Optional[str] = ..., length_m: _Optional[float] = ..., frames: _Optional[int] = ..., started_at: _Optional[float] = ..., first_frame_at: _Optional[float] = ..., last_frame_at: _Optional[float] = ..., ended_at: _Optional[float] = ..., updated_at: _Optional[float] = ..., number: _Optional[int] = ..., decision: _Optional[str] = ...) -> None: ...

class RecipeVersion(_message.Message):
    __slots__ = ("name", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class Coverage(_message.Message):
    __slots__ = ("fraction",)
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    fraction: float
    def __init__(self, fraction: _Optional[float] = ...) -> None: ...

class Track(_message.Message):
    __slots__ = ("pass_no", "side", "camera", "frames", "from_mm", "to_mm", "to_m")
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    FROM_MM_FIELD_NUMBER: _ClassVar[int]
    TO_MM_FIELD_NUMBER: _ClassVar[int]
    TO_M_FIELD_NUMBER: _ClassVar[int]
    pass_no: int
    side: str
    camera: str
    frames: int
    from_mm: float
    to_mm: float
    to_m: float
    def __init__(self, pass_no: _Optional[int] = ..., side: _Optional[str] = ..., camera: _Optional[str] = ..., frames: _Optional[int] = ..., from_mm: _Optional[float] = ..., to_mm: _Optional[float] = ..., to_m: _Optional[float] = ...) -> None: ...

class CoilDefect(_message.Message):
    __slots__ = ("pass_no", "side", "position_m", "offset_mm", "length_mm", "width_mm", "area_mm2", "area_px", "parts", "camera", "frame_id", "score", "crop", "id", "recorded_at", "period_m", "kind", "kind_confidence", "edge_mm", "review")
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    POSITION_M_FIELD_NUMBER: _ClassVar[int]
    OFFSET_MM_FIELD_NUMBER: _ClassVar[int]
    LENGTH_MM_FIELD_NUMBER: _ClassVar[int]
    WIDTH_MM_FIELD_NUMBER: _ClassVar[int]
    AREA_MM2_FIELD_NUMBER: _ClassVar[int]
    AREA_PX_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    CROP_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    RECORDED_AT_FIELD_NUMBER: _ClassVar[int]
    PERIOD_M_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    EDGE_MM_FIELD_NUMBER: _ClassVar[int]
    REVIEW_FIELD_NUMBER: _ClassVar[int]
    pass_no: int
    side: str
    position_m: float
    offset_mm: float
    length_mm: float
    width_mm: float
    area_mm2: float
    area_px: int
    parts: int
    camera: str
    frame_id: str
    score: float
    crop: str
    id: int
    recorded_at: float
    period_m: float
    kind: str
    kind_confidence: float
    edge_mm: float
    review: str
    def __init__(self, pass_no: _Optional[int] = ..., side: _Optional[str] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ..., length_mm: _Optional[float] = ..., width_mm: _Optional[float] = ..., area_mm2: _Optional[float] = ..., area_px: _Optional[int] = ..., parts: _Optional[int] = ..., camera: _Optional[str] = ..., frame_id: _Optional[str] = ..., score: _Optional[float] = ..., crop: _Optional[str] = ..., id: _Optional[int] = ..., recorded_at: _Optional[float] = ..., period_m: _Optional[float] = ..., kind: _Optional[str] = ..., kind_confidence: _Optional[float] = ..., edge_mm: _Optional[float] = ..., review: _Optional[str] = ...) -> None: ...

class Gap(_message.Message):
    __slots__ = ("pass_no", "side", "camera", "from_m", "to_m", "from_mm", "to_mm", "reason")
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    FROM_M_FIELD_NUMBER: _ClassVar[int]
    TO_M_FIELD_NUMBER: _ClassVar[int]
    FROM_MM_FIELD_NUMBER: _ClassVar[int]
    TO_MM_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    pass_no: int
    side: str
    camera: str
    from_m: float
    to_m: float
    from_mm: float
    to_mm: float
    reason: str
    def __init__(self, pass_no: _Optional[int] = ..., side: _Optional[str] = ..., camera: _Optional[str] = ..., from_m: _Optional[float] = ..., to_m: _Optional[float] = ..., from_mm: _Optional[float] = ..., to_mm: _Optional[float] = ..., reason: _Optional[str] = ...) -> None: ...

class Fault(_message.Message):
    __slots__ = ("pass_no", "side", "kind", "camera", "from_m", "to_m", "message")
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    FROM_M_FIELD_NUMBER: _ClassVar[int]
    TO_M_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    pass_no: int
    side: str
    kind: str
    camera: str
    from_m: float
    to_m: float
    message: str
    def __init__(self, pass_no: _Optional[int] = ..., side: _Optional[str] = ..., kind: _Optional[str] = ..., camera: _Optional[str] = ..., from_m: _Optional[float] = ..., to_m: _Optional[float] = ..., message: _Optional[str] = ...) -> None: ...

class Repeat(_message.Message):
    __slots__ = ("pass_no", "side", "period_m", "roll_diameter_mm", "offset_mm", "count", "from_m", "to_m", "roll")
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    PERIOD_M_FIELD_NUMBER: _ClassVar[int]
    ROLL_DIAMETER_MM_FIELD_NUMBER: _ClassVar[int]
    OFFSET_MM_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FROM_M_FIELD_NUMBER: _ClassVar[int]
    TO_M_FIELD_NUMBER: _ClassVar[int]
    ROLL_FIELD_NUMBER: _ClassVar[int]
    pass_no: int
    side: str
    period_m: float
    roll_diameter_mm: float
    offset_mm: float
    count: int
    from_m: float
    to_m: float
    roll: str
    def __init__(self, pass_no: _Optional[int] = ..., side: _Optional[str] = ..., period_m: _Optional[float] = ..., roll_diameter_mm: _Optional[float] = ..., offset_mm: _Optional[float] = ..., count: _Optional[int] = ..., from_m: _Optional[float] = ..., to_m: _Optional[float] = ..., roll: _Optional[str] = ...) -> None: ...

class Coil(_message.Message):
    __slots__ = ("coil_id", "run", "pass_no", "width_mm", "recipe", "grade", "length_m", "frames", "started_at", "first_frame_at", "last_frame_at", "ended_at", "updated_at", "runs", "recipes", "coverage", "tracks", "defects", "gaps", "faults", "repeats", "harmless", "number", "decision", "strip", "dismissed", "disposition", "dispositions", "line")
    class CoverageEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Coverage
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Coverage, _Mapping]] = ...) -> None: ...
    COIL_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    PASS_NO_FIELD_NUMBER: _ClassVar[int]
    WIDTH_MM_FIELD_NUMBER: _ClassVar[int]
    RECIPE_FIELD_NUMBER: _ClassVar[int]
    GRADE_FIELD_NUMBER: _ClassVar[int]
    LENGTH_M_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FRAME_AT_FIELD_NUMBER: _ClassVar[int]
    LAST_FRAME_AT_FIELD_NUMBER: _ClassVar[int]
    ENDED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    RECIPES_FIELD_NUMBER: _ClassVar[int]
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    TRACKS_FIELD_NUMBER: _ClassVar[int]
    DEFECTS_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    FAULTS_FIELD_NUMBER: _ClassVar[int]
    REPEATS_FIELD_NUMBER: _ClassVar[int]
    HARMLESS_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    STRIP_FIELD_NUMBER: _ClassVar[int]
    DISMISSED_FIELD_NUMBER: _ClassVar[int]
    DISPOSITION_FIELD_NUMBER: _ClassVar[int]
    DISPOSITIONS_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    coil_id: str
    run: int
    pass_no: int
    width_mm: float
    recipe: str
    grade: str
    length_m: float
    frames: int
    started_at: float
    first_frame_at: float
    last_frame_at: float
    ended_at: float
    updated_at: float
    runs: _containers.RepeatedCompositeFieldContainer[CoilRun]
    recipes: _containers.RepeatedCompositeFieldContainer[RecipeVersion]
    coverage: _containers.MessageMap[str, Coverage]
    tracks: _containers.RepeatedCompositeFieldContainer[Track]
    defects: _containers.RepeatedCompositeFieldContainer[CoilDefect]
    gaps: _containers.RepeatedCompositeFieldContainer[Gap]
    faults: _containers.RepeatedCompositeFieldContainer[Fault]
    repeats: _containers.RepeatedCompositeFieldContainer[Repeat]
    harmless: _containers.RepeatedCompositeFieldContainer[CoilDefect]
    number: int
    decision: str
    strip: _containers.RepeatedCompositeFieldContainer[StripExtent]
    dismissed: _containers.RepeatedCompositeFieldContainer[CoilDefect]
    disposition: Disposition
    dispositions: _containers.RepeatedCompositeFieldContainer[Disposition]
    line: str
    def __init__(self, coil_id: _Optional[str] = ..., run: _Optional[int] = ..., pass_no: _Optional[int] = ..., width_mm: _Optional[float] = ..., recipe: _Optional[str] = ..., grade: _Optional[str] = ..., length_m: _Optional[float] = ..., frames: _Optional[int] = ..., started_at: _Optional[float] = ..., first_frame_at: _Optional[float] = ..., last_frame_at: _Optional[float] = ..., ended_at: _Optional[float] = ..., updated_at: _Optional[float] = ..., runs: _Optional[_Iterable[_Union[CoilRun, _Mapping]]] = ..., recipes: _Optional[_Iterable[_Union[RecipeVersion, _Mapping]]] = ..., coverage: _Optional[_Mapping[str, Coverage]] = ..., tracks: _Optional[_Iterable[_Union[Track, _Mapping]]] = ..., defects: _Optional[_Iterable[_Union[CoilDefect, _Mapping]]] = ..., gaps: _Optional[_Iterable[_Union[Gap, _Mapping]]] = ..., faults: _Optional[_Iterable[_Union[Fault, _Mapping]]] = ..., repeats: _Optional[_Iterable[_Union[Repeat, _Mapping]]] = ..., harmless: _Optional[_Iterable[_Union[CoilDefect, _Mapping]]] = ..., number: _Optional[int] = ..., decision: _Optional[str] = ..., strip: _Optional[_Iterable[_Union[StripExtent, _Mapping]]] = ..., dismissed: _Optional[_Iterable[_Union[CoilDefect, _Mapping]]] = ..., disposition: _Optional[_Union[Disposition, _Mapping]] = ..., dispositions: _Optional[_Iterable[_Union[Disposition, _Mapping]]] = ..., line: _Optional[str] = ...) -> None: ...
