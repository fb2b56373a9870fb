#!/usr/bin/env python3
"""Print docs/operators.md, from the operator registry."""

from collections import defaultdict

import onnx.defs

from tensorgraft import _native

INTRODUCTION = """\
# Operators

`make operators` writes this page from the registry. Both engines run every operator here.

- **Versions** are the operator sets at which TensorGraft's definition starts or changes. Each holds until
  the next, and the last for every newer set. Versions that only add element types share a definition.
- **Runs as** says whether the operator has a kernel of its own, or is expanded into simpler operators.
"""


def domain_section(domain: str, records: dict[str, dict[int, bool]]) -> list[str]:
    lines = [f"## {domain or 'ai.onnx'}", "", "| Operator | Versions | Runs as |", "|---|---|---|"]
    for name, versions in sorted(records.items()):
        kinds = dict.fromkeys("kernel" if versions[version] else "expansion" for version in sorted(versions))
        lines.append(f"| {name} | {', '.join(map(str, sorted(versions)))} | {', '.join(kinds)} |")
    specified = {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == domain}
    if missing := sorted(specified - records.keys()):
        lines += ["", f"Not supported: {', '.join(missing)}."]
    return [*lines, ""]


def page() -> str:
    domains: dict[str, dict[str, dict[int, bool]]] = defaultdict(lambda: defaultdict(dict))
    for domain, name, version, has_kernel in _native.operators():
        domains[domain][name][version] = has_kernel
    lines = [INTRODUCTION]
    for domain, records in sorted(domains.items()):
        lines += domain_section(domain, records)
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
