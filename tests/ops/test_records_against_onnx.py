"""The record of each standard operator, held against the onnx package's schema of every version."""

import numpy as np
import onnx
import pytest
from onnx.defs import OpSchema

from tensorgraft import _native

OLDEST_OPSET = 7
RECORDS = sorted(_native.operators(), key=lambda record: record[:3])
Kind = OpSchema.AttrType
LETTERS = {Kind.INT: "i", Kind.FLOAT: "f", Kind.STRING: "s", Kind.INTS: "I"}


def pairs():
    """Each schema that is in force at some supported opset, with the signature of its record."""
    for schema in onnx.defs.get_all_schemas_with_history():
        version = max(schema.since_version, 1 if schema.domain else OLDEST_OPSET)
        is_in_force = (
            onnx.defs.get_schema(schema.name, version, schema.domain).since_version == schema.since_version
        )
        found = [r[4] for r in RECORDS if r[:2] == (schema.domain, schema.name) and r[2] <= version]
        if found and is_in_force and not schema.deprecated:
            yield schema, found[-1]


def faults_of_counts(schema, record):
    for what in ("input", "output"):
        least, most = record[f"{what}_counts"]
        if least > getattr(schema, f"min_{what}") or most < getattr(schema, f"max_{what}"):
            yield f"takes only {least} to {most} {what}s"


def faults_of_attributes(schema, record):
    for name, attribute in schema.attributes.items():
        if name not in record["attributes"]:
            yield from [f"lacks {name}"] * (attribute.type != Kind.GRAPH)
            continue
        letter, is_required = record["attributes"][name]
        if letter not in ("?", LETTERS.get(attribute.type)):
            yield f"takes {name} as '{letter}'"
        # The schemas of ai.onnx.ml leave optional even what a model cannot do without, such as its trees.
        if is_required and not attribute.required and schema.domain != "ai.onnx.ml":
            yield f"requires {name}"


def faults_of_defaults(schema, record):
    for name, attribute in schema.attributes.items():
        if attribute.default_value.name and name in record["defaults"]:
            value = onnx.helper.get_attribute_value(attribute.default_value)
            value = value.decode() if isinstance(value, bytes) else value
            # GridSample's mode was renamed in opset 20, and its one record takes both names.
            if not np.array_equal("linear" if value == "bilinear" else value, record["defaults"][name]):
                yield f"has {name}={record['defaults'][name]} for {value}"


@pytest.mark.parametrize("faults", [faults_of_counts, faults_of_attributes, faults_of_defaults])
def test_the_records_take_what_onnx_allows(faults):
    everything = list(pairs())
    assert len(everything) > 400
    found = [f"{s.name}-{s.since_version} {fault}" for s, record in everything for fault in faults(s, record)]
    assert not found, "\n".join(sorted(found))
