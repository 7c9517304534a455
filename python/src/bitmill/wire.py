"""Carries out plans on a blocking redis-py client, by the rules of `delivery`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any, TypeVar

from redis import Redis, RedisCluster, ResponseError
from redis.exceptions import RedisClusterException

from .connection import AS_BYTES, Client, Command, Reply
from .delivery import Delivery, by_node, noting_failure, pauses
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
    for seconds in pauses(cluster):
        if not (due := [delivery for delivery in deliveries if delivery.is_due]):
            break
        if cluster:
            time.sleep(seconds)
            with suppress(RedisClusterException):  # The attempt then fails for the same reason.
                cluster.nodes_manager.initialize()
        _attempt(client, due)
    return [delivery.outcome for delivery in deliveries]


def _attempt(client: Client, deliveries: list[Delivery]) -> None:
    if not isinstance(client, RedisCluster):
        return _send_and_read([(client, deliveries)] if deliveries else [])
    groups = by_node(client, deliveries)
    _send_and_read([(client.get_redis_connection(node), group) for node, group in groups])
    for node, group in groups:
        for delivery in filter(lambda delivery: delivery.is_migrating, group):
            # Given a node, redis-py follows the migration and retries nothing else.
            with noting_failure([delivery]):
                delivery.leave()
                _answer(delivery, client.execute_command, *delivery.command, target_nodes=node)


def _send_and_read(groups: list[tuple[Redis, list[Delivery]]]) -> None:
    """Every server has its requests before any reply is read, so they all work at once."""
    with ExitStack() as borrowed:
        sent = []
        for server, group in groups:
            with noting_failure(group):
                connection = borrowed.enter_context(_connection(server, group))
                connection.check_health()
                packed = connection.pack_commands([delivery.command for delivery in group])
                for delivery in group:
                    delivery.leave()
                connection.send_packed_command(packed, check_health=False)
                sent.append((server, connection, group))
        for server, connection, group in sent:
            with noting_failure(group):
                for delivery in group:
                    _answer(delivery, server.parse_response, connection, delivery.command[0])


def _answer(delivery: Delivery, read: Any, *arguments: Any, **options: Any) -> None:
    try:
        delivery.answer(read(*arguments, **AS_BYTES, **options))
    except ResponseError as error:
        delivery.answer(error)


@contextmanager
def _connection(server: Redis, deliveries: list[Delivery]) -> Iterator[Any]:
    own = server.connection
    with server.single_connection_lock if own else nullcontext():
        connection: Any = own or server.connection_pool.get_connection()
        try:
            connection.connect()
            yield connection
        finally:
            if any(delivery.is_awaited for delivery in deliveries):
                connection.disconnect()  # Its next user must not read these replies.
            if not own:
                server.connection_pool.release(connection)
