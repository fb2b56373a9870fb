#!/usr/bin/env python3
"""Write the builder's function for each operator, in C++ and Python, and its table of signatures.

The registry says which operators there are. The onnx package's schemas give the names and types of the
standard ones, and the records those of the others.
"""

import keyword
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from onnx.defs import OpSchema

from tensorgraft import _native

ROOT = Path(__file__).parents[1]
NOTICE = "Written by scripts/generate_ops.py: run `make operators` rather than edit it."
FOLDERS = ["include/tensorgraft/ops", "src/edit/builder/generated", "python/tensorgraft/ops/_generated"]
WIDTH = 110
OLDEST_OPSET = 7
# The initials of each file's functions.
PARTS = ["a_to_d", "e_to_l", "m_to_r", "s_to_z"]
# The module or namespace within `ops` for the operators that ONNX lacks. Ascend's are in the default domain.
DOMAINS = {"com.microsoft": "microsoft", "tensorgraft": "fused", "tensorgraft.speculative": "speculative"}
DOMAINS |= {"": "ascend"}
# ONNX Runtime still takes these in the default domain. They are for old files, and get no function.
WITHDRAWN = {"Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh"}
WITHDRAWN |= {"MemcpyFromHost", "MemcpyToHost"}
# Nor do these, whose subgraphs only its tools write.
SEARCHES = {"BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch"}

# These take callbacks, and are written by hand.
WITH_BODIES = {"If", "Loop", "Scan", "SequenceMap"}
# A Builder has no type for a map.
WITH_MAPS = {"CastMap", "DictVectorizer", "ZipMap"}
# Spellings that read better than one word for each capital.
JOINED = ["mat_mul", "arg_max", "arg_min", "cum_sum", "cum_prod", "na_n", "p_relu", "q_linear", "ge_glu"]
JOINED += ["swi_glu", "col2_im", "mo_e", "si_lu", "c_dist", "m_rotary"]
DTYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype", "output_type", "stash_type"}
DTYPE_ATTRIBUTES |= {"precision", "softmax_precision"}
LIST_INPUTS = {"axes", "starts", "ends", "steps", "shape", "repeats", "TopK.k", "ConstantOfShape.input"}

Option = OpSchema.FormalParameterOption
Kind = OpSchema.AttrType
KINDS = {Kind.INT: "i", Kind.FLOAT: "f", Kind.STRING: "s", Kind.TENSOR: "t"}
KINDS |= {Kind.INTS: "I", Kind.FLOATS: "F", Kind.STRINGS: "S"}
# For each kind of attribute: its Python type, its C++ type as a parameter, and as a field that may be unset.
TYPES = {
    "i": ("int", "int64_t", "std::optional<int64_t>"),
    "f": ("float", "double", "std::optional<double>"),
    "s": ("str", "const std::string&", "std::string"),
    "I": ("Sequence[int]", "const std::vector<int64_t>&", "std::vector<int64_t>"),
    "F": ("Sequence[float]", "const std::vector<float>&", "std::vector<float>"),
    "S": ("Sequence[str]", "const std::vector<std::string>&", "std::vector<std::string>"),
    "t": ("Array", "const Tensor&", "Tensor"),
    "d": ("DTypeLike", "DType", "DType"),
}


