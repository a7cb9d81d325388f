"""How a server is set up."""

import ipaddress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from coilsight.engines import BankSearch
from coilsight.errors import InputError
from coilsight.frames.pixels import MAX_PIXELS


def is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host).version)
    except ValueError:
        return False


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if is_address(host) else host == "localhost"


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
    keep_tiles_mb: float = 2000
    line: Path | None = None
    api_key_file: Path | None = None
    keys_file: Path | None = None
    allow_anonymous: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    modbus_port: int | None = None
    modbus_allow: str = ""
    opcua_port: int | None = None
    opcua_cert: Path | None = None
    opcua_key: Path | None = None
    opcua_trust: Path | None = None
    webhook_url: str | None = None
    webhook_secret_file: Path | None = None

    def __post_init__(self) -> None:
        exposed = not is_loopback(self.host)
        if exposed and not (self.api_key_file or self.keys_file or self.allow_anonymous):
            raise InputError(
                f"{self.host} is reachable from other machines: give --api-key-file, --keys-file, or --allow-anonymous"
            )
        for pair in ("tls_cert", "tls_key"), ("opcua_cert", "opcua_key"), ("webhook_url", "webhook_secret_file"):
            if len({bool(getattr(self, name)) for name in pair}) > 1:
                raise InputError("give both --{} and --{}".format(*pair).replace("_", "-"))
        if not self.modbus_networks and exposed and self.modbus_port is not None and not self.allow_anonymous:
            raise InputError(
                "Modbus has no key: list the PLC's addresses in --modbus-allow, to serve it beyond loopback"
            )
        if exposed and self.opcua_port is not None and not self.opcua_cert:
            raise InputError("beyond loopback, OPC UA is signed and encrypted: give --opcua-cert and --opcua-key")
        if self.webhook_url and not (self.webhook_url.startswith(("http://", "https://")) and self._webhook_host()):
            raise InputError("--webhook-url must be http://HOST/PATH or https://HOST/PATH")

    def _webhook_host(self) -> str | None:
        try:
            parts = urlsplit(self.webhook_url or "")
            return parts.hostname if parts.port != 0 else None
        except ValueError:
            return None

    @cached_property
    def modbus_networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        try:
            return list(map(ipaddress.ip_network, self.modbus_allow.replace(",", " ").split()))
        except ValueError as error:
            raise InputError(
                f"--modbus-allow takes addresses or networks, such as 10.0.0.5,10.1.0.0/24: {error}"
            ) from None

    @property
    def has_plc(self) -> bool:
        return self.modbus_port is not None or self.opcua_port is not None

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    @property
    def max_body_bytes(self) -> int:
        """Enough for the largest frame as uncompressed RGBA, with its header."""
        return 4 * self.max_pixels + 2**16
