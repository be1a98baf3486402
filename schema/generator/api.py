"""Merges the releases, the ids and functions.toml into one description of the API."""

import json
import os.path
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from .additions import CAPTURED_SUFFIX
from .header import Json
from .ids import enumerator_key, flat_members
from .layout import SCALAR_SIZES, round_up


class SchemaError(Exception):
    """The hand-written table does not cover the models."""


@dataclass
class Field:
    """A parameter or struct member. schema/api.hpp explains the attributes."""

    name: str
    kind: str
    size: int
    target: str = ""
    shape: str = "value"
    output: bool = False
    count: str | int = 1
    limit: str = ""
    tag: str = ""
    tag_value: int = 0
    reference: str = ""
    slot: int = field(default=0, compare=False)
    position: int = field(default=0, compare=False)

    @property
    def type(self) -> tuple[str, int, str, str]:
        return self.kind, self.size, self.shape, self.target

    @property
    def is_inline(self) -> bool:
        return self.shape == "value" and self.kind not in ("string", "structure", "chain")

    @property
    def is_vector(self) -> bool:
        return self.shape != "value" and not (
            self.kind in ("string", "structure") and self.count == 1
        )


@dataclass
class Table:
    """A function's arguments, or a struct."""

    name: str
    fields: list[Field]
    slots: int = 0
    size: int = 0
    stype: int | None = None
    entry: Json = field(default_factory=dict)

    @property
    def is_captured(self) -> bool:
        return self.name.endswith(CAPTURED_SUFFIX)

    @property
    def called_name(self) -> str:
        return self.name.removesuffix(CAPTURED_SUFFIX)

    def index(self, name: str | int) -> int:
        return next((i for i, f in enumerate(self.fields) if f.name == name), -1)


@dataclass
class Enumerator:
    name: str
    value: int
    answer: Field | None = None


@dataclass
class Enum:
    name: str
    prefix: str
    values: list[Enumerator]


def _place(table: Table, is_function: bool) -> None:
    """Fixes each field's vtable slot and its place in the table, which a call's id leads."""
    slot, end = (1, 6) if is_function else (0, 4)
    for item in table.fields:
        if item.kind == "chain":  # A FlatBuffers union is a type byte and then an offset.
            slot, end = slot + 1, round_up(end, 4) + 4
        size = item.size if item.is_inline else 4
        item.slot, item.position = slot, round_up(end, size)
        slot, end = slot + 1, item.position + size
    table.slots, table.size = slot, round_up(end, 4)


