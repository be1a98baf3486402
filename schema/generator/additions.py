"""What urr changes in a release's model, by the rules in functions.toml."""

import copy

from .header import Json
from .layout import SPARE_OFFSET

CAPTURED_SUFFIX = "Captured"


def _rename(model: Json, renamed: Json) -> None:
    for members in (model["functions"] | model["structs"]).values():
        for member in members:
            member["name"] = renamed.get(f"{member['type']} {member['name']}", member["name"])


def _imply(parameters: list[Json], name: str) -> None:
    if any(parameter["name"] == name for parameter in parameters):
        return
    is_output = name.startswith("ph")
    parameters.append(
        {
            "name": name,
            "type": "ur_exp_command_buffer_handle_t" + ("*" if is_output else ""),
            "tags": ["out" if is_output else "in"],
            "offset": SPARE_OFFSET,
            "implied": True,
        }
    )


def apply_additions(model: Json, rules: Json) -> None:
    """Takes a model that has its layouts."""
    _rename(model, rules["renamed"])
    functions = model["functions"]
    for name, parameter in rules["implied"].items():
        if name in functions:
            _imply(functions[name], parameter)
    if rules["captured"]["where"] not in functions:
        return
    for name in filter(functions.__contains__, rules["captured"]["functions"]):
        twin = name + CAPTURED_SUFFIX
        functions[twin] = copy.deepcopy(functions[name])
        _imply(functions[twin], "hCommandBuffer")
        model["sizes"][twin] = model["sizes"][name]
