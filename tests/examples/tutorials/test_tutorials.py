"""Follows each tutorial as its reader would, on the published models, and checks the output that it shows.

`make test-tutorials` runs these, and PYTEST=-s prints what each step wrote.
"""

import contextlib
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import errors, hf_hub_download

from harness import random

ROOT = Path(__file__).parents[3]
ADDRESS = "http://127.0.0.1:8000"
NUMBER = r"-?\d+(?:\.\d+)?(?:e-?\d+)?"


def pattern_of(line):
    """Figures and the widths of columns vary between machines, and an ellipsis stands for anything."""
    pieces = re.split(rf"(…|\s+|{NUMBER})", line.strip())
    wildcards = [".*" if piece == "…" else r"\s+" if piece.isspace() else NUMBER for piece in pieces[1::2]]
    return "".join(re.escape(text) + after for text, after in zip(pieces[::2], [*wildcards, ""]))


def assert_shows(shown, written):
    lines = iter(written.splitlines())
    for line in shown.splitlines():
        if line != "…":
            assert any(re.fullmatch(pattern_of(line), each.strip()) for each in lines), f"{line}\n{written}"


class Reader:
    """A terminal, an interpreter, and a second terminal for a server, which gets a port that is free."""

    def __init__(self, stack):
        self.stack = stack
        self.names = {"__name__": "__main__"}
        self.address = None

    def addressed(self, code):
        return code.replace(ADDRESS, self.address) if ADDRESS in code else code

    def python(self, code):
        with contextlib.redirect_stdout(io.StringIO()) as written:
            exec(self.addressed(code), self.names)
        return written.getvalue()

    def sh(self, code):
        # Installing is the business of the wheel's tests.
        if "pip install" in code:
            return ""
        if code.startswith("tensorgraft serve"):
            return self.serve(shlex.split(code, comments=True))
        script = ["sh", "-ec", self.addressed(code)]
        return subprocess.run(script, stdout=subprocess.PIPE, text=True, check=True, timeout=900).stdout

    def serve(self, command):
        server = subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True)
        self.stack.enter_context(server)
        self.stack.callback(server.terminate)
        line = next(line for line in server.stderr if "serving" in line)
        self.address = line.split()[-1]
        return line


@pytest.fixture
def reader(tmp_path, monkeypatch):
    command = tmp_path / "bin/tensorgraft"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tensorgraft "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", f"{command.parent}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield Reader(stack)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", sorted((ROOT / "docs/tutorials").glob("*.md")), ids=lambda page: page.stem)
def test_tutorial(page, reader):
    model = re.search(r"(?:hf download|tensorgraft chat) (\S+)", page.read_text())[1]
    try:
        hf_hub_download(model, "config.json")
    except (OSError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        pytest.skip(f"{model} cannot be downloaded: {error}")

    written = ""
    for language, code in blocks(page):
        if language == "text":
            assert_shows(code, written)
        else:
            written = {"python": reader.python, "sh": reader.sh}[language](code)
            print(written, end="")


def test_the_path_in_the_readme(reader):
    reader.python(
        "\n".join(code for language, code in blocks(ROOT / "docs/building.md") if language == "python")
    )
    Path("samples").mkdir()
    for number in range(24):
        np.savez(f"samples/{number}.npz", x=random(8, 4, seed=number))
    (path,) = [code for _, code in blocks(ROOT / "README.md") if code.startswith("tensorgraft inspect")]
    for line in path.splitlines():
        reader.sh(line)
    assert '"name":"x"' in reader.sh(f"curl -s {ADDRESS}/v2/models/int8")
