"""Who may call the server, and what each key may do."""

import hmac
import socket
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pydantic import Field, ValidationError
from starlette.datastructures import Headers

from coilsight.client.keys import read_key
from coilsight.errors import InputError
from coilsight.recipes.settings import Strict, describe
from coilsight.toml_files import read_toml
from coilsight_service.core.query import Name
from coilsight_service.core.refusals import Reason, Refusal
from coilsight_service.settings import ServerSettings, is_address, is_loopback

SINGLE_KEY = "api key"  # the name on record of the key in --api-key-file
OWN_PAGE = "a browser must reach a server without keys by its address or its own name: set keys to use another"


class Right(StrEnum):
    SEND = "send"  # frames, and a coil's start and end
    VIEW = "view"
    CHANGE = "change"  # reviews, dispositions and recipes. It includes viewing


@dataclass(frozen=True)
class Caller:
    key: str | None  # its name. None on a server without keys
    rights: frozenset[Right] = frozenset(Right)


class _Key(Strict):
    name: Name
    key: str = Field(pattern="^[!-~]+$", min_length=8)
    may: frozenset[Right] = Field(min_length=1)


class _Keys(Strict):
    keys: list[_Key] = Field(min_length=1)


def _read_keys(path: Path) -> list[tuple[str, Caller]]:
    try:
        keys = _Keys.model_validate(read_toml(path)).keys
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error.errors())}") from None
    return [(one.key, Caller(one.name, one.may | {Right.VIEW} if Right.CHANGE in one.may else one.may)) for one in keys]


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        self._keys = _read_keys(settings.keys_file) if settings.keys_file else []
        if settings.api_key_file:
            self._keys.append((read_key(settings.api_key_file), Caller(SINGLE_KEY)))
        if any(len(set(column)) < len(self._keys) for column in zip(*((k, c.key) for k, c in self._keys), strict=True)):
            raise InputError(f"{settings.keys_file}: each key, and each name, may be used only once")
        self._local_only = not (self._keys or settings.allow_anonymous)

    @property
    def has_keys(self) -> bool:
        return bool(self._keys)

    def caller(self, key: str) -> Caller | None:
        if not self._keys:
            return Caller(None)
        given = key.strip().encode(errors="replace")
        return next((caller for own, caller in self._keys if hmac.compare_digest(given, own.encode())), None)

    def check_key(self, authorization: str, right: Right | None) -> Caller:
        scheme, _, key = authorization.partition(" ")
        if not (caller := self.caller(key if scheme.lower() == "bearer" else "")):
            raise Refusal(Reason.UNAUTHENTICATED, "the API key is missing or wrong: send `Authorization: Bearer KEY`")
        if right and right not in caller.rights:
            raise Refusal(Reason.NOT_ALLOWED, f"the key {caller.key!r} may not {right}")
        return caller

    def check_http(self, headers: Headers, right: Right | None) -> Caller:
        """Also keeps out other sites' pages, which a browser on this machine would otherwise let post to it."""
        host = headers.get("host", "localhost")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            raise Refusal(Reason.FOREIGN_ORIGIN, "pages from other origins may not call this server")
        # A page can also point its own name at this machine, and then is of the same origin.
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._local_only and not is_loopback(name):
            raise Refusal(Reason.FOREIGN_ORIGIN, "without an API key, call this server as localhost or 127.0.0.1")
        from_a_page = "origin" in headers and not self._keys and right is not Right.VIEW
        if from_a_page and not (is_address(name) or name in ("localhost", socket.gethostname().lower())):
            raise Refusal(Reason.FOREIGN_ORIGIN, OWN_PAGE)
        return self.check_key(headers.get("authorization", ""), right)
