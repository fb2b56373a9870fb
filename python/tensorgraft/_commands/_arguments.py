"""The arguments of the commands that open a language or speech model."""

import argparse
from typing import Any


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file, a folder or a name on the Hugging Face Hub")
    parser.add_argument("--quantize", choices=["int8", "int4"], help="shrink the weights as they load")
    parser.add_argument("--device", default="cpu", help="where to run, such as cuda (default: cpu)")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="default: one for each CPU")


def model_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `tensorgraft.text.load`."""
    return {"threads": arguments.threads, "device": arguments.device, "quantize": arguments.quantize}
