"""What CMake says on a machine that lacks the libraries' development files."""

import os
import socket
import subprocess
from pathlib import Path


def test_one_command_installs_all_that_is_missing(tmp_path):
    # Searches look in an empty folder alone, and downloads go to a port that refuses them.
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}/empty"]
    hidden += [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY")]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = {"https_proxy": f"http://127.0.0.1:{closed.getsockname()[1]}", "no_proxy": "", "NO_PROXY": ""}
        command = ["cmake", "-S", Path(__file__).parents[2], "-B", tmp_path, "-G", "Ninja", *hidden]
        done = subprocess.run(command, env=os.environ | proxy, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1
    (remedy,) = [line.split() for line in done.stderr.splitlines() if "apt-get" in line]
    assert " ".join(remedy) == (
        "sudo apt-get install libfmt-dev libhwy-dev libprotozero-dev nlohmann-json3-dev libcli11-dev "
        "libminizip-dev zlib1g-dev libre2-dev libutf8proc-dev"
    )
