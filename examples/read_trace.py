"""Prints the calls and notes of a urr trace as JSON Lines, with none of urr's code.

    pip install flatbuffers xxhash zstandard
    flatc --python --gen-object-api --gen-onefile --gen-all -o generated SCHEMA/*.fbs
    PYTHONPATH=generated python read_trace.py run.urr

It follows docs/trace-format.md. To stay short, it holds the whole trace in memory.
"""
# mypy: disable-error-code="import-not-found"

import hashlib
import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import calls_generated as calls
import container_generated as container
import notes_generated as notes
import xxhash
import zstandard

FILE_HEADER = struct.Struct("<8sIIQ")
FRAME_HEADER = struct.Struct("<4sBBxxIIQQ")
BATCH, DATA, RETURNS, INDEX, OPEN_CALLS = 1, 2, 3, 4, 5
ZSTD = 1


def unpack(schema: Any, table: str, buffer: bytes) -> Any:
    """flatc's class that ends in T holds a table's fields as attributes."""
    return getattr(schema, table + "T").InitFromObj(getattr(schema, table).GetRootAs(buffer))


def names_in(enum: Any) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("__")}


def checksum(data: bytes, seed: int = 0) -> int:
    return int(xxhash.xxh3_128_intdigest(data, seed)) % 2**64


def frames(file: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yields each frame's kind, its `first` and its body, up to the index or the first bad one."""
    magic, _, oldest_reader, stated = FILE_HEADER.unpack_from(file.ljust(FILE_HEADER.size))
    if magic != b"\x89URR\r\n\x1a\n" or stated != checksum(file[:16]):
        sys.exit("this is no urr trace")
    if oldest_reader > 1:
        sys.exit(f"this trace needs a reader of version {oldest_reader}")
    at = FILE_HEADER.size
    while at + FRAME_HEADER.size <= len(file):
        _, kind, codec, size, raw_size, first, stated = FRAME_HEADER.unpack_from(file, at)
        body = file[at + FRAME_HEADER.size : at + FRAME_HEADER.size + size]
        if stated != checksum(body, checksum(file[at : at + 24])):
            break
        yield kind, first, zstandard.decompress(body, raw_size) if codec == ZSTD else body
        if kind == INDEX:
            return
        at += FRAME_HEADER.size + size
    print(f"the trace is cut or damaged at byte {at}", file=sys.stderr)


def varints(column: Any) -> Iterator[int]:
    value = shift = 0
    for byte in bytes(column):
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


def plain(value: Any, data: bytearray) -> Any:
    """Turns flatc's objects into what JSON holds. A payload becomes its size and its SHA-256."""
    if hasattr(value, "tolist"):  # With NumPy installed, vectors of numbers are arrays.
        return value.tolist()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list) and value and isinstance(value[0], calls.ExtentT | notes.ExtentT):
        payload = b"".join(data[part.offset : part.offset + part.size] for part in value)
        return {"bytes": len(payload), "sha256": hashlib.sha256(payload).hexdigest()}
    if isinstance(value, list):
        return [plain(item, data) for item in value]
    if hasattr(value, "__dict__"):
        return {name: plain(field, data) for name, field in vars(value).items()}
    return value


def records(file: bytes) -> Iterator[dict[str, Any]]:
    data, batches, late_returns = bytearray(), [], {}
    open_calls: list[tuple[int, Any]] = []
    for kind, first, body in frames(file):
        if kind == DATA:
            data += body
        elif kind == BATCH:
            batches.append((first, unpack(container, "Batch", body)))
            open_calls = []
        elif kind in (OPEN_CALLS, INDEX):
            open_calls = [(first, unpack(container, "Batch", body))] if kind != INDEX else []
        elif kind == RETURNS:
            for late in unpack(container, "Returns", body).returns:
                late_returns[late.call] = (late.result, late.exit)

    functions, results = names_in(calls.Function), names_in(calls.ur_result_t)
    kinds_of_note = names_in(notes.Body)
    for number, batch in batches + open_calls:
        columns = (batch.threads, batch.entries, batch.durations, batch.results)
        stamps = zip(*map(varints, columns), strict=True)
        buffer, at, entry = bytes(batch.records), 0, 0
        while at < len(buffer):
            end = at + 4 + int.from_bytes(buffer[at : at + 4], "little")
            record, at = buffer[at + 4 : end], end
            function = calls.Call.GetRootAs(record).Function()
            if function == 0:
                note = unpack(notes, "Note", record)
                yield {"note": kinds_of_note.get(note.bodyType), "fields": plain(note.body, data)}
                continue
            thread, zigzag, duration, outcome = next(stamps)
            entry += (zigzag >> 1) ^ -(zigzag & 1)
            returned = (outcome - 1, entry + duration) if outcome else late_returns.get(number)
            arguments = unpack(calls, functions[function], record)
            del arguments.function
            yield {
                "call": number,
                "thread": thread,
                "function": functions[function],
                "args": plain(arguments, data),
                "result": results.get(returned[0], returned[0]) if returned else None,
                "entry": entry,
                "exit": returned[1] if returned else None,
            }
            number += 1


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for line in records(Path(sys.argv[1]).read_bytes()):
        print(json.dumps(line))
