"""Results to and from protobuf."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from coilsight.inspection.masks import MaskForm, from_run_lengths, to_png
from coilsight.inspection.result import Defect, Result, Verdict
from coilsight.v1 import inspection_pb2 as pb

VERDICTS = {pb.VERDICT_OK: Verdict.OK, pb.VERDICT_DEFECT: Verdict.DEFECT, pb.VERDICT_UNDECIDED: Verdict.UNDECIDED}
WIRE_VERDICTS = {verdict: number for number, verdict in VERDICTS.items()}


def set_fields(message: Message) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields()}


def to_dict(message: Message) -> dict[str, Any]:
    """A coil's message as REST gives it in JSON: every field, with None for those that are unset."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.name == "coverage":
            fields[field.name] = {side: to_dict(one)["fraction"] for side, one in value.items()}
        elif field.is_repeated:
            fields[field.name] = list(map(to_dict, value) if field.message_type else value)
        elif field.has_presence and not message.HasField(field.name):
            fields[field.name] = None
        else:
            fields[field.name] = to_dict(value) if field.message_type else value
    return fields


def to_reply(result: Result, mask: MaskForm) -> pb.InspectReply:
    fields: dict[str, Any] = dict(vars(result))
    fields.update(
        verdict=WIRE_VERDICTS[result.verdict], defects=map(vars, result.defects), harmless=map(vars, result.harmless)
    )
    del fields["mask"], fields["anomaly_map"]
    reply = pb.InspectReply(**fields)
    if result.mask is not None and mask == "rle":
        reply.mask.rle.size.extend(result.mask.shape)
        reply.mask.rle.counts.extend(result.run_lengths())
    elif result.mask is not None and mask == "png":
        reply.mask.png = to_png(result.mask)
    return reply


def _defects(messages: Iterable[pb.Defect]) -> tuple[Defect, ...]:
    corner: dict[str, Any] = {"x": 0, "y": 0}  # which a message leaves out where it is 0
    return tuple(Defect(**corner | set_fields(message)) for message in messages)


def from_reply(reply: pb.InspectReply) -> Result:
    runs = reply.mask.rle
    converted: dict[str, Any] = {
        "verdict": VERDICTS.get(reply.verdict, Verdict.UNDECIDED),
        "defects": _defects(reply.defects),
        "harmless": _defects(reply.harmless),
        "mask": from_run_lengths(runs.counts, *runs.size) if runs.counts else None,
        "timing_ms": dict(reply.timing_ms),
    }
    return Result(**set_fields(reply) | converted)