class Api:
    def __init__(self, folder: Path) -> None:
        self.ids: Json = json.loads((folder / "ids.json").read_text())
        self.rules: Json = tomllib.loads((folder / "functions.toml").read_text())
        paths = sorted((folder / "releases").glob("*.json"), reverse=True)
        self.releases: dict[str, Json] = {p.stem: json.loads(p.read_text()) for p in paths}
        self.aliases = {k: v for m in self.releases.values() for k, v in m["aliases"].items()}
        self.handles = sorted(name for name, kind in self.aliases.items() if kind == "handle")
        self.enums = [self._enum(name) for name in self.ids["enums"]]
        self.structs = [self._table("structs", name) for name in self.ids["structs"]]
        self.functions = [self._table("functions", name) for name in self.ids["functions"]]
        self.field_names = sorted({f.name for t in self.structs + self.functions for f in t.fields})
        self._classify()
        for value in next(e for e in self.enums if e.name == "ur_structure_type_t").values:
            for struct in self.structs:
                if value.answer and value.answer.target == struct.name:
                    struct.stype = value.value

    def type_index(self, item: Field) -> int:
        if item.kind in ("enumeration", "flags"):
            return list(self.ids["enums"]).index(item.target)
        if item.kind == "structure":
            return list(self.ids["structs"]).index(item.target)
        return self.handles.index(item.target) if item.kind == "handle" else 0

    def offsets(self, release: str, table: Table) -> list[int] | None:
        """Where each field lies in that release: -1 if absent, None if the whole table is."""
        model = self.releases[release]
        members = (model["functions"] | model["structs"]).get(table.name)
        if members is None:
            return None
        found = {m["name"]: m["offset"] for m in flat_members(model, members)}
        return [found.get(item.name, -1) for item in table.fields]

    def parameter_order(self, release: str, table: Table) -> list[int]:
        """The fields that are the function's parameters in that release, as it declares them."""
        parameters = self.releases[release]["functions"].get(table.name, [])
        return [table.index(p["name"]) for p in parameters if "implied" not in p]

    def releases_with(self, table: Table) -> str:
        names = sorted(r for r in self.releases if self.offsets(r, table) is not None)
        is_run = names == [r for r in sorted(self.releases) if names[0] <= r <= names[-1]]
        return f"{names[0]} to {names[-1]}" if is_run and len(names) > 2 else ", ".join(names)

    def dispatch_slots(self, release: str) -> list[int]:
        order = self.releases[release].get("dispatch", [])
        return [order.index(t.name) if t.name in order else -1 for t in self.functions if order]

    def twin(self, table: Table) -> str:
        """The form that a function has under graph capture, and the reverse."""
        name = table.called_name if table.is_captured else table.name + CAPTURED_SUFFIX
        return name if name in self.ids["functions"] else "none"

    def renumbered(self, release: str, enum: Enum) -> list[tuple[int, int | None]]:
        """The values that differ in that release, with None for those that it lacks."""
        present = self.releases[release]["enums"].get(enum.name, [])
        native = {enumerator_key(e["name"]): e["value"] for e in present}
        pairs = [(e.value, native.get(enumerator_key(e.name))) for e in enum.values]
        return [(value, theirs) for value, theirs in pairs if value != theirs]

    def _element(self, name: str, spelled: str) -> Field | None:
        resolved = self.aliases.get(spelled, spelled)
        if spelled.removesuffix("s_t") + "_t" in self.ids["enums"] and spelled.endswith("flags_t"):
            return Field(name, "flags", 4, spelled.removesuffix("s_t") + "_t")
        if spelled in self.ids["enums"]:
            return Field(name, "enumeration", 4, spelled)
        if spelled in self.ids["structs"]:
            return Field(name, "structure", 0, spelled)
        if resolved == "handle":
            return Field(name, "handle", 8, spelled)
        if spelled == "char*":
            return Field(name, "string", 8)
        if resolved in ("void*", "uint8_t*", "callback", "uintptr_t"):
            return Field(name, "address", 8)
        if resolved not in SCALAR_SIZES:
            return None
        kinds = {"bool": "boolean", "ur_bool_t": "boolean", "float": "real", "char": "string"}
        kind = kinds.get(spelled, "signed_integer" if resolved.startswith("int") else "integer")
        return Field(name, kind, SCALAR_SIZES[resolved])

    def _enum(self, name: str) -> Enum:
        answers = {
            enumerator_key(e["name"]): e["type"]
            for model in reversed(self.releases.values())
            for e in model["enums"].get(name, [])
            if "type" in e
        }
        values = []
        for label, value in self.ids["enums"][name].items():
            spelled = answers.get(enumerator_key(label), "")
            answer = self._element(label, re.sub(r"\[\d*\]", "", spelled))
            if answer and spelled.endswith("]"):
                answer.shape = "array"
            values.append(Enumerator(label, value, answer))
        own = name.removesuffix("t").upper()
        prefix = os.path.commonprefix([own, *(value.name for value in values)])
        return Enum(name, prefix[: prefix.rindex("_") + 1], values)

    def _field(self, owner: str, member: Json) -> Field:
        name, spelled = member["name"], member["type"]
        if name == "pNext":
            return Field(name, "chain", 8)
        rules = self.rules["parameters"]
        rule = rules.get(f"{owner.removesuffix(CAPTURED_SUFFIX)}.{name}", rules.get(name))
        if rule is None and spelled == "void*":
            raise SchemaError(f"functions.toml does not say what {owner}.{name} points to")
        rule = rule or {}
        item = self._element(name, spelled)
        if "kind" in rule and rule["kind"] != "address":
            item = Field(name, rule["kind"], 1, shape="pointer")
        elif "count" in rule and spelled == "void*":
            item = Field(name, "address", 8, shape="pointer")
        elif item is None and (item := self._element(name, spelled.removesuffix("*"))):
            item.shape = "pointer"
        if item is None:
            raise SchemaError(f"{owner}.{name} has the unknown type {spelled}")
        if "length" in member:
            item.shape, item.count = "array", member["length"]
        if item.shape == "pointer":
            item.count = rule.get("count") or member.get("range") or 1
            item.output = "out" in member["tags"] and item.kind != "structure"
            item.limit = rule.get("limit", "")
        if "tagged_by" in member:
            item.tag = member["tagged_by"]
        item.reference = next((t for t in member["tags"] if t in ("retain", "release")), "")
        return item

    def _tag_value(self, table: Table, item: Field) -> int:
        suffix = self.rules["union_members"].get(item.name)
        values: dict[str, int] = self.ids["enums"][table.fields[table.index(item.tag)].target]
        for label, value in values.items():
            if suffix and label.endswith(suffix):
                return value
        raise SchemaError(f"functions.toml does not say when {table.name}.{item.name} is in use")

    def _table(self, section: str, name: str) -> Table:
        found: dict[str, Field] = {}
        for release, model in self.releases.items():
            for member in flat_members(model, model[section].get(name, [])):
                item = self._field(name, member)
                known = found.setdefault(item.name, item)
                if known.type != item.type:
                    raise SchemaError(
                        f"{name}.{item.name} has another type in {release}: list one of the two"
                        " under [renamed] in functions.toml, and add that release again"
                    )
        table = Table(name, [found[label] for label in self.ids[section][name]])
        for item in table.fields:
            if isinstance(item.count, str) and table.index(item.count) < 0:
                raise SchemaError(f"{name} has no {item.count} to count {item.name} by")
            if item.tag:
                item.tag_value = self._tag_value(table, item)
        _place(table, section == "functions")
        return table

    def _classify(self) -> None:
        by_name = {table.name: table for table in self.functions}
        for group in self.rules["group"]:
            for name in group["functions"]:
                if name not in by_name or by_name[name].entry:
                    raise SchemaError(f"functions.toml lists {name} twice, or no release has it")
                by_name[name].entry = dict(group)
        for table in self.functions:
            if table.is_captured:
                table.entry = dict(self.rules["captured"]["entry"])
        if missing := [table.name for table in self.functions if not table.entry]:
            raise SchemaError(f"functions.toml does not classify {', '.join(missing)}")
        for effect in self.rules["effect"]:
            for table in self.functions:
                for side in effect.keys() & {"source", "target"}:
                    if table.called_name in effect["functions"]:
                        table.entry[side] = self._operand(table, effect[side])

    @staticmethod
    def _operand(table: Table, operand: Json) -> Json:
        """An enqueue function and its command-buffer twin spell some names apart: "a|b"."""
        chosen = {}
        for role, names in operand.items():
            present = [name for name in names.split("|") if table.index(name) >= 0]
            if not present:
                raise SchemaError(f"{table.name} has no parameter {names}")
            chosen[role] = present[0]
        return chosen
