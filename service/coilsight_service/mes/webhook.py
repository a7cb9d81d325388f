"""Delivers the outbox: at least once and in order, signed as the Standard Webhooks specification has it."""

import json
import logging
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sql
import urllib3
from standardwebhooks.webhooks import Webhook as Signer

from coilsight.client.keys import read_key
from coilsight.errors import InputError
from coilsight_service.core.chores import Chore
from coilsight_service.core.metrics import Metrics
from coilsight_service.storage import outbox, tables
from coilsight_service.storage.database import Database

log = logging.getLogger(__name__)

POLL_S = 0.25
TIMEOUT_S = 10
CLAIM_S = TIMEOUT_S + 5  # for which the other servers leave a message to the one that is sending it
RETRY_S = 0.5, 30  # the pause doubles from the first to the second


def read_signer(path: Path) -> Signer:
    try:
        return Signer(read_key(path))
    except ValueError as error:
        raise InputError(f"{path} must hold a secret in base64, as `openssl rand -base64 32` writes one") from error


class Webhook:
    def __init__(self, url: str, signer: Signer, database: Database, metrics: Metrics) -> None:
        self._url, self._signer, self._database, self._metrics = url, signer, database, metrics
        self._http = urllib3.PoolManager(retries=False, timeout=urllib3.Timeout(total=TIMEOUT_S))
        self.error: str | None = None
        self._chore = Chore("webhook", POLL_S, self._deliver_next)

    def close(self) -> None:
        self._chore.close()
        self._http.clear()

    def _deliver_next(self) -> bool:
        now = time.time()
        with self._database.reading() as connection:
            message = outbox.oldest(connection)
            self._metrics.outbox_waiting.set(outbox.waiting(connection) if message else 0)
        self._metrics.outbox_age.set(now - message.created_at if message else 0)
        self.error = message.error if message else None
        if message is None or message.next_at > now:
            return False
        with self._database.writing() as connection:
            unclaimed = tables.outbox.c.next_at == message.next_at
            if not outbox.change(connection, message, unclaimed, next_at=now + CLAIM_S):
                return False
        self.error = error = self._send(message)
        self._metrics.webhooks.labels("failed" if error else "delivered").inc()
        if error and not message.error:
            log.error("the MES did not take a disposition, which will be sent again: %s", error)
        pause_s = min(RETRY_S[0] * 2 ** min(message.attempts, 16), RETRY_S[1])
        result = {"next_at": time.time() + pause_s} if error else {"delivered_at": time.time()}
        with self._database.writing() as connection:
            outbox.change(connection, message, attempts=message.attempts + 1, error=error, **result)
        return not error

    def _send(self, message: sql.Row[Any]) -> str | None:
        """Returns what went wrong, without the URL, which may hold a secret."""
        now, created = datetime.now(UTC), datetime.fromtimestamp(message.created_at, UTC).isoformat()
        about = {"id": message.message_id, "sequence": message.id, "type": "coil.disposition", "timestamp": created}
        body = json.dumps(about | {"data": json.loads(message.data)})
        login = urllib3.util.parse_url(self._url).auth
        headers = {
            "content-type": "application/json",
            "webhook-id": message.message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.message_id, now, body),
        } | urllib3.make_headers(basic_auth=login and unquote(login))
        try:
            reply = self._http.request("POST", self._url, body=body, headers=headers, preload_content=False)
        except urllib3.exceptions.HTTPError as error:
            return f"it cannot be reached ({type(error).__name__})"
        reply.close()
        return None if reply.status // 100 == 2 else f"it answered {reply.status}"
