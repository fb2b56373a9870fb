#!/usr/bin/env python3
"""Try a wheel as a new user would: alone in a new environment, beside its peers, and on every example."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
LARGEST_WHEEL = 10 * 10**6
SYSTEM_LIBRARIES = ("libc.", "libm.", "libstdc++.", "libgcc_s.", "ld-linux")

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


def check_contents(wheel: Path, unpacked: Path) -> None:
    size = wheel.stat().st_size
    expect(size < LARGEST_WHEEL, f"{wheel.name} is under 10 MB: {size / 1e6:.1f}")
    zipfile.ZipFile(wheel).extractall(unpacked)
    notices = {file.name for file in unpacked.glob("*.dist-info/licenses/*")}
    expect(notices == {"LICENSE", "NOTICE"}, "it has the licence and the notices")
    (module,) = unpacked.glob("tensorgraft/*.so*")
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", module).split()
    expect(exported == ["PyInit__native"], f"the module exports only its entry point: {exported[:5]}")
    needed = [line.split()[1] for line in run("objdump", "-p", module).splitlines() if "NEEDED" in line]
    carried = {path.name for path in Path(module).parent.parent.glob("tensorgraft.libs/*")}
    others = [name for name in needed if name not in carried]
    expect(all(name.startswith(SYSTEM_LIBRARIES) for name in others), f"it needs only the system's {others}")


def check_alone(wheel: Path) -> None:
    run(sys.executable, "-m", "venv", "--without-pip", "alone")
    python, command = Path("alone/bin/python").absolute(), Path("alone/bin/tensorgraft").absolute()
    pip: list[str | Path] = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", wheel)
    names = {entry["name"].replace("-", "_") for entry in json.loads(run(*pip, "list", "--format=json"))}
    expect(names == {"tensorgraft", "numpy", "ml_dtypes", "cloudpickle"}, f"it installs only {sorted(names)}")
    version = wheel.name.split("-")[1]
    expect(run(command, "--version") == f"tensorgraft {version}\n", f"the command is version {version}")
    modules = ["flow", "text", "compat.onnxruntime", "compat.ge", "compat.dataflow", "compat.fastdeploy"]
    run(python, "-c", "; ".join(f"import tensorgraft.{name}" for name in modules))
    run(python, "-c", f"import contextlib\n{OURS}b.graph.save('model.onnx')")
    expect("float32[512,512]" in run(command, "run", "model.onnx"), "the package and the command run a model")
    headers = Path(run(python, "-c", "import tensorgraft; print(tensorgraft.get_include())").strip())
    run(
        "c++",
        "-std=c++20",
        "-shared",
        "-fPIC",
        "-I",
        headers,
        EXAMPLES / "plugin/operators.cpp",
        "-o",
        "ops.so",
    )
    loaded = run(python, "-c", "import tensorgraft; print(len(tensorgraft.load_plugin('./ops.so')))")
    expect(int(loaded) > 0, "examples/plugin builds with its headers, and loads")
    for name in SELF_CONTAINED_EXAMPLES:
        expect(run(python, EXAMPLES / name), f"examples/{name} runs with nothing else")


def check_chat(wheel: Path, torch_python: str) -> None:
    run(sys.executable, "-m", "venv", "--without-pip", "text")
    pip: list[str | Path] = [sys.executable, "-m", "pip", "--python", Path("text/bin/python").absolute()]
    run(*pip, "install", "--no-compile", f"{wheel}[text]")
    names = {entry["name"] for entry in json.loads(run(*pip, "list", "--format=json"))}
    expect(not names & {"torch", "transformers"}, "the extra text installs no PyTorch")
    options = ["--prompt", QUESTION, "--temperature", "0", "--max-new-tokens", "200"]
    answer = run("text/bin/tensorgraft", "chat", CHAT_MODEL, *options)
    expected = run(torch_python, "-c", TRANSFORMERS_CHAT)
    expect(
        answer == expected,
        f"chat prints {answer!r}, and transformers {'too' if answer == expected else repr(expected)}",
    )


def check_beside_peers(unpacked: Path, pythons: dict[str, str]) -> None:
    for peer, theirs in PEERS.items():
        for order, parts in {"before": (OURS, theirs, OURS), "after": (theirs, OURS, theirs)}.items():
            script = "".join(["import contextlib", *parts, "print(tg.__file__)"])
            origin = run(pythons.get(peer, sys.executable), "-c", script, path=unpacked)
            expect(str(unpacked) in origin, f"it works when imported {order} {peer}")


def check_other_examples(unpacked: Path, torch_python: str) -> None:
    for example in sorted(EXAMPLES.glob("*.py")):
        if example.name not in SELF_CONTAINED_EXAMPLES:
            python = torch_python if "import torch" in example.read_text() else sys.executable
            run(python, example, *EXAMPLE_ARGUMENTS.get(example.name, []), path=unpacked)
            print(f"ok      examples/{example.name} runs", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=lambda name: Path(name).absolute())
    for peer in ("torch", "tensorflow"):
        parser.add_argument(
            f"--{peer}", type=os.path.abspath, default=sys.executable, help=f"a Python that has {peer}"
        )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        unpacked = Path(folder, "unpacked")
        check_contents(arguments.wheel, unpacked)
        check_alone(arguments.wheel)
        check_chat(arguments.wheel, arguments.torch)
        check_beside_peers(unpacked, {"torch": arguments.torch, "tensorflow": arguments.tensorflow})
        check_other_examples(unpacked, arguments.torch)


if __name__ == "__main__":
    main()
