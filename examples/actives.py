"""Actives and a Bloom filter with redis-py. Usage: python actives.py PORT"""

import sys
from typing import Any

import redis

# redis-py has no types for a module's commands.
client: Any = redis.Redis(host="127.0.0.1", port=int(sys.argv[1]), decode_responses=True)

for day, user in [("2024-06-01", 7), ("2024-06-02", 7), ("2024-06-02", 8)]:
    client.setbit(f"active:{day}", user, 1)

print(client.execute_command("BM.COUNT", "OR", "active:[2024-06-01..2024-06-30]"))
print(dict(client.execute_command("BM.SERIES", "day", "active:[2024-06-01..2024-06-02]")))

client.bf().add("seen", "ada@example.com")
print(bool(client.bf().exists("seen", "ada@example.com")))
