"""The part of JSON Schema that our requests need. One schema both checks a request and describes it."""

import difflib
import json
import math
from typing import Any, NoReturn, TypeAlias

from tensorgraft.serve._refusals import RefusalError

Schema: TypeAlias = dict[str, Any]

TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
IGNORED: Schema = {"description": "It has no bearing on the answer, and is ignored."}

_KINDS: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def integer(least: int = 0, most: int = 2**31 - 1) -> Schema:
    return {"type": "integer", "minimum": least, "maximum": most}


def number(least: float, most: float) -> Schema:
    return {"type": "number", "minimum": least, "maximum": most}


def one_of(*values: Any) -> Schema:
    return {"enum": list(values)}


def either(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def array(items: Schema, least: int = 0, most: int | None = None) -> Schema:
    return {"type": "array", "items": items, "minItems": least} | ({} if most is None else {"maxItems": most})


def record(required: dict[str, Schema] | None = None, /, **optional: Schema) -> Schema:
    """An object with these fields and no others: one that we do not know might have changed the answer."""
    properties = (required or {}) | optional
    return {
        "type": "object",
        "properties": properties,
        "required": list(required or ()),
        "additionalProperties": False,
    }


def check(value: Any, schema: Schema, place: str = "") -> Any:
    """The value, with 1.0 as 1 where an integer is wanted, and without null fields, which count as absent.

    Raises a refusal that names the field at fault.
    """
    if "anyOf" in schema:
        choices = schema["anyOf"]
        if (fitting := next((each for each in choices if _resembles(value, each)), None)) is None:
            _refuse(place, f"must be {' or '.join(map(_describe, choices))}")
        return check(value, fitting, place)
    if "enum" in schema and value not in schema["enum"]:
        _refuse(place, f"is supported only as {' or '.join(map(json.dumps, schema['enum']))}")
    if "type" not in schema:
        return value
    if not _has_type(value, schema):
        _refuse(place, f"must be {_describe(schema)}, not {_describe({'type': _KINDS[type(value)]})}")
    _check_contents(value, schema, place)
    return int(value) if schema["type"] == "integer" else value


def _refuse(place: str, fault: str) -> NoReturn:
    raise RefusalError(400, f"'{place}' {fault}" if place else f"the body {fault}", place or None)


def _describe(schema: Schema) -> str:
    kind: str = schema["type"]
    items = schema.get("items", {}).get("type")
    return f"{'an' if kind[0] in 'aio' else 'a'} {kind}" + (f" of {items}s" if items else "")


def _has_type(value: Any, schema: Schema) -> bool:
    kind = _KINDS[type(value)]
    is_whole = kind == "integer" or (kind == "number" and value.is_integer())
    return kind == schema["type"] or (is_whole and schema["type"] in ("integer", "number"))


def _resembles(value: Any, schema: Schema) -> bool:
    """Arrays are told apart by their first items."""
    if "type" not in schema:
        return True
    return _has_type(value, schema) and not (
        isinstance(value, list) and value and not _resembles(value[0], schema["items"])
    )


def _check_contents(value: Any, schema: Schema, place: str) -> None:
    if isinstance(value, dict):
        _check_fields(value, schema, place)
    elif isinstance(value, list):
        least, most = schema.get("minItems", 0), schema.get("maxItems", math.inf)
        if not least <= len(value) <= most:
            bound = f"at least {least}" if len(value) < least else f"at most {most}"
            _refuse(place, f"must have {bound} items, not {len(value)}")
        for index, item in enumerate(value if schema["items"] else ()):
            value[index] = check(item, schema["items"], f"{place}[{index}]")
    elif isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            _refuse(place, "holds half of a surrogate pair")
    elif "minimum" in schema and not schema["minimum"] <= value <= schema["maximum"]:
        _refuse(place, f"must be from {schema['minimum']} to {schema['maximum']}")


def _check_fields(fields: dict[str, Any], schema: Schema, place: str) -> None:
    known, prefix = schema.get("properties", {}), place and place + "."
    for name, value in list(fields.items()):
        if value is None:
            del fields[name]
        elif (own := known.get(name, schema.get("additionalProperties", {}))) is not False:
            fields[name] = check(value, own, prefix + name)
        else:
            near = difflib.get_close_matches(name[:100], known, 1, 0.8)
            _refuse(prefix + name, "is not supported" + (f"; the nearest is '{near[0]}'" if near else ""))
    for name in schema.get("required", ()):
        if name not in fields:
            _refuse(prefix + name, "is missing")
