"""Reads frames' bytes from HTTP requests, within a limit for each and a limit for all."""

import asyncio
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from coilsight.errors import InputError, TooLargeError
from coilsight_service.core.refusals import Reason, Refusal

SLOW_S = 1.0  # an upload that has taken this long is dropped, if another needs its memory


@dataclass(eq=False)
class _Upload:
    limit: asyncio.Timeout
    began: float = field(default_factory=time.monotonic)
    received: int = 0


class Uploads:
    """Counts the bytes that have come, and not those that a header promises, so a stalled upload holds nobody up."""

    def __init__(self, max_bytes: int, shared_bytes: int) -> None:
        """The largest upload of the moment does not count against `shared_bytes`."""
        self._max_bytes, self._shared_bytes = max_bytes, shared_bytes
        self._open: list[_Upload] = []  # the oldest first
        self._received = 0

    async def read(self, request: Request, limit: asyncio.Timeout) -> bytes:
        """`limit` is the timeout that the caller runs under."""
        self._open.append(upload := _Upload(limit))
        try:
            return await _body(request, self._chunks(request, upload))
        finally:
            self._forget(upload)

    def _forget(self, upload: _Upload) -> None:
        if upload in self._open:
            self._open.remove(upload)
            self._received -= upload.received

    async def _chunks(self, request: Request, upload: _Upload) -> AsyncGenerator[bytes, None]:
        too_large = f"the body is over the limit of {self._max_bytes} bytes: send the frame in parts"
        if int(request.headers.get("content-length", 0)) > self._max_bytes:
            raise TooLargeError(too_large)
        try:
            async for chunk in request.stream():
                upload.received += len(chunk)
                self._received += len(chunk) * (upload in self._open)
                if upload.received > self._max_bytes:
                    raise TooLargeError(too_large)
                if self._received > self._shared_bytes:
                    self._make_room(upload)
                yield chunk
        except ClientDisconnect as error:
            raise InputError("the upload was cut short") from error

    def _make_room(self, upload: _Upload) -> None:
        while self._open and self._received - max(one.received for one in self._open) > self._shared_bytes:
            oldest = next(one for one in self._open if one.received)
            if oldest is upload or time.monotonic() - oldest.began < SLOW_S:
                raise Refusal(Reason.OVERLOADED, "too many frames are coming in at once: send the frame again")
            if not oldest.limit.expired():
                oldest.limit.reschedule(0)
            self._forget(oldest)


async def _body(request: Request, chunks: AsyncGenerator[bytes, None]) -> bytes:
    """The body, or its part named `file` if it is a multipart form."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return b"".join([chunk async for chunk in chunks])
    parser = MultiPartParser(request.headers, chunks, max_files=1, max_fields=0)
    parser.spool_max_size = 0  # which keeps it in memory, however large
    try:
        form = await parser.parse()
    except InputError:
        raise
    except (MultiPartException, ValueError) as error:
        raise InputError(f"a form must hold one file named `file`, with options in the query: {error}") from error
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise InputError("the form has no file named `file`")
        return await file.read()
    finally:
        await form.close()
