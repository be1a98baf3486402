"""The append-only numbering that makes traces independent of a release."""

import re

from .header import Json


def enumerator_key(name: str) -> str:
    """Releases have added and respelled a _SUPPORT suffix without changing the meaning."""
    return re.sub(r"_SUPPORT(ED)?(?=_|$)", "", name)


def flat_members(model: Json, members: list[Json]) -> list[Json]:
    """Replaces each union by its members, which a trace stores in the enclosing table."""
    flat = []
    for member in members:
        if member["type"] not in model["unions"]:
            flat.append(member)
            continue
        tag = member.get("tagged_by", members[0]["name"])
        for choice in model["unions"][member["type"]]:
            flat.append(choice | {"offset": member["offset"], "tagged_by": tag})
    return flat


def _fresh_value(enum: str, taken: set[int]) -> int:
    if enum.endswith("_flag_t"):
        return next(1 << bit for bit in range(30, -1, -1) if 1 << bit not in taken)
    return max(0x1000000, max(taken) + 1)


def extend_ids(ids: Json, model: Json) -> None:
    """Appends what a release adds. An enumerator keeps its own value unless that is taken."""
    for section in ("functions", "structs"):
        for name, members in model[section].items():
            fields = ids[section].setdefault(name, [])
            fields += [m["name"] for m in flat_members(model, members) if m["name"] not in fields]
    for enum, enumerators in model["enums"].items():
        values: dict[str, int] = ids["enums"].setdefault(enum, {})
        known = {enumerator_key(name) for name in values}
        for enumerator in enumerators:
            if enumerator_key(enumerator["name"]) not in known:
                taken = set(values.values())
                value = enumerator["value"]
                values[enumerator["name"]] = _fresh_value(enum, taken) if value in taken else value
