"""The package's own errors. Those of the server and the network stay redis-py's."""

import redis


class BitmillError(Exception):
    """Its message names the cause, and the remedy if there is one."""


class InputError(BitmillError):
    """A file or an option cannot be loaded. Nothing was written."""


class ShardingError(BitmillError):
    """The shards cannot give exactly the answer that one server would."""


class ServerError(BitmillError):
    """The server refused a step of a load. Its own error is the cause."""


class UnknownOutcomeError(BitmillError, redis.ConnectionError, redis.TimeoutError):
    """A write was sent and no reply came. Handlers of redis-py's network errors catch it too."""


def unknown_outcome(what: str, cause: BaseException) -> UnknownOutcomeError:
    error = UnknownOutcomeError(
        f"the outcome of {what} is unknown: it was sent once and no reply came, so the server may "
        f"or may not have run it ({cause})"
    )
    error.__cause__ = cause
    return error


def too_few_shards(shards: int) -> ShardingError:
    return ShardingError(
        f"these keys also exist in shard {shards}, so the data has more than {shards} shards; give "
        "the number that it was written with"
    )
