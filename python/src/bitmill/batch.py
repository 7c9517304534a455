"""What the blocking and the asyncio `Pipeline` share: all but the waiting."""

from typing import Any

from .calling import Queueing
from .methods import Methods
from .pipelines import Pending, is_pipeline, queue
from .plans import Plan, checked


class Batch(Methods[Queueing]):
    """Each method gives a `Pending`, and nothing is sent before `execute()`."""

    def __init__(self, shards: int | None, transaction: bool):
        super().__init__(shards)
        self._is_transaction = transaction
        self._queued: list[tuple[Plan[Any], Pending[Any]]] = []

    def __len__(self) -> int:
        return len(self._queued)

    def __bool__(self) -> bool:
        return True

    def reset(self) -> None:
        """Drops what is queued."""
        self._queued = []

    def _perform(self, plan: Plan[Any]) -> Pending[Any]:
        self._queued.append((plan, pending := Pending[Any]()))
        return pending

    def _take(self) -> tuple[list[Plan[Any]], list[Pending[Any]]]:
        queued, self._queued = self._queued, []
        return [plan for plan, _ in queued], [pending for _, pending in queued]

    def _as_transaction(self, redis: Any, plans: list[Plan[Any]]) -> Any:
        pipeline = redis.pipeline(transaction=True)
        is_pipeline(pipeline, self.shards)
        for plan in plans:
            queue(pipeline, plan)
        return pipeline


def settled(pendings: list[Pending[Any]], results: list[Any], raise_on_error: bool) -> list[Any]:
    for pending, result in zip(pendings, results, strict=True):
        pending.settle(result)
    return checked(results) if raise_on_error else results
