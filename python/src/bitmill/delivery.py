"""Where a request goes, and whether it may be sent again.

redis-py sends any command again when its reply is late or lost. That would apply an increment
twice, and pile a long report on the server. So `wire` borrows the client's connections, and these
rules take the place of its retries. Connecting is still retried as the client says.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from redis import exceptions

from .connection import Reply, decoded
from .errors import unknown_outcome
from .syntax import Request, with_keys_word
from .text import to_bytes

NETWORK_ERRORS = (exceptions.ConnectionError, exceptions.TimeoutError)
# A cluster client gives up with a `ClusterError` on a slot that stays in migration.
REFUSALS = (exceptions.ResponseError, exceptions.ClusterError)
# A connection that breaks this soon was most likely stale, and the report cannot have been long.
_STALE_WITHIN_SECONDS = 1.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 1.0


class Delivery:
    """One request on its way. `outcome` is its reply, or an error."""

    def __init__(self, request: Request, is_for_cluster: bool):
        self.request, self.is_for_cluster = request, is_for_cluster
        words = with_keys_word(request) if is_for_cluster else request.words
        self.command: tuple[Any, ...] = (request.command, *map(to_bytes, words))
        self.outcome: Reply = None
        # Whether it still needs an answer, and so is sent in the next attempt.
        self.is_due = True
        self._sent_at: float | None = None

    @property
    def is_awaited(self) -> bool:
        return self._sent_at is not None

    @property
    def is_migrating(self) -> bool:
        """Whether a node did not run it because its slot is on its way to another."""
        is_asked = isinstance(self.outcome, exceptions.AskError | exceptions.TryAgainError)
        return is_asked and not self.is_due

    def node(self, cluster: Any) -> Any:
        request = self.request
        if isinstance(self.outcome, exceptions.MovedError):
            slot = self.outcome.slot_id
        else:
            # With no known key, the first word will do, since `MOVED` corrects a wrong guess.
            at = request.keys[0] if request.keys else request.dictionary or 0
            slot = cluster.keyslot(to_bytes("".join(request.words[at : at + 1])))
        is_read = request.may_repeat and request.command != "BM.DICTASSIGN"
        replicas = (cluster.read_from_replicas, cluster.load_balancing_strategy) if is_read else ()
        return cluster.nodes_manager.get_node_from_slot(slot, *replicas)

    def leave(self) -> None:
        """Notes that it is being sent. From now on, the server may have run it."""
        self._sent_at, self.is_due = time.monotonic(), True

    def answer(self, reply: Any) -> None:
        self.outcome, self._sent_at = decoded(reply), None
        self.is_due = self.is_for_cluster and isinstance(
            reply, exceptions.MovedError | exceptions.ClusterDownError
        )

    def fail(self, error: Exception, is_refused: bool) -> None:
        """Decides whether to send it again. `is_refused` means that it surely did not run."""
        self.outcome = error
        if self._sent_at is None:
            # Another node may have taken over. A lone server has had the client's own retries.
            self.is_due = self.is_for_cluster
        elif is_refused:
            self.is_due = True
        elif self.request.may_repeat:
            is_soon = time.monotonic() - self._sent_at < _STALE_WITHIN_SECONDS
            self.is_due = is_soon and not isinstance(error, exceptions.TimeoutError)
        else:
            self.outcome, self.is_due = unknown_outcome(self.request.command, error), False
        self._sent_at = None


def note_failure(deliveries: list[Delivery], error: Exception) -> None:
    """If a connection fails, so does each of its deliveries that has no answer yet."""
    is_refused = _is_refusal(error)
    for delivery in filter(lambda delivery: delivery.is_due, deliveries):
        delivery.fail(error, is_refused)
        is_refused = False  # The later requests may still have run.


def _is_refusal(error: Exception) -> bool:
    """redis-py reports two replies as lost connections: `LOADING`, and a demoted `READONLY`."""
    if isinstance(error, exceptions.BusyLoadingError):
        return True
    # The context alone proves nothing: it may be an error that our caller is handling.
    is_demoted = str(error).startswith("The previous master")
    return is_demoted and isinstance(error.__context__, exceptions.ReadOnlyError)


def by_node(cluster: Any, deliveries: list[Delivery]) -> list[tuple[Any, list[Delivery]]]:
    nodes, groups = {}, defaultdict[str, list[Delivery]](list)
    for delivery in deliveries:
        try:
            node = delivery.node(cluster)
        except exceptions.SlotNotCoveredError as error:
            delivery.fail(error, is_refused=True)
            continue
        nodes[node.name] = node
        groups[node.name].append(delivery)
    # Threads that borrow connections in one order cannot wait for each other in a circle.
    return [(nodes[name], groups[name]) for name in sorted(groups)]


def pauses(client: Any, is_cluster: bool) -> Iterator[float]:
    """The seconds before each further attempt. They are about as many as the client's retries."""
    yield 0
    retry = client.retry if is_cluster else client.get_retry()
    for attempt in range(max(2, retry.get_retries() if retry else 0)):
        yield min(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 16), _LONGEST_PAUSE_SECONDS)
