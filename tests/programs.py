"""Runs the programs that CMake builds. TENSORGRAFT_BUILD names the build folder if it is not `build`."""

import json
import os
import subprocess
from pathlib import Path

BUILD = Path(__file__).parents[1] / os.environ.get("TENSORGRAFT_BUILD", "build")
COMMAND = BUILD / "tensorgraft"


def launch(*arguments, program=COMMAND, **options):
    return subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, timeout=60, **options
    )


def command(*arguments):
    """The standard output of a command that must succeed."""
    result = launch(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def command_json(*arguments):
    return json.loads(command(*arguments, "--json"))


def command_error(*arguments, **options):
    """The one line with which a command must refuse its input."""
    result = launch(*arguments, **options)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("tensorgraft: ")
    assert result.stderr.count("\n") == 1
    return result.stderr


def write_model(folder, model):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path
