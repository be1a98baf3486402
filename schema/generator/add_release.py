"""Adds a oneAPI release: python -m schema.generator.add_release NAME ur_api.h libur_loader.so"""

import argparse
import json
import subprocess
from pathlib import Path

from .header import Json, read_header
from .ids import extend_ids
from .layout import add_layouts

SCHEMA = Path(__file__).resolve().parent.parent


def fingerprint(loader: Path) -> str:
    """Sums the FNV-1a hashes of the exported ur* names, as runtime/runtime.cpp does."""
    symbols = subprocess.run(
        ["nm", "--dynamic", "--defined-only", "--just-symbols", str(loader)],
        check=True,
        capture_output=True,
        text=True,
    ).stdout.split()
    total = 0
    for name in (symbol.split("@")[0] for symbol in symbols if symbol.startswith("ur")):
        value = 0xCBF29CE484222325
        for byte in name.encode():
            value = (value ^ byte) * 0x100000001B3 % 2**64
        total += value
    return f"{total % 2**64:016x}"


def write_json(path: Path, document: Json) -> None:
    """Writes one line for each function or type, so that releases compare well."""
    sections = []
    for title, section in document.items():
        text = json.dumps(section)
        if isinstance(section, dict):
            rows = (f'  "{k}": {json.dumps(v, separators=(",", ":"))}' for k, v in section.items())
            text = "{\n" + ",\n".join(rows) + "\n }"
        sections.append(f' "{title}": {text}')
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the release, such as 2025.3")
    parser.add_argument("header", type=Path, help="its ur_api.h")
    parser.add_argument("loader", type=Path, help="its libur_loader.so")
    parser.add_argument("--schema", type=Path, default=SCHEMA, help="the folder to update")
    arguments = parser.parse_args()

    model = {"fingerprint": fingerprint(arguments.loader)}
    model |= read_header(arguments.header.read_text())
    add_layouts(model)
    ids = json.loads((arguments.schema / "ids.json").read_text())
    extend_ids(ids, model)
    write_json(arguments.schema / "releases" / f"{arguments.name}.json", model)
    write_json(arguments.schema / "ids.json", ids)


if __name__ == "__main__":
    main()