def snake(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
    for pair in JOINED:
        words = words.replace(pair, pair.replace("_", ""))
    return f"{words}_" if keyword.iskeyword(words) or words == "xor" else words


def wrap(text: str, indent: str = "", hang: str = "    ") -> list[str]:
    """Breaks only after a comma or at a tab, which otherwise reads as a space."""
    unbroken = re.sub(r"(?<!,) ", "\0", text)
    lines = textwrap.wrap(
        unbroken.replace("\t", " "),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + hang,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def attribute_kinds(schema: OpSchema) -> dict[str, str]:
    """Without graphs, types and sparse tensors, which the public API has no form for."""
    kinds = {name: KINDS.get(attribute.type) for name, attribute in sorted(schema.attributes.items())}
    return {
        name: "d" if kind == "i" and name in DTYPE_ATTRIBUTES else kind
        for name, kind in kinds.items()
        if kind
    }


def type_bits(types: Iterable[str]) -> int:
    """A bit for each element type by its number, bit 30 for tensors and bit 31 for sequences."""
    bits = 0
    for text in types:
        if match := re.search(r"(seq\()?tensor\((\w+)\)", text):
            bits |= 1 << onnx.TensorProto.DataType.Value(match[2].upper()) | 1 << (31 if match[1] else 30)
    return bits


def signature_fields(schema: OpSchema) -> str:
    """Inputs as NAME:GROUP, with * if it repeats and [ if it is a list; attributes as NAME:KIND; and the
    `type_bits` of each group, or 0 if anything goes."""
    if schema.deprecated:
        return "nullptr"
    groups: dict[str, int] = {}
    inputs = []
    for parameter in schema.inputs:
        name = snake(parameter.name)
        repeats = parameter.option == Option.Variadic
        key = parameter.type_str if parameter.is_homogeneous or not repeats else "*"
        groups.setdefault(key, 0 if key == "*" else type_bits(parameter.types))
        mark = "*" if repeats else "[" if {name, f"{schema.name}.{name}"} & LIST_INPUTS else ""
        inputs.append(f"{name}:{list(groups).index(key)}{mark}")
    settings = " ".join(f"{name}:{kind}" for name, kind in attribute_kinds(schema).items())
    return f'"{" ".join(inputs)}", "{settings}", {{{", ".join(map(hex, groups.values()))}}}'


def signature_rows(history: list[OpSchema]) -> Iterator[str]:
    previous = None
    for schema, successor in zip(history, [*history[1:], None]):
        if not schema.domain and successor and successor.since_version <= OLDEST_OPSET:
            continue
        if (fields := signature_fields(schema)) != previous:
            yield f'{{"{schema.domain}", "{schema.name}", {schema.since_version}, {fields}}},'
        previous = fields


def default_text(attribute: OpSchema.Attribute) -> str:
    value = onnx.helper.get_attribute_value(attribute.default_value)
    if isinstance(value, list):
        return str([item.decode() if isinstance(item, bytes) else item for item in value])
    return repr(value.decode()) if isinstance(value, bytes) else f"{value:.7g}"


@dataclass
class Function:
    """One operator's function, as both languages have it."""

    schema: OpSchema

    def __post_init__(self) -> None:
        schema = self.schema
        self.name = snake(schema.name)
        self.title = "".join(word[0].upper() + word[1:] for word in schema.name.split("_"))
        # The first input is always asked for: it is what says which graph the node goes in.
        self.inputs = [
            (
                snake(p.name).removesuffix("_0"),
                Option.Single if i == 0 and p.option == Option.Optional else p.option,
            )
            for i, p in enumerate(schema.inputs)
        ]
        self.kinds = attribute_kinds(schema)
        self.required = [name for name in self.kinds if schema.attributes[name].required]
        self.positional = self.required if len(self.required) == 1 else []
        self.keywords = [name for name in self.kinds if name not in self.positional]
        self.is_variadic = schema.outputs[-1].option == Option.Variadic
        self.takes_count = self.is_variadic and schema.name != "Split"
        given = [p for p in schema.outputs if p.option != Option.Optional] or schema.outputs
        self.outputs = [snake(p.name) for p in given]
        self.count = "outputs" if self.takes_count else "0" if self.is_variadic else str(len(self.outputs))

    def defaults(self) -> str:
        attributes = [self.schema.attributes[name] for name in self.kinds]
        return ", ".join(
            f"{each.name}={default_text(each)}" for each in attributes if each.default_value.name
        )

    def python_parameters(self) -> list[str]:
        kinds = self.kinds
        parameters = [] if self.inputs else ["builder: Builder"]
        parameters += [
            f"{name}: {'Sequence[Argument]' if option == Option.Variadic else 'Argument'}"
            for name, option in self.inputs
            if option != Option.Optional
        ]
        parameters += ["outputs: int"] * self.takes_count
        parameters += [f"{name}: {TYPES[kinds[name]][0]}" for name in self.positional]
        parameters += [f"{name}: Argument | None = None" for name, o in self.inputs if o == Option.Optional]
        parameters += ["*"] * bool(self.keywords)
        parameters += [
            f"{snake(name)}: {TYPES[kinds[name]][0]}{'' if name in self.required else ' | None = None'}"
            for name in self.keywords
        ]
        return parameters

    def python_stub(self) -> list[str]:
        result, lines = "list[Value]" if self.is_variadic else "Value", []
        if len(self.outputs) > 1:
            result = f"{self.title}Result"
            lines += [f"class {result}(NamedTuple):", *(f"    {name}: Value" for name in self.outputs)]
        head = f"def {self.name}({', '.join(self.python_parameters())}) -> {result}:"
        if not self.defaults():
            return lines + wrap(f"{head} ...", hang=" " * 8)
        return (
            lines + wrap(head, hang=" " * 8) + wrap(f'"""By default with {self.defaults()}."""', "    ", "")
        )

    def python_row(self) -> list[str]:
        """What tensorgraft.ops._functions makes the function from."""
        fields = [
            self.name,
            f"{self.schema.domain}.{self.schema.name}".lstrip("."),
            " ".join(each.split(":")[0] + "?" * each.endswith("= None") for each in self.python_parameters()),
            " ".join("*" * (option == Option.Variadic) + name for name, option in self.inputs),
            f"{self.title}Result {' '.join(self.outputs)}"
            if len(self.outputs) > 1
            else "*" * self.is_variadic,
            " ".join(f"{snake(name)}:{name}" for name in self.keywords if snake(name) != name),
            self.defaults(),
        ]
        while len(fields) > 4 and not fields[-1]:
            fields.pop()
        # A long field is cut into literals, which Python joins.
        pieces = [re.findall(r".{1,90}(?: |$)", field) or [""] for field in fields]
        texts = ["\t".join(f'"{piece}"'.replace(" ", "\0") for piece in each) for each in pieces]
        return wrap(f"({', '.join(texts)}),", "    ")

    def cpp_head(self, with_defaults: bool) -> str:
        op, unset = self.title, " = {}" * with_defaults
        parameters = [] if self.inputs else ["const Builder& builder"]
        parameters += [
            f"const Argument{'s' * (option == Option.Variadic)}& {name}"
            for name, option in self.inputs
            if option != Option.Optional
        ]
        parameters += ["size_t outputs"] * self.takes_count
        parameters += [f"{TYPES[self.kinds[name]][1]} {snake(name)}" for name in self.positional]
        parameters += [f"const Argument& {name}{unset}" for name, o in self.inputs if o == Option.Optional]
        parameters += [f"const {op}Options& options{unset}"] * bool(self.keywords)
        result = (
            "std::vector<ValueRef>"
            if self.is_variadic
            else "ValueRef"
            if self.count == "1"
            else f"{op}Result"
        )
        return f"{result} {self.name}({', '.join(parameters)})"

    def cpp_declaration(self) -> list[str]:
        op, lines = self.title, []
        if self.keywords:
            fields = "\t".join(f"{TYPES[self.kinds[name]][2]} {snake(name)}{{}};" for name in self.keywords)
            lines += wrap(f"struct {op}Options {{ {fields} }};")
        if len(self.outputs) > 1:
            lines += wrap(f"struct {op}Result {{ ValueRef {', '.join(self.outputs)}; }};")
        return lines + wrap(f"{self.cpp_head(with_defaults=True)};")

    def cpp_definition(self) -> list[str]:
        op = [f'"{self.schema.name}"']
        op += [f'"{self.schema.domain}"'] * bool(self.schema.domain or not self.inputs)
        op += ["&builder"] * (not self.inputs)
        fields = [f'{{"{n}", {"&" * (self.kinds[n] == "I")}{snake(n)}}}' for n in self.positional]
        fields += [f'{{"{name}", options.{snake(name)}}}' for name in self.keywords]
        arguments = [f"{{{', '.join(op)}}}", *[self.count] * (self.count != "1")]
        arguments += [f"{{{', '.join(name for name, _ in self.inputs)}}}"]
        arguments += [f"{{{', '.join(fields)}}}"] * bool(fields)
        call = f"{'one' if self.count == '1' else 'many'}({', '.join(arguments)})"
        statements = [f"return {call};"]
        if len(self.outputs) > 1:
            results = ", ".join(f"all[{i}]" for i in range(len(self.outputs)))
            statements = [f"const Results all = {call};", f"return {{{results}}};"]
        head = self.cpp_head(with_defaults=False)
        if len(line := f"{head} {{ {' '.join(statements)} }}") <= WIDTH:
            return [line]
        return [*wrap(f"{head} {{"), *(line for text in statements for line in wrap(text, "  ")), "}"]


def histories() -> list[list[OpSchema]]:
    """Every version of each operator that both the registry and ONNX have, oldest first."""
    known = {(domain, name) for domain, name, *_ in _native.operators()}
    found = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if (schema.domain, schema.name) in known:
            found[schema.name, schema.domain].append(schema)
    return [sorted(found[key], key=lambda schema: schema.since_version) for key in sorted(found)]


def functions() -> list[Function]:
    # The last version before a withdrawal counts only in another domain, whose version we choose ourselves.
    newest = [
        next(schema for schema in reversed(history) if not schema.deprecated)
        for history in histories()
        if history[-1].name not in WITH_BODIES | WITH_MAPS
        and (history[-1].domain or not history[-1].deprecated)
    ]
    return sorted(map(Function, newest), key=lambda function: function.name)


def other_schema(domain: str, op_type: str, signature: dict[str, Any]) -> OpSchema:
    """From a record that names its inputs. One called `inputs` stands for all from there on."""

    def parameter(name: str, is_optional: bool = False) -> OpSchema.FormalParameter:
        option = Option.Optional if is_optional else Option.Single
        if name == "inputs" and signature["input_counts"][1] > len(signature["inputs"]):
            option = Option.Variadic
        return OpSchema.FormalParameter(name, "tensor(float)", param_option=option)

    def attribute(name: str, letter: str, is_required: bool) -> OpSchema.Attribute:
        if letter not in TYPES:
            raise ValueError(f"the record of {op_type} must give the kind of its attribute '{name}'")
        kind: Any = next(kind for kind in KINDS if KINDS[kind] == letter)
        if name not in signature["defaults"]:
            return OpSchema.Attribute(name, kind, required=is_required)
        return OpSchema.Attribute(
            name, onnx.helper.make_attribute(name, signature["defaults"][name], attr_type=int(kind))
        )

    if not signature["inputs"] and signature["input_counts"][1] > 0:
        raise ValueError(f"ONNX has no operator {op_type}, so its record must name its inputs")
    return OpSchema(
        op_type,
        domain,
        1,
        inputs=[parameter(*each) for each in signature["inputs"]],
        outputs=[parameter(name) for name in signature["outputs"] or ["y"]],
        attributes=[attribute(name, *rest) for name, rest in signature["attributes"].items()],
    )


def other_functions(domain: str) -> list[Function]:
    """For the newest record of each operator of the domain that ONNX does not define."""
    records = sorted(_native.operators(), key=lambda record: record[:3])
    newest = {(owner, name): signature for owner, name, _, _, signature in records}
    return [
        Function(other_schema(domain, name, signature))
        for (owner, name), signature in newest.items()
        if owner == domain and not onnx.defs.has(name, domain=domain) and name not in WITHDRAWN | SEARCHES
        # One that ONNX Runtime has in the default domain as well as in its own has one function.
        if domain or ("com.microsoft", name) not in newest
    ]


def cpp_file(first_lines: list[str], body: Iterable[str], inner: str = "") -> list[str]:
    space = "namespace tensorgraft::ops" + f"::{inner}" * bool(inner)
    return [
        f"// {NOTICE}",
        *first_lines,
        "",
        "// clang-format off",
        f"{space} {{",
        "",
        *body,
        "",
        f"}}  // {space}",
    ]


def python_files(path: str, part: list[Function]) -> dict[str, list[str]]:
    """The rows from which the functions are made, and their stub."""
    stub = [line for function in part for line in function.python_stub()]

    def imports(module: str, *names: str) -> list[str]:
        used = [name for name in names if any(re.search(rf"\b{name}\b", line) for line in stub)]
        return [f"from {module} import {', '.join(used)}"] * bool(used)

    standard = [*imports("collections.abc", "Sequence"), *imports("typing", "NamedTuple")]
    return {
        f"{path}.py": [
            f'"""{NOTICE}"""',
            "",
            "from tensorgraft.ops._functions import define",
            "",
            "# fmt: off",
            "__all__ = define(globals(),",
            *(line for function in part for line in function.python_row()),
            ")",
        ],
        f"{path}.pyi": [
            f"# {NOTICE}",
            *standard,
            *[""] * bool(standard),
            *imports("tensorgraft._native", "Builder", "Value"),
            *imports("tensorgraft.ops._arguments", "Argument", "Array", "DTypeLike"),
            "",
            "# fmt: off",
            *stub,
        ],
    }


def files() -> dict[str, str]:
    headers, sources, package = FOLDERS
    everything = functions()
    lines = {
        f"{headers}/all.h": [f"// {NOTICE}", "#pragma once", ""],
        f"{package}/__init__.py": [f'"""{NOTICE}"""', ""],
    }
    for name in PARTS:
        part = [function for function in everything if name[0] <= function.name[0] <= name[-1]]
        lines[f"{headers}/all.h"].append(f'#include "tensorgraft/ops/{name}.h"')
        lines[f"{headers}/{name}.h"] = cpp_file(
            ["#pragma once", "", '#include "tensorgraft/builder.h"'],
            (line for function in part for line in function.cpp_declaration()),
        )
        lines[f"{sources}/{name}.cpp"] = cpp_file(
            ['#include "edit/builder/typed_call.h"'], (line for f in part for line in f.cpp_definition())
        )
        lines[f"{package}/__init__.py"].append(f"from .{name} import *  # noqa: F403")
        lines |= python_files(f"{package}/{name}", part)
    for domain, name in DOMAINS.items():
        part = other_functions(domain)
        declarations = (line for function in part for line in function.cpp_declaration())
        definitions = (line for function in part for line in function.cpp_definition())
        lines[f"{headers}/{name}.h"] = cpp_file(
            ["#pragma once", "", '#include "tensorgraft/builder.h"'], declarations, name
        )
        includes = [f'#include "tensorgraft/ops/{name}.h"', "", '#include "edit/builder/typed_call.h"']
        lines[f"{sources}/{name}.cpp"] = cpp_file(includes, definitions, name)
        lines |= python_files(f"{package}/{name}", part)
    rows = [row for history in histories() for row in signature_rows(history)]
    lines[f"{sources}/signatures.inc"] = [f"// {NOTICE}", *rows]
    return {path: "\n".join(text) + "\n" for path, text in lines.items()}


if __name__ == "__main__":
    for path, text in files().items():
        target = ROOT / path
        target.parent.mkdir(exist_ok=True)
        # An untouched file is not compiled again.
        if not target.exists() or target.read_text() != text:
            target.write_text(text)
