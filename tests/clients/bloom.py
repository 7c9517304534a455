"""Drives a filter through redis-py's own BF calls. Usage: bloom.py PORT PROTOCOL"""

import sys

import redis

bf = redis.Redis("127.0.0.1", int(sys.argv[1]), protocol=int(sys.argv[2])).bf()

assert bf.create("f", 0.001, 1000, expansion=4)
assert bf.add("f", "a") == 1
assert bf.madd("f", "a", "b", b"\x00\xff") == [0, 1, 1]
assert bf.exists("f", "b") == 1
assert bf.mexists("f", "a", "z") == [1, 0]
assert bf.card("f") == 3
assert bf.insert("g", ["x", "x"], capacity=5, error=0.01, noScale=True) == [1, 0]

info = bf.info("f")
if not isinstance(info, dict):
    fields = (info.capacity, info.filterNum, info.insertedNum, info.expansionRate)
else:
    names = (b"Capacity", b"Number of filters", b"Number of items inserted", b"Expansion rate")
    fields = tuple(info[name] for name in names)
assert fields == (1000, 1, 3, 4)

cursor, chunk = bf.scandump("f", 0)
while cursor:
    bf.loadchunk("copy", cursor, chunk)
    cursor, chunk = bf.scandump("f", cursor)
assert bf.mexists("copy", "a", "z") == [1, 0]

try:
    bf.info("missing")
except redis.ResponseError as error:
    print(error)
