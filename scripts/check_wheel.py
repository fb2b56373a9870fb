#!/usr/bin/env python3
"""Install a wheel or a git URL as a new user would, and try it alone, with each extra and beside peers."""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
EXTRA_JOBS = Path(__file__).resolve().with_name("extra_jobs.py")
LARGEST_WHEEL = 15 * 10**6
SYSTEM_LIBRARIES = (
    "libc.",
    "libm.",
    "libdl.",
    "libpthread.",
    "librt.",
    "libstdc++.",
    "libgcc_s.",
    "ld-linux",
)

# Each does some work and meets an error, as clashing libraries may load and fail only then.
OURS = """
import numpy, tensorgraft as tg
b = tg.Builder(opset=17)
b.output("y", b.input("x", "float32", [512, 512]) @ numpy.ones((512, 512), "float32"))
session = tg.Session(b.graph.to_bytes())
assert (session.run({"x": numpy.ones((512, 512), "float32")})["y"] == 512).all()
with contextlib.suppress(tg.InvalidModelError):
    tg.load(b"?")
"""
PEERS = {
    "onnx": """
import onnx.parser
text = '<ir_version: 9, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
onnx.checker.check_model(onnx.parser.parse_model(text), full_check=True)
with contextlib.suppress(onnx.parser.ParseError):
    onnx.parser.parse_model("?")
""",
    "onnxruntime": """
import numpy, onnxruntime.datasets
peer = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
assert (peer.run(None, {"x": numpy.zeros((3, 4, 5), "float32")})[0] == 0.5).all()
with contextlib.suppress(Exception):
    onnxruntime.InferenceSession(b"?")
""",
    "torch": """
import torch
assert (torch.ones(512, 512) @ torch.ones(512, 512) == 512).all()
with contextlib.suppress(RuntimeError):
    torch.ones(2) @ torch.ones(3)
""",
    "tensorflow": """
import tensorflow as tf
assert ((tf.ones((512, 512)) @ tf.ones((512, 512))).numpy() == 512).all()
with contextlib.suppress(tf.errors.InvalidArgumentError):
    tf.ones((2, 2)) @ tf.ones((3, 3))
""",
}
# A wheel's module and a plug-in have a copy of the C++ library each.
PLUGIN_ERRORS = """
import numpy, tensorgraft as tg
plugin = tg.load_plugin("./operators.so")
counts = numpy.zeros(3, "int64")
plugin["CountTokens"](counts, numpy.array([2, 2]))
assert counts.tolist() == [0, 0, 2]
for tokens in ([7], [1.5]):
    try:
        plugin["CountTokens"](counts, numpy.array(tokens))
    except tg.Error as error:
        print(error)
"""
SELF_CONTAINED_EXAMPLES = ("read_digits.py", "expert_gate.py")
EXAMPLE_ARGUMENTS = {
    "export_decoder.py": ["distilbert/distilgpt2", "decoder"],
    "stream_text.py": ["decoder", "The ferry leaves the harbour at dawn", "--tokens", "16"],
}

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "Why is the sea salty? Answer in two sentences."
TRANSFORMERS_CHAT = f"""
import torch, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained({CHAT_MODEL!r})
model = transformers.AutoModelForCausalLM.from_pretrained({CHAT_MODEL!r}, dtype=torch.float32)
messages = [dict(role="user", content={QUESTION!r})]
inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
tokens = model.generate(**inputs, do_sample=False, max_new_tokens=200)[0, inputs["input_ids"].shape[1] :]
print(tokenizer.decode(tokens, skip_special_tokens=True))
"""


def run(*command: str | Path, path: Path | None = None) -> str:
    """The output of a command that must succeed. Python imports from `path` and not from the checkout."""
    environment = os.environ | {"PYTHONPATH": str(path or ""), "ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED  {claim}")
    print(f"ok      {claim}", flush=True)


class Environment:
    """A new virtual environment, which has not even pip."""

    def __init__(self, python: str) -> None:
        run(python, "-m", "venv", "--without-pip", "environment")
        self.python = Path("environment/bin/python").absolute()
        self.command = self.python.with_name("tensorgraft")

    def pip(self, *arguments: str | Path) -> str:
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments)

    def packages(self) -> set[str]:
        return {entry["name"].replace("-", "_") for entry in json.loads(self.pip("list", "--format=json"))}

    def evaluate(self, expression: str) -> str:
        imports = "from importlib import metadata; import tensorgraft as tg"
        return run(self.python, "-c", f"{imports}; print({expression})").strip()


def wheel_for(python: str, folder: Path) -> Path:
    minor = int(run(python, "-c", "import sys; print(sys.version_info.minor)"))
    tag = "cp312-abi3" if minor >= 12 else f"cp3{minor}-cp3{minor}"
    wheels = list(folder.glob(f"tensorgraft-*-{tag}-manylinux_2_28_{platform.machine()}.whl"))
    expect(len(wheels) == 1, f"{folder.name}/ has one manylinux_2_28 wheel for Python 3.{minor}")
    return wheels[0]


