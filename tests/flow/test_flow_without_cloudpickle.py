import os
import subprocess
import sys
from pathlib import Path

import pytest
from flow_deadline import PATIENCE

import tensorgraft as tg

DEFINITIONS = """
import dataclasses, os
from tensorgraft import flow
from library import double

@dataclasses.dataclass
class Note:
    value: int
    pid: int

@flow.stage(where="process")
def note(x):
    return Note(1 // x, os.getpid())

@flow.stage(where="process")
class Add:
    def __init__(self, amount):
        self.amount = amount

    def __call__(self, note):
        return dataclasses.replace(note, value=note.value + self.amount)

def main():
    with flow.Pipeline(lambda x: Add(10)(note(double(x)))) as pipeline:
        good, bad = pipeline.map([-1, 0], return_errors=True)
    print(type(good) is Note, good.value, good.pid != os.getpid(), type(bad.__cause__).__name__)
"""
LIBRARY = """
from tensorgraft import flow

@flow.stage(where="process")
def double(x):
    return 2 * x
"""
GUARD = 'if __name__ == "__main__":\n    '


def run(folder, ending, *arguments):
    (folder / "cloudpickle.py").write_text("raise ModuleNotFoundError('cloudpickle')")
    (folder / "library.py").write_text(LIBRARY)
    (folder / "script.py").write_text(DEFINITIONS + ending)
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(Path(tg.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


@pytest.mark.parametrize("arguments", [["script.py"], ["-m", "script"]])
def test_workers_import_the_script(tmp_path, arguments):
    script = run(tmp_path, GUARD + "main()", *arguments)
    assert (script.stdout, script.stderr) == ("True 9 True ZeroDivisionError\n", "")


@pytest.mark.parametrize(
    ("ending", "arguments", "problem"),
    [
        ("main()", ["script.py"], "the script has no `if __name__"),
        (GUARD + "pass\nflow.Pipeline(note)", ["script.py"], "starts a pipeline outside"),
        (
            GUARD + "def f(x): pass\n    flow.Pipeline(flow.stage(f, where='process'))",
            ["script.py"],
            "define 'f'",
        ),
        (
            "flow.Pipeline(flow.stage(lambda x: x, where='process'))",
            ["script.py"],
            "'<lambda>' is not defined",
        ),
        ("", ["-c", DEFINITIONS + "flow.Pipeline(note)"], "is not a file"),
    ],
    ids=["unguarded", "outside", "inside", "lambda", "no file"],
)
def test_what_needs_it_says_so(tmp_path, ending, arguments, problem):
    errors = run(tmp_path, ending, *arguments).stderr
    headline = next(line for line in errors.splitlines() if line.startswith("tensorgraft.flow.StageError"))
    assert problem in headline and "install tensorgraft[process]" in headline
