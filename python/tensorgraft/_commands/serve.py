"""Serves a model, a pipeline or a language model over HTTP.

Plain models and pipelines speak the Open Inference Protocol (KServe v2, as Triton does), and language,
embedding and speech models speak OpenAI's. MODEL may also be a Python file that makes a `pipeline`.
SIGHUP reloads the model. SIGTERM stops the server once the requests under way are answered.
"""

import argparse
import logging
import os
import re

from tensorgraft._commands._arguments import add_model_arguments, model_options

EXAMPLES = [
    "serve model.onnx --name digits --port 8000",
    "serve HuggingFaceTB/SmolLM2-135M-Instruct",
    "serve Xenova/all-MiniLM-L6-v2",
    "serve pipeline.py --watch",
]
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def _size(text: str) -> int:
    if not (size := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *((?:[kmg]i?)?)b?", text.lower())):
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 64MB")
    return int(float(size[1]) * _UNITS[size[2]])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--name", help="the model's name in requests (default: that of its file, folder or repository)")
    add("--host", default="127.0.0.1", help="any but loopback needs an API key (default: 127.0.0.1)")
    add("--port", type=int, default=8000, help="0 for any that is free (default: 8000)")
    add("--api-key", metavar="KEY", help="default: $TENSORGRAFT_API_KEY, which other users cannot see")
    add("--watch", action="store_true", help="reload the model when its files change")
    add("--pooling", choices=["mean", "cls", "last", "max"], help="for embeddings (default: the model's)")
    add("--max-batch", type=int, default=64, metavar="N", help="the most requests joined (default: 64)")
    add("--log-requests", action="store_true", help="log each request's endpoint, status and time")
    add = parser.add_argument_group("limits").add_argument
    add("--max-body", dest="body_bytes", type=_size, metavar="SIZE", help="of a request (default: 32MB)")
    add("--max-tensor", dest="tensor_bytes", type=_size, metavar="SIZE", help="default: 256MB")
    add("--memory-limit", dest="memory_bytes", type=_size, metavar="SIZE", help="of a run (default: 2GB)")
    add("--max-queue", dest="queue", type=int, metavar="N", help="requests under way (default: 256)")
    add("--timeout", type=float, metavar="SECONDS", help="for a request (default: 300)")


def run(arguments: argparse.Namespace) -> int:
    from tensorgraft.serve import App, Limits, _server

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("tensorgraft: %(message)s"))
    log = logging.getLogger("tensorgraft.serve")
    log.addHandler(handler)
    log.propagate = False
    log.setLevel(logging.DEBUG if arguments.log_requests else logging.INFO)
    # It would log pieces of malformed forms.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    limits = Limits(**{name: given[name] for name in vars(Limits()) if name in given})
    api_key = given.get("api_key", os.environ.get("TENSORGRAFT_API_KEY") or None)
    # A bad address is found out before the model is loaded.
    with _server.bound(arguments.host, arguments.port, api_key is not None) as listener:
        app = App(
            arguments.model,
            name=arguments.name,
            api_key=api_key,
            limits=limits,
            pooling=arguments.pooling,
            max_batch=arguments.max_batch,
            **model_options(arguments),
        )
        _server.serve_on(listener, app, arguments.watch)
    return 0
