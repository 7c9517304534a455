"""Carries out plans on an asyncio redis-py client, by the rules of `delivery`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import Any, TypeVar

from redis import ConnectionError
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.cluster import ClusterNode
from redis.exceptions import RedisClusterException

from ..connection import AS_BYTES, Reply
from ..delivery import NETWORK_ERRORS, REFUSALS, Delivery, by_node, note_failure, pauses
from ..plans import Plan, Run
from ..syntax import Request

Client = Redis | RedisCluster
T = TypeVar("T")


async def perform(client: Client, plan: Plan[T]) -> T:
    run = Run(plan)
    while run.round:
        if run.round.seconds_to_wait:
            await asyncio.sleep(run.round.seconds_to_wait)
        run.resume(await _exchange(client, run.round.requests))
    return run.result()


async def _exchange(client: Client, requests: Sequence[Request]) -> list[Reply]:
    await client.initialize()
    cluster = client if isinstance(client, RedisCluster) else None
    deliveries = [Delivery(request, cluster is not None) for request in requests]
    await _attempt(client, deliveries)
    for seconds in pauses(client, cluster is not None):
        if not (due := [delivery for delivery in deliveries if delivery.is_due]):
            break
        await asyncio.sleep(seconds)
        if cluster:
            with suppress(RedisClusterException):  # The attempt then fails for the same reason.
                await cluster.nodes_manager.initialize()
        await _attempt(client, due)
    return [delivery.outcome for delivery in deliveries]


async def _attempt(client: Client, deliveries: list[Delivery]) -> None:
    if not isinstance(client, RedisCluster):
        if deliveries:
            await _send_and_read(client, _connection(client), deliveries)
        return
    groups = by_node(client, deliveries)
    await asyncio.gather(*(_send_and_read(n, _node_connection(n), group) for n, group in groups))
    for node, group in groups:
        for delivery in filter(lambda delivery: delivery.is_migrating, group):
            delivery.leave()
            try:
                reply = client.execute_command(*delivery.command, target_nodes=node, **AS_BYTES)
                await _answer(delivery, reply)
            except NETWORK_ERRORS as error:
                note_failure([delivery], error)


async def _send_and_read(
    server: Redis | ClusterNode, borrowed: AbstractAsyncContextManager[Any], group: list[Delivery]
) -> None:
    try:
        async with borrowed as connection:
            await connection.connect()
            await connection.check_health()
            packed = connection.pack_commands([delivery.command for delivery in group])
            for delivery in group:
                delivery.leave()
            try:
                await connection.send_packed_command(packed, check_health=False)
                for delivery in group:
                    name = delivery.request.command
                    await _answer(delivery, server.parse_response(connection, name, **AS_BYTES))
            except BaseException:
                await connection.disconnect(nowait=True)  # Its next user must not read the rest.
                raise
    except NETWORK_ERRORS as error:
        note_failure(group, error)


async def _answer(delivery: Delivery, reply: Any) -> None:
    try:
        delivery.answer(await reply)
    except REFUSALS as error:
        delivery.answer(error)


@asynccontextmanager
async def _connection(server: Redis) -> AsyncIterator[Any]:
    own = server.connection
    async with server._single_conn_lock if own else nullcontext():
        connection = own or await server.connection_pool.get_connection()
        try:
            yield connection
        finally:
            if not own:
                await server.connection_pool.release(connection)


@asynccontextmanager
async def _node_connection(node: ClusterNode) -> AsyncIterator[Any]:
    connection = node.acquire_connection()
    try:
        # Unlike a pool, a node hands out a connection that the server has closed meanwhile.
        is_stale = True
        with suppress(ConnectionError):
            is_stale = connection.is_connected and await connection.can_read()
        if is_stale:
            await connection.disconnect(nowait=True)
        yield connection
    finally:
        node.release(connection)
