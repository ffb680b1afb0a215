"""The browsers that are logged in. They are stored, so that a wall display outlasts a restart."""

import hmac
import secrets
import time
from contextlib import suppress

from phonoscope.store import Store
from phonoscope.store.database import StoreError

_KIND = "page_login"
_IDLE_S = 3600  # chosen by hand; an open page refreshes itself, and so stays logged in
_RENEW_S = 60  # chosen by hand, so that a refresh seldom costs a write


def cookie_key(store: Store) -> str:
    """It signs the cookie. Whoever reads it still has no login's token."""
    key = store.fact("page_cookie_key") or secrets.token_hex(32)
    with suppress(StoreError):  # on a full disk, logins last as long as this process
        store.set_fact("page_cookie_key", key)
    return key


class Logins:
    """Only a digest of each token is stored. A new password changes it, which ends every login."""

    def __init__(self, store: Store, password: bytes) -> None:
        self._documents, self._password = store.documents, password
        self._until = {
            digest: store.documents.load(_KIND, "", float, key=digest) or 0.0
            for _, digest in store.documents.names(_KIND)
        }

    def _digest(self, token: str) -> str:
        return hmac.new(token.encode(), self._password, "sha256").hexdigest()

    def _renew(self, digest: str) -> None:
        until = self._until[digest] = time.time() + _IDLE_S
        with suppress(StoreError):
            self._documents.save(_KIND, "", until, key=digest)

    def _end(self, digest: str) -> None:
        if self._until.pop(digest, None) is not None:
            with suppress(StoreError):
                self._documents.delete(_KIND, "", key=digest)

    def begin(self) -> str:
        for digest, until in list(self._until.items()):
            if until < time.time():
                self._end(digest)
        token = secrets.token_urlsafe(32)
        self._renew(self._digest(token))
        return token

    def holds(self, token: str) -> bool:
        digest = self._digest(token)
        left_s = self._until.get(digest, 0) - time.time()
        if 0 < left_s < _IDLE_S - _RENEW_S:
            self._renew(digest)
        return left_s > 0

    def end(self, token: str) -> None:
        self._end(self._digest(token))
