"""The examples on the client's page run, in order, and their assertions hold."""

import re
from typing import Any

from servers import ROOT, Server


def test_the_examples(server: Server) -> None:
    page = (ROOT / "docs/python.md").read_text().replace("redis://127.0.0.1:6390", server.url)
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names: dict[str, Any] = {}
    for example in examples:
        exec(example, names)
    names["mill"].close()
    assert len(examples) >= 6
