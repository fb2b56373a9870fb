"""Two C++ types of one name link without a word, and one's destructor may then run on the other."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEFINITION = re.compile(r"(?:class|struct|enum class|enum) ([\w:]+)(?: final)?(?: :[^;]*| \{.*)$")


def types_in(path):
    """The full names of those that other files can see."""
    namespaces = []
    for line in path.read_text().splitlines():
        if opened := re.fullmatch(r"namespace ([\w:]*) ?\{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace") and namespaces:
            namespaces.pop()
        elif all(namespaces) and (defined := DEFINITION.match(line)):
            yield "::".join([*namespaces, defined[1]])


def test_no_two_files_define_a_type_of_one_name():
    files = defaultdict(set)
    for folder in ("include", "src", "python/bindings"):
        for path in [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cpp")]:
            for name in types_in(path):
                files[name].add(path.name)
    assert files["tensorgraft::Tensor"] == {"tensor.h"}
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
