"""How a server is set up."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from coilsight.engines import BankSearch
from coilsight.errors import InputError
from coilsight.frames.pixels import MAX_PIXELS


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    recipes: Path
    host: str = "127.0.0.1"
    http_port: int = 8000
    grpc_port: int = 50051
    engine: str | None = None
    bank: BankSearch = "graph"
    threads: int | None = None
    queue_size: int = 64
    deadline_ms: float = 60_000
    hang_s: float = 60
    max_pixels: int = MAX_PIXELS
    database: str = "sqlite:///coilsight.db"
    keep_crops: int = 200_000
    keep_crops_mb: float = 1000
    line: Path | None = None
    api_key_file: Path | None = None
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        if not (is_loopback(self.host) or self.api_key_file or self.allow_anonymous):
            raise InputError(f"{self.host} is reachable from other machines: give --api-key-file, or --allow-anonymous")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError("TLS needs both --tls-cert and --tls-key")

    @property
    def max_body_bytes(self) -> int:
        """Enough for the largest frame as uncompressed RGBA, with its header."""
        return 4 * self.max_pixels + 2**16
