"""Who may use the OPC UA server. Beyond loopback, every session is signed and encrypted."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.crypto import uacrypto
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole
from asyncua.server.user_managers import UserManager
from cryptography import x509

from coilsight.errors import InputError
from coilsight.frames.frame import read_file
from coilsight_service.core.access import Access, Caller, Right
from coilsight_service.settings import ServerSettings, is_loopback

ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
CALL = ua.NodeId(ua.ObjectIds.CallRequest_Encoding_DefaultBinary)


class Session(User):  # type: ignore[misc]
    def __init__(self, caller: Caller) -> None:
        super().__init__(UserRole.User, caller.key)
        self.caller = caller


def _certificate(path: Path) -> x509.Certificate:
    load = x509.load_der_x509_certificate if path.suffix.lower() == ".der" else x509.load_pem_x509_certificate
    try:
        return load(read_file(path))
    except ValueError as error:
        raise InputError(f"{path} is no certificate: it must be in PEM, or in DER and named .der") from error


class Users(UserManager):  # type: ignore[misc]
    """A client gives a key as its password, or has a certificate that is trusted."""

    def __init__(self, access: Access, settings: ServerSettings) -> None:
        self._access, self._encrypted_only = access, not is_loopback(settings.host)
        if settings.opcua_trust and not settings.opcua_trust.is_dir():
            raise InputError(f"--opcua-trust must be a folder of certificates, and {settings.opcua_trust} is none")
        files = sorted(settings.opcua_trust.glob("[!.]*")) if settings.opcua_trust else []
        self._trusted = {uacrypto.der_from_x509(_certificate(path)): path.stem for path in files}
        self._open = not (access.has_keys or settings.opcua_trust)

    def get_user(
        self, iserver: Any, username: str | None = None, password: str | None = None, certificate: Any = None
    ) -> User | None:
        # asyncua opens an unsecured channel for whoever asks, offered or not. Such a channel has no certificate.
        if self._encrypted_only and not certificate:
            return None
        # On loopback an unsecured channel may claim any certificate, so there a key is the only proof.
        if certificate in self._trusted and self._encrypted_only:
            caller: Caller | None = Caller(f"OPC UA {self._trusted[certificate]}", frozenset({Right.SEND}))
        elif self._access.has_keys:
            caller = self._access.caller(password or "")
        else:
            caller = Caller(None) if self._open or not self._encrypted_only else None
        return Session(caller) if caller else None


class Rules(SimpleRoleRuleset):  # type: ignore[misc]
    """Tells the methods who is calling, which asyncua does not."""

    def __init__(self, on_request: Callable[[Caller], None]) -> None:
        super().__init__()
        self._on_request = on_request

    def check_validity(self, user: Any, action_type_id: Any, body: Any) -> bool:
        if not isinstance(user, Session) or (action_type_id == CALL and Right.SEND not in user.caller.rights):
            return False
        self._on_request(user.caller)
        return bool(super().check_validity(user, action_type_id, body))


async def secure(server: Server, settings: ServerSettings, rules: Rules) -> None:
    policies = [ua.SecurityPolicyType.NoSecurity] if is_loopback(settings.host) else []
    if settings.opcua_cert and settings.opcua_key:
        certificate = _certificate(settings.opcua_cert)
        try:
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            await server.set_application_uri(names.get_values_for_type(x509.UniformResourceIdentifier)[0])
        except (x509.ExtensionNotFound, IndexError):
            raise InputError(f"{settings.opcua_cert} needs a URI in its subjectAltName, for OPC UA") from None
        await server.load_certificate(uacrypto.der_from_x509(certificate), "der")
        try:
            await server.load_private_key(read_file(settings.opcua_key), format="pem")
        except (ValueError, TypeError) as error:
            raise InputError(f"{settings.opcua_key} must be a PEM key without a password") from error
        policies += ENCRYPTED
    server.set_security_policy(policies, rules)
    server.set_identity_tokens([ua.AnonymousIdentityToken, ua.UserNameIdentityToken])
