"""Reads ur_api.h into plain data: names, types and tags, without the header's prose."""

import re
from typing import Any

Json = dict[str, Any]

_MEMBER = re.compile(r"((?:\s*///[^\n]*\n)+)([^/]+)")
_DECLARATION = re.compile(r"(.*?)(\w+)(?:\[(\d+)\])?$")
_ENUMERATOR = re.compile(r"((?:\s*///[^\n]*\n)*)\s*(UR_\w+) =\s*(\w+(?:\([^)]*\))?)")
_KEPT_TAGS = ("in", "out", "optional", "retain", "release")


def _comment(lines: str) -> str:
    return " ".join(line.strip()[3:].strip() for line in lines.strip().splitlines())


def _member(comment: str, declaration: str) -> Json:
    parts = _DECLARATION.match(" ".join(declaration.split()).rstrip(",; "))
    tags = re.match(r"(\[[^\]]*\]\s?)*", _comment(comment))
    if parts is None or tags is None:
        raise ValueError(f"cannot read the declaration {declaration!r}")
    spelled = re.sub(r"\bconst\b|\s", "", parts[1])
    member: Json = {"name": parts[2], "type": spelled}
    if parts[3]:
        member["length"] = int(parts[3])
    words = re.split(r"[\[\],]", re.sub(r"\([^)]*\)", "", tags[0]))
    member["tags"] = [tag for tag in _KEPT_TAGS if tag in map(str.strip, words)]
    if counted := re.search(r"range\(0,\s*(\w+)\)", tags[0]):
        member["range"] = counted[1]
    if tagged := re.search(r"tagged_by\((\w+)\)", tags[0]):
        member["tagged_by"] = tagged[1]
    return member


def _members(body: str) -> list[Json]:
    return [_member(comment, declaration) for comment, declaration in _MEMBER.findall(body)]


def _enumerators(body: str) -> list[Json]:
    found = []
    for comment, name, value in _ENUMERATOR.findall(body):
        if name.endswith(("_FORCE_UINT32", "_VERSION_CURRENT")):
            continue
        if bit := re.fullmatch(r"UR_BIT\((\d+)\)", value):
            number = 1 << int(bit[1])
        elif version := re.fullmatch(r"UR_MAKE_VERSION\((\d+), (\d+)\)", value):
            number = int(version[1]) << 16 | int(version[2])
        else:
            number = int(value, 0)
        enumerator: Json = {"name": name, "value": number}
        # A query's comment starts with the type of its answer; a structure type's with its struct.
        answer = re.match(r"\[((?:[^\[\]]|\[\d*\])+)\]|(::\w+)$", _comment(comment or "///"))
        if answer:
            enumerator["type"] = re.sub(r"::|\s", "", answer[1] or answer[2])
        found.append(enumerator)
    return found


def _with_leading_comments(text: str) -> str:
    """2025.1 puts each member's comment after it; later releases put it before."""
    return re.sub(
        r"^ *([^\s/][^\n]*?) *///<([^\n]*(?:\n *///<[^\n]*)*)",
        lambda found: f"///{found[2].replace('///<', '///')}\n{found[1]}",
        text,
        flags=re.M,
    )


def read_header(text: str) -> Json:
    """Returns the functions, structs, unions, enumerations and other types of one header."""
    text = _with_leading_comments(text)
    code = re.sub(r"///.*", "", text)
    functions = re.findall(r"UR_APIEXPORT ur_result_t UR_APICALL\s+(\w+)\((.*?)\);\n", text, re.S)
    enums = re.findall(r"typedef enum\s+(\w+) \{(.*?)\n\}", text, re.S)

    def aggregates(keyword: str) -> Json:
        found = re.findall(rf"typedef {keyword}\s+(\w+) \{{(.*?)\n\}}", text, re.S)
        return {name: _members(body) for name, body in found if not name.endswith("_params_t")}

    aliases = {new: old for old, new in re.findall(r"typedef (\w+) (\w+);", code)}
    aliases |= dict.fromkeys(re.findall(r"typedef struct\s+\w+\s+\*\s*(\w+);", code), "handle")
    aliases |= dict.fromkeys(re.findall(r"typedef \w+ \(\*(\w+)\)", code), "callback")
    return {
        "functions": {name: _members(body) for name, body in functions},
        "structs": aggregates("struct"),
        "unions": aggregates("union"),
        # ur_function_t only numbers the functions for tracing tools.
        "enums": {name: _enumerators(body) for name, body in enums if name != "ur_function_t"},
        "aliases": aliases,
    }


def read_dispatch_order(text: str) -> list[str]:
    """Returns the function in each slot of ur_ddi.h's ur_dditable_t."""
    tables = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.S))
    return [
        f"ur{function}"
        for table in re.findall(r"ur_\w+_dditable_t", tables["ur_dditable_t"])
        for function in re.findall(r"ur_pfn(\w+)_t", tables[table])
    ]
