"""Lays out structs and argument lists as the x86-64 System V ABI does."""

from .header import Json

SCALAR_SIZES = {
    "bool": 1,
    "char": 1,
    "uint8_t": 1,
    "int": 4,
    "int32_t": 4,
    "uint32_t": 4,
    "float": 4,
    "uint64_t": 8,
    "size_t": 8,
    "uintptr_t": 8,
    "handle": 8,
    "callback": 8,
}
REGISTER_WORDS = 6
# The last word of a schema::Frame, which no function's parameters reach.
SPARE_OFFSET = 23 * 8


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _measure(model: Json, name: str) -> tuple[int, int]:
    """Returns a type's size and alignment, and notes the offsets of its members."""
    name = model["aliases"].get(name, name)
    if name.endswith("*"):
        return 8, 8
    if name in model["enums"]:
        return 4, 4
    if name in SCALAR_SIZES:
        return SCALAR_SIZES[name], SCALAR_SIZES[name]
    is_union = name in model["unions"]
    end, alignment = 0, 1
    for member in model["unions" if is_union else "structs"][name]:
        size, member_alignment = _measure(model, member["type"])
        member["offset"] = 0 if is_union else round_up(end, member_alignment)
        end = max(end, member["offset"] + size * member.get("length", 1))
        alignment = max(alignment, member_alignment)
    return round_up(end, alignment), alignment


def _place_arguments(model: Json, function: str) -> int:
    """A frame is the six integer registers and then the stack. Returns its size."""
    registers, stack = 0, REGISTER_WORDS * 8
    for parameter in model["functions"][function]:
        size, _ = _measure(model, parameter["type"])
        by_value = parameter["type"] in model["structs"]
        if parameter["type"] == "float" or (by_value and size <= 16):
            raise ValueError(f"{function}: a frame cannot hold the parameter {parameter['name']}")
        if by_value or registers == REGISTER_WORDS:
            parameter["offset"] = stack
            stack += round_up(size, 8)
        else:
            parameter["offset"] = registers * 8
            registers += 1
    return stack if stack > REGISTER_WORDS * 8 else registers * 8


def add_layouts(model: Json) -> None:
    """Gives every member and parameter an offset, and every struct and frame a size."""
    model["sizes"] = {name: _measure(model, name)[0] for name in model["structs"]}
    model["sizes"] |= {name: _place_arguments(model, name) for name in model["functions"]}
