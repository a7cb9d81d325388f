"""Reads a frame's bytes from an HTTP request, within a limit."""

from collections.abc import AsyncGenerator

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from coilsight.errors import InputError, TooLargeError


async def read_upload(request: Request, max_bytes: int) -> bytes:
    """The body, or its part named `file` if it is a multipart form."""
    chunks = _limited(request, max_bytes)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return b"".join([chunk async for chunk in chunks])
    parser = MultiPartParser(request.headers, chunks, max_files=1, max_fields=0)
    parser.spool_max_size = max_bytes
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


async def _limited(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    too_large = f"the body is over the limit of {max_bytes} bytes: send the frame in parts"
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise TooLargeError(too_large)
    received = 0
    try:
        async for chunk in request.stream():
            received += len(chunk)
            if received > max_bytes:
                raise TooLargeError(too_large)
            yield chunk
    except ClientDisconnect as error:
        raise InputError("the upload was cut short") from error
