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
    __slots__ = ("frame_id", "encoded", "raw", "recipe", "mask", "max_defects", "bit_depth", "deadline_ms", "coil_id", "pass_no", "side", "camera", "position_m", "offset_mm")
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
    def __init__(self, frame_id: _Optional[str] = ..., encoded: _Optional[bytes] = ..., raw: _Optional[_Union[RawImage, _Mapping]] = ..., recipe: _Optional[str] = ..., mask: _Optional[str] = ..., max_defects: _Optional[int] = ..., bit_depth: _Optional[int] = ..., deadline_ms: _Optional[float] = ..., coil_id: _Optional[str] = ..., pass_no: _Optional[int] = ..., side: _Optional[str] = ..., camera: _Optional[str] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ...) -> None: ...

class Defect(_message.Message):
    __slots__ = ("x", "y", "width", "height", "area_px", "score", "position_m", "offset_mm", "length_mm", "width_mm", "area_mm2")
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
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., area_px: _Optional[int] = ..., score: _Optional[float] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ..., length_mm: _Optional[float] = ..., width_mm: _Optional[float] = ..., area_mm2: _Optional[float] = ...) -> None: ...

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
    __slots__ = ("frame_id", "verdict", "reason", "score", "threshold", "defects", "defect_count", "mask", "inspected_fraction", "width", "height", "recipe", "recipe_version", "timing_ms", "coil_id", "pass_no", "side", "camera", "position_m", "offset_mm", "edge_left_px", "edge_right_px", "edge_left_mm", "edge_right_mm")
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
    edge_left_px: float
    edge_right_px: float
    edge_left_mm: float
    edge_right_mm: float
    def __init__(self, frame_id: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., score: _Optional[float] = ..., threshold: _Optional[float] = ..., defects: _Optional[_Iterable[_Union[Defect, _Mapping]]] = ..., defect_count: _Optional[int] = ..., mask: _Optional[_Union[Mask, _Mapping]] = ..., inspected_fraction: _Optional[float] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., recipe: _Optional[str] = ..., recipe_version: _Optional[str] = ..., timing_ms: _Optional[_Mapping[str, float]] = ..., coil_id: _Optional[str] = ..., pass_no: _Optional[int] = ..., side: _Optional[str] = ..., camera: _Optional[str] = ..., position_m: _Optional[float] = ..., offset_mm: _Optional[float] = ..., edge_left_px: _Optional[float] = ..., edge_right_px: _Optional[float] = ..., edge_left_mm: _Optional[float] = ..., edge_right_mm: _Optional[float] = ...) -> None: ...
