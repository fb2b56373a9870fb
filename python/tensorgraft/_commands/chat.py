"""Talks with a language model. Without --prompt, each line of standard input is a turn of one conversation,
and the line /new starts another. An option that is left out is as the model's generation_config.json says.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator

from tensorgraft import text
from tensorgraft._commands._arguments import add_model_arguments, model_options
from tensorgraft._commands._terminal import prepare_output, status_line, warn, write
from tensorgraft._errors import InvalidArgumentError

EXAMPLES = [
    "chat HuggingFaceTB/SmolLM2-135M-Instruct",
    'chat ./my-model --prompt "Why is the sea salty?" --temperature 0 --quantize int4',
]
_SAMPLING = {
    "max_new_tokens": (int, "N", "the most tokens in an answer"),
    "temperature": (float, "T", "0 takes the likeliest token"),
    "top_k": (int, "K", "draw from the K likeliest tokens; 0 for all"),
    "top_p": (float, "P", "draw from the likeliest tokens that together have this probability"),
    "min_p": (float, "P", "leave out the tokens that have under P times the probability of the likeliest"),
    "repetition_penalty": (float, "R", "above 1, tokens that have occurred become less likely"),
    "seed": (int, "N", "the same seed gives the same answer"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "-p", "--prompt", metavar="TEXT", help="answer this alone, and exit; - reads standard input"
    )
    parser.add_argument("--system", metavar="TEXT", help="a system message, in place of the template's own")
    parser.add_argument(
        "--raw", action="store_true", help="continue the text as it is, without the chat template"
    )
    for name, (kind, placeholder, meaning) in _SAMPLING.items():
        parser.add_argument("--" + name.replace("_", "-"), type=kind, metavar=placeholder, help=meaning)
    parser.add_argument(
        "--stop", action="append", metavar="TEXT", help="end the answer before this; may be repeated"
    )
    parser.add_argument("--json", action="store_true", help="write each answer as a line of JSON")


def _answer(model: text.LanguageModel, messages: list[dict[str, str]], arguments: argparse.Namespace) -> str:
    options = {name: getattr(arguments, name) for name in (*_SAMPLING, "stop")}
    reply = (
        model.complete(messages[-1]["content"], **options)
        if arguments.raw
        else model.chat(messages, **options)
    )
    if arguments.json:
        reply.read()
        counts = {"prompt_tokens": len(reply.prompt_tokens), "new_tokens": len(reply.tokens)}
        write(json.dumps({"text": reply.text, "ending": reply.ending, **counts}) + "\n")
        return reply.text
    with reply:
        try:
            for piece in reply:
                write(piece)
        except KeyboardInterrupt:
            # In a conversation, Ctrl-C ends only the answer.
            if arguments.prompt is not None or not sys.stdin.isatty():
                raise
        finally:
            write("\n")
    if reply.ending == "length" and len(reply.tokens) != arguments.max_new_tokens:
        warn(f"the answer was cut off at the model's limit, after {len(reply.tokens)} tokens")
    return reply.text


def _read_input() -> Iterator[str]:
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape", newline=None)  # type: ignore[union-attr]
    return iter(sys.stdin)


def _typed_lines() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  Importing it gives `input` a history and the arrow keys.
    print("/new starts another conversation, and Ctrl-D ends.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ")
    print(file=sys.stderr)


def _converse(
    model: text.LanguageModel, opening: list[dict[str, str]], arguments: argparse.Namespace
) -> None:
    messages = opening
    for line in _typed_lines() if sys.stdin.isatty() else _read_input():
        if line.strip() == "/new" or not model.has_chat_template:
            messages = opening
        if line.strip() in ("", "/new"):
            continue
        asked = [*messages, {"role": "user", "content": line.rstrip("\n")}]
        try:
            messages = [*asked, {"role": "assistant", "content": _answer(model, asked, arguments)}]
        except InvalidArgumentError as error:
            # A conversation that has outgrown the model can be started anew.
            if not sys.stdin.isatty() or messages is opening:
                raise
            warn(error)


def run(arguments: argparse.Namespace) -> int:
    if arguments.raw and arguments.system is not None:
        raise InvalidArgumentError("--system needs the chat template, which --raw leaves out")
    with status_line() as show:
        show("loading the model")
        model = text.LanguageModel(arguments.model, **model_options(arguments))
    prepare_output()
    opening = [] if arguments.system is None else [{"role": "system", "content": arguments.system}]
    if arguments.prompt is None:
        _converse(model, opening, arguments)
    else:
        prompt = "".join(_read_input()).rstrip("\n") if arguments.prompt == "-" else arguments.prompt
        _answer(model, [*opening, {"role": "user", "content": prompt}], arguments)
    return 0