def check_contents(wheel: Path, unpacked: Path) -> None:
    size = wheel.stat().st_size
    expect(size < LARGEST_WHEEL, f"{wheel.name} is under 15 MB: {size / 1e6:.1f}")
    zipfile.ZipFile(wheel).extractall(unpacked)
    notices = {file.name for file in unpacked.glob("*.dist-info/licenses/*")}
    expect(notices == {"LICENSE", "NOTICE"}, "it has the licence and the notices")
    (module,) = unpacked.glob("tensorgraft/*.so*")
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", module).split()
    expect(exported == ["PyInit__native"], f"the module exports only its entry point: {exported[:5]}")
    carried = list(unpacked.glob("tensorgraft.libs/*"))
    needed = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", module, *carried)))
    others = sorted(needed - {library.name for library in carried})
    expect(all(name.startswith(SYSTEM_LIBRARIES) for name in others), f"it needs only the system's {others}")


def check_alone(environment: Environment) -> None:
    python, command = environment.python, environment.command
    names = environment.packages()
    expect(names == {"tensorgraft", "numpy", "ml_dtypes", "cloudpickle"}, f"it installs only {sorted(names)}")
    version = environment.evaluate("metadata.version('tensorgraft')")
    expect(run(command, "--version") == f"tensorgraft {version}\n", f"the command is version {version}")
    modules = ["flow", "text", "compat.onnxruntime", "compat.ge", "compat.dataflow", "compat.fastdeploy"]
    run(python, "-c", "; ".join(f"import tensorgraft.{name}" for name in modules))
    run(python, "-c", f"import contextlib\n{OURS}b.graph.save('model.onnx')")
    expect("float32[512,512]" in run(command, "run", "model.onnx"), "the package and the command run a model")
    flags = ["-std=c++20", "-shared", "-fPIC", "-I", environment.evaluate("tg.get_include()")]
    run("c++", *flags, EXAMPLES / "plugin/operators.cpp", "-o", "operators.so")
    errors = run(python, "-c", PLUGIN_ERRORS)
    expect("a token has no count" in errors, "examples/plugin builds, and its exceptions reach Python")
    expect("float64" in errors, "so do ours, through the plug-in's frames")
    for name in SELF_CONTAINED_EXAMPLES:
        expect(run(python, EXAMPLES / name), f"examples/{name} runs with nothing else")


def check_extra(environment: Environment, extra: str, torch_python: str | None) -> None:
    """Takes the extra's packages out again afterwards, so that no extra can lean on another."""
    before = environment.packages()
    environment.pip("install", "--no-compile", f"tensorgraft[{extra}]")
    added = environment.packages() - before
    run(environment.python, EXTRA_JOBS, extra)
    expect(not added & {"torch", "transformers"}, f"the extra {extra} does its main job, without PyTorch")
    if extra == "text" and torch_python:
        options = ["--prompt", QUESTION, "--temperature", "0", "--max-new-tokens", "200"]
        answer = run(environment.command, "chat", CHAT_MODEL, *options)
        expected = run(torch_python, "-c", TRANSFORMERS_CHAT)
        theirs = "too" if answer == expected else repr(expected)
        expect(answer == expected, f"chat prints {answer!r}, and transformers {theirs}")
    environment.pip("uninstall", "--yes", *added)


def check_beside_peers(unpacked: Path, torch_python: str) -> None:
    for peer, theirs in PEERS.items():
        for order, parts in {"before": (OURS, theirs, OURS), "after": (theirs, OURS, theirs)}.items():
            script = "".join(["import contextlib", *parts, "print(tg.__file__)"])
            origin = run(torch_python if peer == "torch" else sys.executable, "-c", script, path=unpacked)
            expect(str(unpacked) in origin, f"it works when imported {order} {peer}")


def check_other_examples(unpacked: Path, torch_python: str) -> None:
    for example in sorted(EXAMPLES.glob("*.py")):
        if example.name not in SELF_CONTAINED_EXAMPLES:
            python = torch_python if "import torch" in example.read_text() else sys.executable
            run(python, example, *EXAMPLE_ARGUMENTS.get(example.name, []), path=unpacked)
            print(f"ok      examples/{example.name} runs", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a folder of wheels, or a URL that starts with git+")
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable, help="to install it for")
    parser.add_argument("--extras", nargs="*", help="all unless given")
    parser.add_argument(
        "--torch",
        type=os.path.abspath,
        help="a Python that has torch, to try a wheel beside it and beside this Python's other peers",
    )
    arguments = parser.parse_args()
    is_url = arguments.source.startswith("git+")
    wheel = None if is_url else wheel_for(arguments.python, Path(arguments.source).absolute())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        unpacked = Path(folder, "unpacked")
        if wheel:
            check_contents(wheel, unpacked)
        environment = Environment(arguments.python)
        environment.pip("install", "--no-compile", wheel or arguments.source)
        check_alone(environment)
        declared = environment.evaluate("*metadata.metadata('tensorgraft').get_all('Provides-Extra')")
        for extra in declared.split() if arguments.extras is None else arguments.extras:
            check_extra(environment, extra, arguments.torch)
        if wheel and arguments.torch:
            check_beside_peers(unpacked, arguments.torch)
            check_other_examples(unpacked, arguments.torch)


if __name__ == "__main__":
    main()
