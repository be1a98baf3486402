"""Reads a translation for HIP: the bundle, and its code object as ROCm's own library sees it."""

import ctypes
import functools
import io
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HIDDEN_BYTES = 56
POINTER = 1
EXECUTABLE, STRING, MAP = 8, 1, 2
Handle = ctypes.c_uint64


@functools.cache
def comgr() -> ctypes.CDLL:
    """The library through which the HIP runtime reads a code object. It needs no GPU."""
    return ctypes.CDLL(os.environ["URR_COMGR"])


def ask(function: str, *arguments: Any, gives: Any = Handle) -> Any:
    answer = gives()
    if status := getattr(comgr(), f"amd_comgr_{function}")(*arguments, ctypes.byref(answer)):
        raise ValueError(f"amd_comgr_{function} failed with {status}")
    return answer


def text_of(function: str, handle: Handle) -> str:
    size = ctypes.byref(length := Handle())
    getattr(comgr(), f"amd_comgr_{function}")(handle, size, None)
    return ask(function, handle, size, gives=ctypes.c_char * length.value).value.decode()


def tree_of(node: Handle) -> Any:
    kind = ask("get_metadata_kind", node, gives=ctypes.c_int).value
    if kind == STRING:
        text = text_of("get_metadata_string", node)
        return int(text) if text.isdigit() else text
    if kind != MAP:
        count = ask("get_metadata_list_size", node).value
        return [tree_of(ask("index_list_metadata", node, Handle(i))) for i in range(count)]
    entries = {}

    @ctypes.CFUNCTYPE(ctypes.c_int, Handle, Handle, ctypes.c_void_p)
    def add(key: int, value: int, _: None) -> int:
        entries[tree_of(Handle(key))] = tree_of(Handle(value))
        return 0

    comgr().amd_comgr_iterate_map_metadata(node, add, None)
    return entries


@dataclass
class Plan:
    """What the adapter is told of a kernel."""

    # The offset, the size and the kind of each argument that it passes, in the metadata's terms.
    arguments: list[tuple[int, int, str]]
    sub_group_size: int


class Translation:
    def __init__(self, bundle: Path) -> None:
        self.plans: dict[str, Plan] = {}
        self.variables: list[str] = []
        self.file = bundle.with_suffix(".hsaco")
        code = self.read_bundle(io.BytesIO(bundle.read_bytes()[12:]))
        self.file.write_bytes(code)

        data = ask("create_data", EXECUTABLE)
        comgr().amd_comgr_set_data(data, Handle(len(code)), code)
        self.isa = text_of("get_data_isa_name", data)
        self.metadata = tree_of(ask("get_data_metadata", data))
        self.kernels = {kernel[".name"]: kernel for kernel in self.metadata["amdhsa.kernels"]}

    def read_bundle(self, rest: io.BytesIO) -> bytes:
        def take(layout: str) -> tuple[Any, ...]:
            return struct.unpack(f"<{layout}", rest.read(struct.calcsize(f"<{layout}")))

        def text() -> bytes:
            return rest.read(*take("Q"))

        _, code = text(), text()
        for _ in range(*take("Q")):
            _, unsupported, symbol = text(), text(), text()
            given = [take("BII") for _ in range(*take("Q"))]
            hidden_offset, _, sub_group_size = take("III13x")
            arguments = [
                (offset, size, "global_buffer" if kind == POINTER else "by_value")
                for kind, offset, size in [*given, (0, hidden_offset, HIDDEN_BYTES)]
            ]
            if not unsupported:
                self.plans[symbol.decode()] = Plan(arguments, sub_group_size)
        for _ in range(*take("Q")):
            _, _, symbol, _ = text(), text(), text(), take("Q")
            self.variables.append(symbol.decode())
        return code

    def arguments(self, symbol: str, implicit: bool = False) -> list[tuple[int, int, str]]:
        """Those that the runtime takes from its caller, or else those that it adds."""
        return [
            (each[".offset"], each[".size"], each[".value_kind"])
            for each in self.kernels[symbol][".args"]
            if each[".value_kind"].startswith("hidden_") == implicit
        ]

    def dump(self, tool: str, *options: str) -> str:
        command = [f"llvm-{tool}", *options, self.file]
        return subprocess.run(command, check=True, text=True, capture_output=True).stdout

    def instructions(self, symbol: str) -> str:
        """One on each line."""
        listing = self.dump("objdump", f"--disassemble-symbols={symbol}").splitlines()
        return "\n".join(line.partition("//")[0].strip() for line in listing if "//" in line)
