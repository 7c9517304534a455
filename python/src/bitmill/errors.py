"""The package's own errors. Those of the server and the network stay redis-py's."""


class BitmillError(Exception):
    """Its message names the cause, and the remedy if there is one."""


class InputError(BitmillError):
    """A file or an option cannot be loaded. Nothing was written."""


class ShardingError(BitmillError):
    """The shards cannot give exactly the answer that one server would."""


class ServerError(BitmillError):
    """The server refused a step of a load. Its own error is the cause."""


def too_few_shards(shards: int) -> ShardingError:
    return ShardingError(
        f"these keys also exist in shard {shards}, so the data has more than {shards} shards; give "
        "the number that it was written with"
    )
