"""How one definition of a method serves the blocking client, asyncio and pipelines.

A method returns a plan, and its decorator hands that to the object's `_perform`. The rest of this
file tells a type checker what the caller then gets: the result, an awaitable, or a `Pending`.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, overload

from .pipelines import Pending
from .plans import Plan
from .results import Split
from .table import Report
from .text import Word

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=Report | int)


class Blocking:
    """The mode in which a method gives its result."""


class Awaiting:
    """The mode in which it gives a coroutine."""


class Queueing:
    """The mode in which it gives a `Pending`."""


Mode = TypeVar("Mode", Blocking, Awaiting, Queueing)


class Caller(ABC, Generic[Mode]):
    @abstractmethod
    def _plan(self, command: str, *arguments: Word) -> Plan[Any]:
        """The plan that gives the command's typed result."""

    @abstractmethod
    def _perform(self, plan: Plan[Any]) -> Any: ...


class SplitCaller(Caller[Mode]):
    """One whose reports give a `Split` of their results."""


class _Operation(Protocol[P, T]):
    @overload
    def __get__(self, on: Caller[Blocking], _: Any) -> Callable[P, T]: ...
    @overload
    def __get__(self, on: Caller[Awaiting], _: Any) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, on: Caller[Queueing], _: Any) -> Callable[P, Pending[T]]: ...


class _Report(Protocol[P, R]):
    @overload
    def __get__(self, on: SplitCaller[Blocking], _: Any) -> Callable[P, Split[R]]: ...
    @overload
    def __get__(
        self, on: SplitCaller[Awaiting], _: Any
    ) -> Callable[P, Coroutine[Any, Any, Split[R]]]: ...
    @overload
    def __get__(self, on: SplitCaller[Queueing], _: Any) -> Callable[P, Pending[Split[R]]]: ...
    @overload
    def __get__(self, on: Caller[Blocking], _: Any) -> Callable[P, R]: ...
    @overload
    def __get__(self, on: Caller[Awaiting], _: Any) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, on: Caller[Queueing], _: Any) -> Callable[P, Pending[R]]: ...


def operation(method: Callable[Concatenate[Any, P], Plan[T]]) -> _Operation[P, T]:
    return _performing(method)  # type: ignore[no-any-return]


def report(method: Callable[Concatenate[Any, P], Plan[R]]) -> _Report[P, R]:
    """An operation that can also run once for each segment."""
    return _performing(method)  # type: ignore[no-any-return]


def _performing(method: Callable[..., Plan[Any]]) -> Any:
    @functools.wraps(method)
    def perform(self: Caller[Any], /, *arguments: Any, **options: Any) -> Any:
        return self._perform(method(self, *arguments, **options))

    return perform
