"""Tells the module's own formats from other strings by their first bytes, as the module does."""

from typing import Literal

HEAD_BYTES = 16
_SIGNATURES: dict[Literal["sparse", "bloom"], bytes] = {
    "sparse": b"\x89BMROAR\n\xd3\x5e\x1c\xa7\x64\xf0\x9b\x2d",
    "bloom": b"\x89BMBLOM\n\x4a\xe1\x97\x38\xbc\x05\x72\xce",
}


def signed_as(head: bytes) -> Literal["sparse", "bloom"] | None:
    """Either half of a signature is enough. A number key is signed as a sparse one."""
    for name, signature in _SIGNATURES.items():
        if head[:8] == signature[:8] or head[8:16] == signature[8:]:
            return name
    return None
