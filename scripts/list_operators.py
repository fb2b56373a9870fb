#!/usr/bin/env python3
"""Print docs/operators.md, from the operator registry."""

from collections import defaultdict
from typing import Any

import onnx.defs

from tensorgraft import _native

INTRODUCTION = """\
# Operators

`make operators` writes this page from the registry. Both engines run every operator here.

- **Versions** are the operator sets at which TensorGraft's definition starts or changes. Each holds until
  the next, and the last for every newer set. Versions that only add element types share a definition.
- **Runs as** says whether the operator has a kernel of its own, or is expanded into simpler operators.
- An operator that ONNX does not define has its **inputs**, **outputs** and **attributes** here too.
  A question mark makes one optional, and a value after an attribute is its default.
"""


def signature_cells(signature: dict[str, Any]) -> list[str]:
    def attribute(name: str, is_required: bool) -> str:
        value = signature["defaults"].get(name)
        if value is None:
            return name + "?" * (not is_required)
        return f"{name}={value:.7g}" if isinstance(value, float) else f"{name}={value!r}"

    return [
        ", ".join(name + "?" * is_optional for name, is_optional in signature["inputs"]),
        ", ".join(signature["outputs"] or ["y"]),
        ", ".join(attribute(name, rest[1]) for name, rest in sorted(signature["attributes"].items())),
    ]


def table(headings: list[str], rows: list[list[str]]) -> list[str]:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return ["", lines[0], "|---" * len(headings) + "|", *lines[1:]] if rows else []


def domain_section(domain: str, records: dict[str, dict[int, tuple[bool, dict[str, Any]]]]) -> list[str]:
    plain, named = [], []
    for name, by_version in sorted(records.items()):
        versions = sorted(by_version)
        kinds = dict.fromkeys("kernel" if by_version[version][0] else "expansion" for version in versions)
        cells = [name, ", ".join(map(str, versions)), ", ".join(kinds)]
        if (signature := by_version[versions[-1]][1])["inputs"]:
            named.append(cells + signature_cells(signature))
        else:
            plain.append(cells)
    headings = ["Operator", "Versions", "Runs as"]
    lines = [f"## {domain or 'ai.onnx'}", *table(headings, plain)]
    lines += table([*headings, "Inputs", "Outputs", "Attributes"], named)
    specified = {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == domain}
    if "ImageDecoder" in specified:
        specified.remove("ImageDecoder")
        lines += ["", "ImageDecoder runs [in Python only](operator-notes.md#choices)."]
    if missing := sorted(specified - records.keys()):
        lines += ["", f"Not supported: {', '.join(missing)}."]
    return [*lines, ""]


def page() -> str:
    domains: dict[str, dict[str, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    for domain, name, version, has_kernel, signature in _native.operators():
        domains[domain][name][version] = has_kernel, signature
    lines = [INTRODUCTION]
    for domain, records in sorted(domains.items()):
        lines += domain_section(domain, records)
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
