"""ClickHouse for the benchmark in Rust: a line of SQL in, and a line of numbers out.

The first number is the query's time in microseconds, and the others are its answer.
"""

import sys
import time

from chdb.session import Session

with Session() as clickhouse:
    for query in sys.stdin:
        start = time.perf_counter()
        answer = str(clickhouse.query(query, "TabSeparated"))
        print(round(1e6 * (time.perf_counter() - start)), *answer.split(), flush=True)
