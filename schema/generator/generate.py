"""Renders the templates: python -m schema.generator.generate OUTPUT_FOLDER"""

import argparse
import json
import sys
from pathlib import Path

import jinja2

from .api import Api, Field, SchemaError

HERE = Path(__file__).resolve().parent
RESERVED = {"default", "float", "bool", "double", "int", "char", "short", "long", "register"}
OPERAND_ROLES = (
    "pointer",
    "buffer",
    "image",
    "offset",
    "width",
    "height",
    "origin",
    "region",
    "row_pitch",
    "slice_pitch",
)


def identifier(name: str) -> str:
    name = name.lower()
    return f"{name}_" if name in RESERVED else f"_{name}" if name[0].isdigit() else name


def flatbuffers_type(item: Field) -> str:
    if item.kind == "payload":
        return "[urr.fb.Extent]"
    element = {
        "boolean": "bool",
        "real": "float",
        "signed_integer": "int",
        "string": "string",
        "chain": "Extension",
        "structure": item.target,
        "enumeration": item.target,
    }.get(item.kind) or {1: "ubyte", 4: "uint", 8: "ulong"}[item.size]
    if item.is_vector:
        return f"[{element}]"
    return f"{element} = null" if item.is_inline else element


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--schema", type=Path, default=HERE.parent, help="the folder to read")
    arguments = parser.parse_args()
    try:
        api = Api(arguments.schema)
    except SchemaError as error:
        sys.exit(f"error: {error}")

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "identifier": identifier,
        "flatbuffers_type": flatbuffers_type,
        "quoted": json.dumps,
        "stem": lambda name: name.removeprefix("ur_").removesuffix("_t").removesuffix("_handle"),
    }
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in environment.list_templates():
        text = environment.get_template(name).render(api=api, operand_roles=OPERAND_ROLES)
        path = arguments.output / name.removesuffix(".j2")
        # An unchanged file keeps its time, so that nothing rebuilds.
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


if __name__ == "__main__":
    main()
