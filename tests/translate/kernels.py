"""Describes generated OpenCL C test kernels, their inputs, and how they become SPIR-V.

A kernel evaluates many expressions. Each fills a slot of the output, with one value for each
work-item. An expression can use i (the work-item), a, b and c (values of the kernel's type, with
all the special ones), and x, y and z (tame values: from 0.5 to 4, or small integers).
"""

import math
import random
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

CODES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
    **{"long": "q", "ulong": "Q", "half": "e", "float": "f", "double": "d"},
}
FLOATS = ["half", "float", "double"]
INTEGERS = [name for name in CODES if name not in FLOATS]
WIDTHS = [1, 2, 3, 4, 8, 16]
POOL = 1024
VARIABLES = "abcxyz"


@dataclass(frozen=True)
class Type:
    scalar: str
    width: int = 1

    def __str__(self) -> str:
        return self.scalar + self.suffix

    @property
    def suffix(self) -> str:
        return "" if self.width == 1 else str(self.width)

    @property
    def bits(self) -> int:
        return 8 * struct.calcsize(CODES[self.scalar])

    @property
    def stride(self) -> int:
        return 4 if self.width == 3 else self.width

    @property
    def size(self) -> int:
        return self.stride * self.bits // 8

    @property
    def is_float(self) -> bool:
        return self.scalar in FLOATS

    @property
    def signed(self) -> "Type":
        return self.of({8: "char", 16: "short", 32: "int", 64: "long"}[self.bits])

    @property
    def unsigned(self) -> "Type":
        return self.of("u" + self.signed.scalar)

    def of(self, scalar: str) -> "Type":
        return Type(scalar, self.width)


@dataclass
class Slot:
    label: str
    type: Type
    expression: str
    # How far two correct devices may be apart; None where the specification sets no bound.
    ulp: float | None = 0
    before: str = ""
    # What the CPU device runs instead, where it lacks the builtin.
    reference: str | None = None
    # Whether the result may be either zero.
    any_zero: bool = False
    # Statements that the CPU device runs in place of the whole slot.
    emulation: str = ""


@dataclass(frozen=True)
class Range:
    size: tuple[int, ...]
    local: tuple[int, ...]
    offset: tuple[int, ...] = (0, 0, 0)


@dataclass
class Kernel:
    name: str
    type: Type
    slots: list[Slot]
    ranges: list[Range] = field(default_factory=list)
    attributes: str = ""
    preamble: str = ""
    # Where the range is too large to keep every work-item's result: the place for this one's, or
    # a place past the end.
    index: str = "get_global_linear_id()"
    items: int = 0

    def __post_init__(self) -> None:
        self.ranges = self.ranges or [Range((POOL // self.type.stride,), (32,))]
        self.items = self.items or max(math.prod(each.size) for each in self.ranges)

    def offsets(self) -> list[int]:
        """Where each slot starts in the output, and then where the output ends."""
        offsets = [0]
        for slot in self.slots:
            offsets.append(offsets[-1] + math.ceil(self.items * slot.type.size / 128) * 128)
        return offsets

    def source(self, reference: bool) -> str:
        lines = [
            f"kernel {self.attributes} void {self.name}(",
            "    global uchar* out, global const uchar* in, local uchar* shared) {",
            f"  const size_t i = {self.index};",
            f"  if (i >= {self.items}) return;" if "?" in self.index else "",
        ]
        for name in VARIABLES:
            pool = f"((global const {self.type}*)(in + {pool_offset(self.type.scalar, name)}))"
            lines.append(f"  const {self.type} {name} = {pool}[i % {POOL // self.type.stride}];")
        lines.append(self.preamble)
        for slot, offset in zip(self.slots, self.offsets(), strict=False):
            value = slot.reference if reference and slot.reference else slot.expression
            store = f"slot[i] = {value};" if value else ""
            place = f"global {slot.type}* slot = (global {slot.type}*)(out + {offset});"
            work = slot.emulation if reference and slot.emulation else f"{slot.before} {store}"
            lines.append(f"  {{ {place} {work} }}")
        return "\n".join([*lines, "}\n"])


@dataclass
class Module:
    name: str
    kernels: list[Kernel]
    declarations: str = ""

    def source(self, reference: bool = False) -> str:
        head = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        head += "#define BUILTIN __attribute__((overloadable))\n"
        return head + self.declarations + "".join(k.source(reference) for k in self.kernels)


def pool_offset(scalar: str, variable: str) -> int:
    return (list(CODES).index(scalar) * len(VARIABLES) + VARIABLES.index(variable)) * POOL * 8


def float_pool(kind: Type, variable: str, rng: random.Random) -> list[float]:
    if variable in "xyz":
        return [rng.uniform(0.5, 4) for _ in range(POOL)]
    top, bottom = {16: (15, -24), 32: (127, -149), 64: (1023, -1074)}[kind.bits]
    special = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 2.5, -3.5, math.inf, -math.inf]
    special += [math.nan, 2.0**bottom, 1.5 * 2.0**top, -(2.0 ** (top // 2))]
    step = {"a": 1, "b": 16, "c": 7}[variable]
    values = [special[n // step % 16] for n in range(256)]
    values += [rng.uniform(-1, 1) for _ in range(256)]
    values += [rng.uniform(-20, 20) for _ in range(256)]
    values += [rng.uniform(-1, 1) * 2.0 ** rng.randint(0, min(top, 66)) for _ in range(128)]
    return values + [rng.uniform(-1, 1) * 2.0 ** rng.randint(bottom, top) for _ in range(128)]


def integer_pool(kind: Type, variable: str, rng: random.Random) -> list[int]:
    if variable in "xyz":
        return [rng.randint(0, 7) for _ in range(POOL)]
    top = 1 << (kind.bits - 1)
    special = [0, 1, 2, -1, -2, top, top - 1, top + 1, 127, 128, 255, -129, 32768, 65520]
    special += [kind.bits, (1 << 24) + 1]
    step = {"a": 1, "b": 16, "c": 7}[variable]
    values = [special[n // step % 16] for n in range(256)]
    while len(values) < POOL:
        values.append(rng.choice([1, -1]) * rng.getrandbits(rng.randint(1, kind.bits)))
        values.append(rng.getrandbits(kind.bits))
    return [value % (2 * top) for value in values]


def inputs() -> bytes:
    rng = random.Random(1)
    data = b""
    for scalar in CODES:
        kind = Type(scalar)
        for variable in VARIABLES:
            if kind.is_float:
                code, values = CODES[scalar], float_pool(kind, variable, rng)
            else:
                code, values = CODES[scalar].upper(), integer_pool(kind, variable, rng)
            data += struct.pack(f"<{POOL}{code}", *values).ljust(POOL * 8, b"\0")
    return data


def compile_opencl(source: str, spirv: Path, *flags: str) -> Path:
    """Needs clang-19 and llvm-spirv-19 on PATH."""
    spirv.with_suffix(".cl").write_text(source)
    bitcode = spirv.with_suffix(".bc")
    clang = ["clang-19", "-cl-std=CL3.0", "--target=spir64", "-Xclang", "-cl-ext=+all", "-w"]
    # LLVM's optimiser makes integer widths that SPIR-V lacks, so only variables are promoted.
    clang += ["-O1", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", *flags]
    subprocess.run([*clang, spirv.with_suffix(".cl"), "-o", bitcode], check=True)
    writer = ["llvm-spirv-19", "--spirv-mem2reg", "--spirv-ext=+all"]
    subprocess.run([*writer, bitcode, "-o", spirv], check=True)
    bitcode.unlink()
    return spirv
