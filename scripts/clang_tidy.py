#!/usr/bin/env python3
"""Run clang-tidy on the project's sources, skipping those that passed before and have not changed since.

A pass is recorded with the digest of every file that Clang read, system headers included. It counts only for
the same clang-tidy, checks and flags, and only while all those digests hold. Failures are never recorded.
The records name no checkout or virtual environment, so all of a user's checkouts share them.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("src", "python/bindings", "tests", "examples", "bench")
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorgraft/clang-tidy"
STANDARD_HEADERS = ROOT / "cmake/standard_headers.h"
# These are about GCC's habits, and Clang is to check without them.
GCC_WARNINGS = ("-Winvalid-pch", "-Wno-subobject-linkage", "-Wno-stringop-overread", "-Wno-uninitialized")
CLANG = ["clang++-22", "-std=c++20"]
# The compile commands hold GCC's warning options, some of which Clang lacks.
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy"]
TIDY += ["--extra-arg=-Wno-unknown-warning-option"]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def file_digest(path: str) -> str | None:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.path.isfile(path) else None


def parsing_flags(command: str) -> list[str]:
    """The flags that bear on what the source means and on warnings. The rest only shape the object code."""
    words = shlex.split(command)
    return [
        word
        for before, word in itertools.pairwise(words)
        if "-isystem" in (before, word)
        or (word.startswith(("-I", "-D", "-U", "-W", "-std=")) and word not in GCC_WARNINGS)
    ]


def allowances(source: Path) -> list[str]:
    """GCC 12's stable algorithms call a deprecated function, for which Clang blames their caller."""
    return ["-Wno-deprecated-declarations"] if "std::stable_" in source.read_text() else []


def sources_in(file: Path, build: Path) -> list[Path]:
    """The sources of a batch of the unity build, each of which is checked alone; or else the file itself."""
    if file.resolve().parent != build / "batches":
        return [file]
    return [(file.parent / line.split('"')[1]).resolve() for line in file.read_text().splitlines()]


class Checker:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.places = {"<venv>": sys.prefix, "<build>": str(build), "<root>": str(ROOT)}
        self.scratch = scratch
        self.precompiled = scratch / "standard_headers.pch"
        self.started = time.time()
        version = subprocess.check_output([*CLANG, "--version"], text=True).splitlines()[0]
        self.settings = [version, *TIDY, (ROOT / ".clang-tidy").read_text(), STANDARD_HEADERS.read_text()]

    def portable(self, text: str) -> str:
        for name, place in self.places.items():
            text = text.replace(f"{place}/", f"{name}/")
        return text

    def local(self, text: str) -> str:
        for name, place in self.places.items():
            text = text.replace(name, place)
        return text

    def records(self, source: str, flags: list[str]) -> Path:
        return PASSED / digest(self.portable("\n".join([*self.settings, *flags, source])))

    def passed_before(self, source: str, flags: list[str]) -> bool:
        return any(
            all(
                file_digest(self.local(path)) == seen for path, seen in json.loads(record.read_text()).items()
            )
            for record in self.records(source, flags).glob("*.json")
        )

    def precompile(self) -> None:
        flags = ["-fpch-instantiate-templates", "-xc++-header"]
        subprocess.check_call([*CLANG, *flags, STANDARD_HEADERS, "-o", self.precompiled])

    def check(self, source: str, flags: list[str]) -> bool:
        rule = self.scratch / digest(source)
        extra = ["-include-pch", str(self.precompiled), f"-Wp,-MD,{rule}"]
        done = subprocess.run([*TIDY, source, "--", *flags, *extra], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout or done.stderr, end="", flush=True)
            return False
        _, *read = shlex.split(rule.read_text().replace("\\\n", " "))
        # Clang may have seen another version of a file that was edited meanwhile.
        if source in read and all(os.path.getmtime(path) < self.started for path in read):
            text = json.dumps({self.portable(path): file_digest(path) for path in read})
            folder = self.records(source, flags)
            folder.mkdir(parents=True, exist_ok=True)
            partial = folder / f"{os.getpid()}.partial"
            partial.write_text(text)
            partial.replace(folder / f"{digest(text)}.json")
        return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("paths", type=Path, nargs="*", help="files or folders to check; all unless given")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    wanted = [path.resolve() for path in arguments.paths] or [ROOT / folder for folder in FOLDERS]

    flags = {
        str(source): parsing_flags(entry["command"]) + allowances(source)
        for entry in json.loads((build / "compile_commands.json").read_text())
        for source in sources_in(Path(entry["file"]), build)
        if any(source.resolve().is_relative_to(path) for path in wanted)
    }
    if not flags:
        parser.error(f"{build} compiles nothing in {', '.join(map(str, wanted))}")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        checker = Checker(build, Path(scratch))
        stale = [source for source in flags if not checker.passed_before(source, flags[source])]
        if stale:
            checker.precompile()
        failed = list(pool.map(lambda source: checker.check(source, flags[source]), stale)).count(False)
    print(f"clang-tidy: {len(flags) - failed} of {len(flags)} files are clean; {len(stale)} needed checking")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
