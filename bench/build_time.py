"""The processor time that a clean build of the Python module takes without ccache, by layer.

This script is also the launcher through which CMake starts the compiler. It counts user and system time, so
the result depends little on the number of jobs or on what else the machine is doing.
"""

from __future__ import annotations

import argparse
import collections
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET_MINUTES = 10


def compile_and_record(command: list[str]) -> int:
    _, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, command[0], command), 0)
    record = Path(command[command.index("-o") + 1] + ".time")
    record.write_text(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
    return os.waitstatus_to_exitcode(status)


def build(folder: Path, jobs: int, options: list[str]) -> None:
    settings = {
        "TENSORGRAFT_PYTHON": "ON",
        "Python_EXECUTABLE": sys.executable,
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": folder,
        "CMAKE_CXX_COMPILER_LAUNCHER": f"{sys.executable};{Path(__file__).resolve()};--launch",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()] + options
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *options], check=True)
    subprocess.run(["ninja", "-C", folder, f"-j{jobs}", "-k0", "_native"], check=True)


def report(folder: Path) -> float:
    inputs = subprocess.check_output(["ninja", "-C", folder, "-t", "commands", "_native"], text=True)
    layers: dict[str, list[float]] = collections.defaultdict(list)
    peak_kilobytes = 0
    for output, layer in re.findall(r" -o (\S*CMakeFiles/(?:tensorgraft_)?([^/]+)\.dir/\S+)", inputs):
        seconds, kilobytes = (folder / f"{output}.time").read_text().split()
        layers[layer].append(float(seconds))
        peak_kilobytes = max(peak_kilobytes, int(kilobytes))
    print(f"{'layer':18}{'runs':>6}{'seconds':>9}{'longest':>9}")
    for layer, times in sorted(layers.items(), key=lambda item: -sum(item[1])):
        print(f"{layer:18}{len(times):6}{sum(times):9.0f}{max(times):9.0f}")
    minutes = sum(map(sum, layers.values())) / 60
    print(f"{minutes:.1f} core-minutes, for a target of {TARGET_MINUTES}")
    print(f"{peak_kilobytes // 1024} MB for the largest run")
    return minutes


def main() -> int:
    if sys.argv[1:2] == ["--launch"]:
        return compile_and_record(sys.argv[2:])
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to CMake.")
    parser.add_argument("folder", type=Path, help="where to build; what is up to date there keeps its time")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments, options = parser.parse_known_args()
    build(arguments.folder.resolve(), arguments.jobs, options)
    return int(report(arguments.folder) > TARGET_MINUTES)


if __name__ == "__main__":
    sys.exit(main())
