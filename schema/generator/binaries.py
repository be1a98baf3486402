"""The fingerprints of a release's libraries, as runtime/identify.cpp computes them."""

import re
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path


def _sum_of_hashes(names: Iterable[bytes]) -> str:
    total = 0
    for name in names:
        value = 0xCBF29CE484222325
        for byte in name:
            value = (value ^ byte) * 0x100000001B3 % 2**64
        total += value
    return f"{total % 2**64:016x}"


def _symbols(library: Path, which: str) -> list[bytes]:
    listing = subprocess.run(
        ["nm", "--dynamic", which, "--just-symbols", str(library)], check=True, capture_output=True
    )
    return [symbol.split(b"@")[0] for symbol in listing.stdout.split() if symbol.startswith(b"ur")]


def _constants(elf: bytes) -> bytes:
    """Joins the loaded segments that are readable and not writable."""
    start, _, _, _, size, count = struct.unpack_from("<QQIHHH", elf, 0x20)
    headers = (struct.unpack_from("<IIQQQQ", elf, start + i * size) for i in range(count))
    return b"".join(
        elf[offset : offset + length]
        for kind, flags, offset, _, _, length in headers
        if kind == 1 and flags & 6 == 4
    )


def exports_fingerprint(loader: Path) -> str:
    """Sums the FNV-1a hashes of the exported ur* names."""
    return _sum_of_hashes(_symbols(loader, "--defined-only"))


def embedded_fingerprint(library: Path) -> str | None:
    """The same over the function names among its constants, if a loader is linked into it."""
    contents = _constants(library.read_bytes())
    if _symbols(library, "--undefined-only") or b"UR_ENABLE_LAYERS" not in contents:
        return None
    return _sum_of_hashes(set(re.findall(rb"(?<=\0)ur[A-Z][A-Za-z0-9]*(?=\0)", contents)))
