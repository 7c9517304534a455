"""The server behind the pages, and what it was last seen to hold."""

import threading
import time
from urllib.parse import urlsplit

import redis

from ..catalogue import Catalogue, scan
from ..catalogue.scanning import Progress
from ..client import Bitmill
from ..errors import BitmillError
from .views import Openings

# What a report or the server may rightly answer with. Any other error is a bug.
REFUSALS = (BitmillError, redis.RedisError, redis.RedisClusterException)
# So that a page left open overnight finds the new day's keys.
_LONGEST_KEPT_SECONDS = 600


class Database:
    def __init__(self, mill: Bitmill, url: str, progress: Progress | None = None):
        self.mill = mill
        parts = urlsplit(url)
        # A password stands before the host or in the query.
        self.name = parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")
        self._lock = threading.Lock()
        self.refresh(progress)

    def refresh(self, progress: Progress | None = None) -> None:
        catalogue = scan(self.mill, progress)
        self._catalogue, self.openings, self._scanned = catalogue, Openings(catalogue), time.time()

    @property
    def age(self) -> float:
        """The seconds since the keys were listed."""
        return time.time() - self._scanned

    @property
    def catalogue(self) -> Catalogue:
        with self._lock:
            if self.age > _LONGEST_KEPT_SECONDS:
                self.refresh()
            return self._catalogue

    def sentence(self, error: Exception) -> str:
        """One of `REFUSALS`, for a reader who may not know Redis."""
        text = str(error).rstrip(".")
        if isinstance(error, redis.AuthenticationError | redis.exceptions.NoPermissionError):
            text = f"the server does not let the explorer's user do this: {text}"
        elif isinstance(error, _LOST):
            text = f"the server at {self.name} does not answer: {text}"
        elif not isinstance(error, BitmillError):
            text = f"the server refused: {text}"
        return text[:1].upper() + text[1:] + "." * (not text.endswith("?"))


_LOST = (redis.ConnectionError, redis.TimeoutError, redis.RedisClusterException)
