#!/usr/bin/env python3
"""Run clang-tidy on the project's sources, skipping those that passed before and have not changed since."""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("src", "include", "python", "tests", "examples", "bench")
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorgraft/clang-tidy"
# The compile commands hold GCC's warning options, some of which Clang lacks.
COMMAND = ["clang-tidy-16", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]


@functools.cache
def included_by(path: Path, build: Path) -> list[Path]:
    """The project's own files that `path` includes directly. They are the ones named in quotes."""
    folders = [path.parent, build / "generated", *(ROOT / folder for folder in FOLDERS)]
    names = re.findall(r'^\s*#\s*include\s+"([^"]+)"', path.read_text(), re.MULTILINE)
    return [(folder / name).resolve() for name in names for folder in folders if (folder / name).is_file()]


def fingerprint(source: Path, settings: str, build: Path) -> str:
    """Changes when the verdict might. It is the same in every checkout."""
    files = [source]
    for path in files:
        files += [header for header in included_by(path, build) if header not in files]
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for path in files:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check(source: Path, settings: str, build: Path) -> bool:
    stamp = PASSED / fingerprint(source, settings, build)
    if stamp.exists():
        return True
    done = subprocess.run([*COMMAND, "-p", build, source], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("paths", type=Path, nargs="*", help="files or folders to check; all unless given")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    wanted = [path.resolve() for path in arguments.paths] or [ROOT / folder for folder in FOLDERS]

    version = subprocess.check_output([*COMMAND, "--version"], text=True).splitlines()[0]
    shared = version + " ".join(COMMAND) + (ROOT / ".clang-tidy").read_text()
    commands = {
        Path(entry["file"]): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).resolve().is_relative_to(path) for path in wanted)
    }
    if not commands:
        parser.error(f"{build} compiles nothing in {', '.join(map(str, wanted))}")
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(lambda source: check(source, shared + commands[source], build), commands))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
