"""Who may see the pages."""

import hashlib
import hmac
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from ..errors import BitmillError
from ..text import to_bytes

_SHORTEST_TOKEN = 12


@dataclass(frozen=True)
class Access:
    """`host` is where the explorer listens, and `names` are what else it may be called."""

    host: str = "127.0.0.1"
    token: str | None = None
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        is_shared = not all(map(_is_loopback, [self.host, *self.names]))
        if is_shared and self.token is None:
            raise BitmillError(
                "other machines could reach the explorer, so it needs --token or BITMILL_TOKEN"
            )
        if self.token is not None and len(self.token) < _SHORTEST_TOKEN:
            raise BitmillError(f"a token needs at least {_SHORTEST_TOKEN} characters")

    def answers_to(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, to read its pages."""
        if _is_loopback(name) or name in map(str.lower, [self.host, *self.names]):
            return True
        is_own = _is_address(name) or name == socket.gethostname().lower()
        return is_own and not _is_loopback(self.host)

    @property
    def cookie(self) -> str:
        """What a browser keeps once it has given the token."""
        return _digest(self.token or "")

    def admits(self, token: str = "", cookie: str = "") -> bool:
        proofs = (_digest(token), cookie)
        is_proven = any(hmac.compare_digest(to_bytes(one), self.cookie.encode()) for one in proofs)
        return self.token is None or is_proven


def _digest(token: str) -> str:
    return hashlib.sha256(b"bitmill explorer " + to_bytes(token)).hexdigest()


def _is_address(name: str) -> bool:
    try:
        return bool(ip_address(name).version)
    except ValueError:
        return False


def _is_loopback(name: str) -> bool:
    return name == "localhost" or (_is_address(name) and ip_address(name).is_loopback)
