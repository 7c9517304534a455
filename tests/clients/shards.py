"""Compares the sharding example with one server. Usage: shards.py CLUSTER_PORT SERVER_PORT

For each line of input it asks every question, and prints "right" or "retry". A wrong answer, or an
error that is not retryable, ends it.
"""

import random
import sys

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry
from sharded import Sharded

RETRYABLE = (
    exceptions.ClusterError,
    exceptions.ConnectionError,
    exceptions.RedisClusterException,
    exceptions.TryAgainError,
)
DAYS = "active:{}:[2024-06-01..2024-06-04]"
QUESTIONS = [
    ("BM.COUNT", "atleast(2, days)", DAYS),
    ("BM.MEMBERS", "AFTER", "100", "LIMIT", "50", "AND", DAYS),
    ("BM.SERIES", "any(last(2, day))", DAYS),
    ("BM.RETENTION", "FIRST", "KEYS", DAYS, DAYS),
    ("BM.FUNNEL", "STRICT", "KEYS", DAYS, DAYS),
    ("BM.HISTOGRAM", "KEYS", DAYS),
    ("BM.SPLIT", "1", DAYS, "TOP", "2", "COUNT", "atleast(2, days)", DAYS),
]

# The caller asks again until the answers are right, so the client need not wait and retry as well.
impatient = Retry(NoBackoff(), 1)
sharded = Sharded(
    redis.RedisCluster("127.0.0.1", int(sys.argv[1]), decode_responses=True, retry=impatient)
)
single = redis.Redis("127.0.0.1", int(sys.argv[2]), decode_responses=True)
random.seed(1)
for day in range(1, 5):
    for user in random.sample(range(2000), 500):
        sharded.mark(f"active:{{}}:2024-06-0{day}", user)
        single.setbit(f"active:{{}}:2024-06-0{day}", user, 1)

for _ in sys.stdin:
    outcome = "right"
    for question in QUESTIONS:
        try:
            assert sharded.total(*question) == single.execute_command(*question), question
        except RETRYABLE:
            outcome = "retry"
    print(outcome, flush=True)
