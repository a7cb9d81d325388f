"""Sends frames to Coilsight servers over gRPC."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack

import grpc

from coilsight.client.wire import from_reply, to_dict
from coilsight.errors import InputError, ServerError
from coilsight.frames.frame import FrameLike, Origin, as_frame, origin_of, printable_path, read_file
from coilsight.inspection.result import Result
from coilsight.v1 import inspection_pb2 as pb
from coilsight.v1.inspection_pb2_grpc import InspectionStub

T = TypeVar("T")

CHANNEL_OPTIONS = (
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.min_reconnect_backoff_ms", 4000),  # despite its name, how long a connection may take to open
    # A server that is frozen answers no ping. Servers allow one every 5 s.
    ("grpc.keepalive_time_ms", 6_000),
    ("grpc.keepalive_timeout_ms", 4_000),
    ("grpc.http2.ping_timeout_ms", 4_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.use_local_subchannel_pool", 1),
)
# A stream stays on the server that it started on, so streams are renewed to let the balancer reach new servers.
STREAM_LIFE_S = 2.0
RETRY_PAUSE_S = 0.1
RETRIED = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


@dataclass(frozen=True, eq=False)
class FrameFile(Origin):
    """An image file with its place on the coil. It is sent as it is, and decoded by the server."""

    path: str | PathLike[str]


class Options(TypedDict, total=False):
    recipe: str | None
    mask: Literal["rle", "none"]
    max_defects: int | None
    bit_depth: int | None
    deadline_ms: float | None


class _Lane:
    """A stream with at most one frame in flight, so that a broken one has exactly that frame to send again."""

    def __init__(self, stub: InspectionStub, metadata: tuple[tuple[str, str], ...], timeout_s: float) -> None:
        self._requests: SimpleQueue[pb.InspectRequest | None] = SimpleQueue()
        self.renew_at = time.monotonic() + STREAM_LIFE_S
        self._replies = stub.InspectStream(
            iter(self._requests.get, None), metadata=metadata, timeout=STREAM_LIFE_S + timeout_s
        )

    def call(self, request: pb.InspectRequest) -> pb.InspectReply:
        self._requests.put(request)
        reply: pb.InspectReply = next(self._replies)
        return reply

    def close(self) -> None:
        self._requests.put(None)


class Client:
    """Spreads frames over every address of `server`, and sends a frame again when its server goes away.

    A frame that the server cannot judge gives an `undecided` result. `ServerError` is raised when no server has been
    reachable for `reconnect_s`, when one refuses the key, or when a reply takes longer than `timeout_s`.
    """

    def __init__(
        self,
        server: str = "127.0.0.1:50051",
        *,
        api_key: str | None = None,
        tls: bool = False,
        tls_ca: str | PathLike[str] | None = None,
        timeout_s: float = 120.0,
        reconnect_s: float = 10.0,
    ) -> None:
        self.server, self._timeout_s, self._reconnect_s = server, timeout_s, reconnect_s
        if tls or tls_ca:
            credentials = grpc.ssl_channel_credentials(Path(tls_ca).read_bytes() if tls_ca else None)
            self._channel = grpc.secure_channel(server, credentials, CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(server, CHANNEL_OPTIONS)
        self._stub = InspectionStub(self._channel)
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        self._idle: SimpleQueue[_Lane] = SimpleQueue()

    def inspect(self, frame: FrameLike | FrameFile, **options: Unpack[Options]) -> Result:
        """A path is sent as the file that it is, with its name as `frame_id`; an array or a `Frame` as raw pixels."""
        return self._call(_request(frame, options))

    def stream(
        self, frames: Iterable[FrameLike | FrameFile], *, in_flight: int = 8, **options: Unpack[Options]
    ) -> Iterator[Result]:
        """One result for each frame, in order, as soon as it is known. A frame is copied before the next is taken."""
        pending: SimpleQueue[Future[Result] | None] = SimpleQueue()
        room, abandoned = threading.Semaphore(in_flight), threading.Event()

        def feed(pool: ThreadPoolExecutor) -> None:
            try:
                for frame in frames:
                    try:
                        work = partial(self._call, _request(frame, options))
                    except InputError as error:
                        work = partial(Result, reason=str(error))
                    room.acquire()
                    if abandoned.is_set():
                        return
                    pending.put(pool.submit(work))
            except Exception as error:  # the caller's own, raised after the results that precede it
                failed: Future[Result] = Future()
                failed.set_exception(error)
                pending.put(failed)
            finally:
                pending.put(None)

        pool = ThreadPoolExecutor(in_flight)
        threading.Thread(target=feed, args=(pool,), daemon=True).start()
        try:
            for future in iter(pending.get, None):
                result = future.result()
                room.release()
                yield result
        finally:
            abandoned.set()
            room.release()
            pool.shutdown(wait=False)

    def start_coil(
        self,
        coil_id: str,
        width_mm: float,
        *,
        recipe: str | None = None,
        grade: str | None = None,
        pass_no: int | None = None,
    ) -> dict[str, Any]:
        """Opens a run, and gives its summary. Starting the open run again changes nothing."""
        request = pb.StartCoilRequest(coil_id=coil_id, width_mm=width_mm, recipe=recipe, grade=grade, pass_no=pass_no)
        return self._ask(self._stub.StartCoil, request)

    def end_coil(self, coil_id: str, length_m: float, *, pass_no: int | None = None) -> dict[str, Any]:
        return self._ask(self._stub.EndCoil, pb.EndCoilRequest(coil_id=coil_id, length_m=length_m, pass_no=pass_no))

    def coil(self, coil_id: str, *, run: int | None = None, pass_no: int | None = None) -> dict[str, Any]:
        """A run's report, as REST gives it: by default, the latest."""
        return self._ask(self._stub.GetCoil, pb.GetCoilRequest(coil_id=coil_id, run=run, pass_no=pass_no))

    def review(self, defect_id: int, kind: str | None) -> None:
        """Says what a defect is: a kind, "good", or None to take a review back."""
        self._ask(self._stub.ReviewDefect, pb.ReviewRequest(id=defect_id, kind=kind))

    def overrule(
        self, coil_id: str, decision: str, *, name: str, reason: str, grade: str | None = None, run: int | None = None
    ) -> dict[str, Any]:
        """Replaces a run's disposition with that of the person named, and gives the new one."""
        request = pb.OverruleRequest(coil_id=coil_id, decision=decision, name=name, reason=reason, grade=grade, run=run)
        return self._ask(self._stub.OverruleCoil, request)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, method: Any, request: Any) -> dict[str, Any]:
        return to_dict(self._retried(partial(method, request, metadata=self._metadata, timeout=self._timeout_s)))

    def _call(self, request: pb.InspectRequest) -> Result:
        def attempt() -> pb.InspectReply:
            lane = self._take_lane()
            try:
                reply = lane.call(request)
            except grpc.RpcError:
                lane.close()
                raise
            self._idle.put(lane)
            return reply

        return from_reply(self._retried(attempt))

    def _retried(self, attempt: Callable[[], T]) -> T:
        give_up_at = None
        while True:
            try:
                return attempt()
            except grpc.RpcError as error:
                give_up_at = give_up_at or time.monotonic() + self._reconnect_s
                if error.code() not in RETRIED or time.monotonic() > give_up_at:
                    raise ServerError(f"{self.server}: {error.code().name}: {error.details()}") from None
                time.sleep(RETRY_PAUSE_S)

    def _take_lane(self) -> _Lane:
        with suppress(Empty):
            while (lane := self._idle.get_nowait()).renew_at < time.monotonic():
                lane.close()
            return lane
        return _Lane(self._stub, self._metadata, self._timeout_s)


def _request(source: FrameLike | FrameFile, options: Options) -> pb.InspectRequest:
    if isinstance(source, str | PathLike):
        source = FrameFile(source)
    if isinstance(source, FrameFile):
        origin = origin_of(source)
        origin["frame_id"] = source.frame_id or printable_path(Path(source.path).name)
        return pb.InspectRequest(encoded=read_file(source.path), **origin, **options)
    frame = as_frame(source, options.get("bit_depth"))
    request = pb.InspectRequest(**origin_of(frame), **options)
    request.raw.height, request.raw.width = frame.pixels.shape
    request.raw.data = frame.pixels.tobytes()
    return request
