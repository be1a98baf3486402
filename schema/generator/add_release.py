"""Adds a oneAPI release: python -m schema.generator.add_release NAME PREFIX"""

import argparse
import json
import sys
import tomllib
from pathlib import Path

from .additions import apply_additions
from .binaries import embedded_fingerprint, exports_fingerprint
from .header import Json, read_dispatch_order, read_header
from .ids import extend_ids
from .layout import add_layouts

SCHEMA = Path(__file__).resolve().parent.parent


def find(prefix: Path, *places: str) -> Path:
    for place in places:
        if (prefix / place).exists():
            return prefix / place
    sys.exit(f"error: {prefix} holds no {' or '.join(places)}")


def read_release(prefix: Path) -> Json:
    header = find(prefix, "include/unified-runtime/ur_api.h", "include/ur_api.h")
    model: Json = {"fingerprint": exports_fingerprint(find(prefix, "lib/libur_loader.so.0"))}
    sycl = prefix / "lib/libsycl.so"
    if sycl.exists() and (embedded := embedded_fingerprint(sycl)):
        model["embedded_fingerprint"] = embedded
        model["dispatch"] = read_dispatch_order(find(header.parent, "ur_ddi.h").read_text())
    model |= read_header(header.read_text())
    add_layouts(model)
    return model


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
    parser.add_argument("prefix", type=Path, help="the folder with its include/ and lib/")
    parser.add_argument("--schema", type=Path, default=SCHEMA, help="the folder to update")
    arguments = parser.parse_args()

    model = read_release(arguments.prefix)
    apply_additions(model, tomllib.loads((arguments.schema / "functions.toml").read_text()))
    ids = json.loads((arguments.schema / "ids.json").read_text())
    extend_ids(ids, model)
    write_json(arguments.schema / "releases" / f"{arguments.name}.json", model)
    write_json(arguments.schema / "ids.json", ids)


if __name__ == "__main__":
    main()
