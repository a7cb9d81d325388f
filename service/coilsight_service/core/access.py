"""Who may call the server."""

import hmac

from starlette.datastructures import Headers

from coilsight.client.keys import read_key
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.settings import ServerSettings, is_loopback


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        self._key = read_key(settings.api_key_file).encode() if settings.api_key_file else None
        self._local_only = self._key is None and not settings.allow_anonymous

    def check_key(self, authorization: str) -> None:
        scheme, _, key = authorization.partition(" ")
        if self._key and not (scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode(), self._key)):
            raise Refusal(Reason.UNAUTHENTICATED, "the API key is missing or wrong: send `Authorization: Bearer KEY`")

    def check_http(self, headers: Headers) -> None:
        """Also keeps out other sites' pages, which a browser on this machine would otherwise let post to it."""
        host = headers.get("host", "localhost")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            raise Refusal(Reason.FOREIGN_ORIGIN, "pages from other origins may not call this server")
        # A page can also point its own name at 127.0.0.1, and then is of the same origin.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._local_only and not is_loopback(name):
            raise Refusal(Reason.FOREIGN_ORIGIN, "without an API key, call this server as localhost or 127.0.0.1")
        self.check_key(headers.get("authorization", ""))
