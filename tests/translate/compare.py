"""Compares what two devices computed for the generated kernels."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from kernels import CODES, Module, Slot


@dataclass
class Outcome:
    kernel: str
    slot: Slot
    values: int = 0
    worst_ulp: float = 0
    failures: int = 0
    example: str = ""


def ulp_apart(slot: Slot, first: int, second: int) -> float:
    """From the bits of two floats. Any NaN equals any other."""
    bits = slot.type.bits
    infinity = {16: 0x7C00, 32: 0x7F80_0000, 64: 0x7FF0 << 48}[bits]
    sizes = [value & ~(1 << bits - 1) for value in (first, second)]
    if max(sizes) > infinity:
        return 0 if min(sizes) > infinity else math.inf
    if first >> bits - 1 == second >> bits - 1:
        return abs(sizes[0] - sizes[1])
    return sum(sizes) + (0 if slot.any_zero else 1)


def compare_slot(outcome: Outcome, where: str, expected: bytes, found: bytes) -> None:
    t = outcome.slot.type
    count = len(expected) * 8 // t.bits
    outcome.values += count // t.stride * t.width
    if expected == found:
        return
    code = CODES[t.unsigned.scalar]
    pairs = zip(
        *(struct.unpack(f"<{count}{code}", data) for data in (expected, found)), strict=True
    )
    # A packed store of 3 components has no padding to skip.
    padded = bool(outcome.slot.expression) or "vstorea" in outcome.slot.label
    padded = padded or "async" in outcome.slot.label
    for place, (first, second) in enumerate(pairs):
        if first == second or (padded and place % t.stride >= t.width):
            continue
        distance = ulp_apart(outcome.slot, first, second) if t.is_float else math.inf
        outcome.worst_ulp = max(outcome.worst_ulp, distance)
        bound = outcome.slot.ulp
        if distance == math.inf or (bound is not None and distance > bound):
            outcome.failures += 1
            shown = [
                struct.unpack_from(CODES[t.scalar], data, place * t.bits // 8)[0]
                for data in (expected, found)
            ]
            if outcome.failures <= 3:
                outcome.example += f" [{where}, value {place}: CPU {shown[0]}, GPU {shown[1]}]"


def compare(module: Module, expected: bytes, found: bytes) -> Iterator[Outcome]:
    """Both hold the output of each launch, in the module's order."""
    start = 0
    for kernel in module.kernels:
        outcomes = [Outcome(kernel.name, slot) for slot in kernel.slots]
        offsets = kernel.offsets()
        for each in kernel.ranges:
            items = min(kernel.items, math.prod(each.size))
            for outcome, offset in zip(outcomes, offsets, strict=False):
                part = slice(start + offset, start + offset + items * outcome.slot.type.size)
                compare_slot(outcome, f"groups of {each.local}", expected[part], found[part])
            start += offsets[-1]
        yield from outcomes
    if not len(expected) == len(found) == start:
        raise ValueError(
            f"{module.name}: {start} bytes were due, not {len(expected)}, {len(found)}"
        )
