"""Finds the SPIR-V modules that a program carries."""

import struct
from collections.abc import Iterator

MAGIC = struct.pack("<I", 0x07230203)
OP_CAPABILITY, OP_FUNCTION, OP_FUNCTION_END = 17, 54, 56


def module_end(data: bytes, start: int) -> int | None:
    """A module does not state its length, but nothing follows its last function."""
    end = None
    place = start + 20
    while place + 4 <= len(data):
        opcode, words = struct.unpack_from("<HH", data, place)
        first = place == start + 20
        if words == 0 or (first and opcode != OP_CAPABILITY):
            break
        if place == end and opcode != OP_FUNCTION:
            break
        place += 4 * words
        if opcode == OP_FUNCTION_END:
            end = place
    return end


def spirv_modules(data: bytes) -> Iterator[bytes]:
    start = data.find(MAGIC)
    while start >= 0:
        end = module_end(data, start)
        if end is not None:
            yield data[start:end]
        start = data.find(MAGIC, end or start + 1)
