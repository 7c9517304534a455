"""Carries out plans on a blocking redis-py client, by the rules of `delivery`."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from redis import Redis, RedisCluster, ResponseError
from redis.exceptions import RedisClusterException

from .connection import AS_BYTES, Client, Command, Reply
from .delivery import NETWORK_ERRORS, REFUSALS, Delivery, by_node, note_failure, pauses
from .plans import Plan, Run, checked
from .syntax import Request
from .text import to_text

T = TypeVar("T")


def perform(client: Client, plan: Plan[T]) -> T:
    run = Run(plan)
    while run.round:
        if run.round.seconds_to_wait:
            time.sleep(run.round.seconds_to_wait)
        run.resume(exchange(client, run.round.requests))
    return run.result()


def send_once(client: Client, commands: Iterable[Command]) -> list[Reply]:
    """As `send_all`, for writes that are not safe to repeat. Each starts with its key."""
    requests = [Request(to_text(name), list(map(to_text, words))) for name, *words in commands]
    replies = exchange(client, requests)
    checked([reply for reply in replies if not isinstance(reply, ResponseError)])
    return replies


def exchange(client: Client, requests: Sequence[Request]) -> list[Reply]:
    """Pipelines the requests. An error stands in the list in place of its reply."""
    cluster = client if isinstance(client, RedisCluster) else None
    deliveries = [Delivery(request, cluster is not None) for request in requests]
    _attempt(client, deliveries)
    for seconds in pauses(client, cluster is not None):
        if not (due := [delivery for delivery in deliveries if delivery.is_due]):
            break
        time.sleep(seconds)
        if cluster:
            with suppress(RedisClusterException):  # The attempt then fails for the same reason.
                cluster.nodes_manager.initialize()
        _attempt(client, due)
    return [delivery.outcome for delivery in deliveries]


def _attempt(client: Client, deliveries: list[Delivery]) -> None:
    if not isinstance(client, RedisCluster):
        return _send_and_read([_Trip(client, deliveries)] if deliveries else [])
    groups = by_node(client, deliveries)
    _send_and_read([_Trip(client.get_redis_connection(node), group) for node, group in groups])
    for node, group in groups:
        for delivery in filter(lambda delivery: delivery.is_migrating, group):
            delivery.leave()
            try:
                # Given a node, redis-py follows the migration and retries nothing else.
                _answer(delivery, client.execute_command, *delivery.command, target_nodes=node)
            except NETWORK_ERRORS as error:
                note_failure([delivery], error)


class _Trip:
    """Takes some deliveries to one server and back, on a connection borrowed from its client."""

    def __init__(self, server: Redis, deliveries: list[Delivery]):
        self._server, self._deliveries = server, deliveries
        self._connection: Any = None

    def send(self) -> None:
        try:
            self._borrow()
            self._connection.check_health()
            packed = self._connection.pack_commands([each.command for each in self._deliveries])
            for delivery in self._deliveries:
                delivery.leave()
            self._connection.send_packed_command(packed, check_health=False)
        except NETWORK_ERRORS as error:
            note_failure(self._deliveries, error)

    def read(self) -> None:
        parse = self._server.parse_response
        try:
            for delivery in self._deliveries:
                if delivery.is_awaited:
                    _answer(delivery, parse, self._connection, delivery.command[0])
        except NETWORK_ERRORS as error:
            self._connection.disconnect()
            note_failure(self._deliveries, error)

    def end(self) -> None:
        if self._connection is None:
            return
        if any(delivery.is_awaited for delivery in self._deliveries):
            self._connection.disconnect()  # Its next user must not read these replies.
        if self._connection is self._server.connection:
            self._server.single_connection_lock.release()
        else:
            self._server.connection_pool.release(self._connection)

    def _borrow(self) -> None:
        if own := self._server.connection:
            self._server.single_connection_lock.acquire()
            self._connection = own
            self._connection.connect()
        else:
            self._connection = self._server.connection_pool.get_connection()


def _send_and_read(trips: list[_Trip]) -> None:
    """Every server has its requests before any reply is read, so they all work at once."""
    try:
        for trip in trips:
            trip.send()
        for trip in trips:
            trip.read()
    finally:
        for trip in trips:
            trip.end()


def _answer(delivery: Delivery, read: Any, *arguments: Any, **options: Any) -> None:
    try:
        delivery.answer(read(*arguments, **AS_BYTES, **options))
    except REFUSALS as error:
        delivery.answer(error)
