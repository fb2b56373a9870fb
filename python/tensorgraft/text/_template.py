"""A model's chat template, which lays out a conversation as one text. It runs in Jinja2's sandbox."""

from __future__ import annotations

import datetime
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from tensorgraft._errors import InvalidArgumentError, InvalidModelError
from tensorgraft.text._extra import library
from tensorgraft.text._folder import ModelFolder, Settings

Messages = str | Sequence[Mapping[str, Any]]


def _refuse(reason: object) -> NoReturn:
    raise InvalidArgumentError(f"the model's chat template refuses this conversation: {reason}")


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own escapes for HTML, and sorts the keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@functools.cache
def _environment() -> Any:
    """With what transformers offers a template."""

    class Generation(library("jinja2.ext").Extension):  # type: ignore[misc]
        """`{% generation %}` marks the assistant's words for training."""

        tags = frozenset(["generation"])

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            return parser.parse_statements(["name:endgeneration"], drop_needle=True)

    environment = library("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, "jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
    return environment


def _text_of(content: object) -> object:
    """OpenAI's clients may send a list of parts."""
    if content is None or isinstance(content, str):
        return content
    texts = []
    for part in content if isinstance(content, Sequence) else [None]:
        if (
            not isinstance(part, Mapping)
            or part.get("type") != "text"
            or not isinstance(part.get("text"), str)
        ):
            raise InvalidArgumentError(
                f"a message's content must be text, or parts of type 'text', not {content!r:.80}"
            )
        texts.append(part["text"])
    return "\n".join(texts)


def as_conversation(messages: Any) -> list[dict[str, Any]]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages:
        raise InvalidArgumentError(
            "messages must be a text, or a list of one or more dicts with role and content"
        )
    for message in messages:
        has_role = isinstance(message, Mapping) and isinstance(message.get("role"), str)
        if not has_role or (message.get("content") is None and not message.get("tool_calls")):
            raise InvalidArgumentError(f"a message must be a dict with role and content, not {message!r:.80}")
    return [{**message, "content": _text_of(message.get("content"))} for message in messages]


def _sources(folder: ModelFolder, config: Settings) -> dict[str, str]:
    """By name. A file of its own overrules what the tokenizer's settings say."""
    if (source := folder.text("chat_template.jinja")) is not None:
        return {"default": source}
    listed = config.values.get("chat_template") or folder.settings("chat_template.json").values.get(
        "chat_template", []
    )
    if isinstance(listed, str):
        return {"default": listed}
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise InvalidModelError(
            f"{config.file}: chat_template must be a text, or a list of names and templates"
        )
    entries = [Settings(entry, config.file) for entry in listed]
    return {entry.get("name", str, ""): entry.get("template", str, "") for entry in entries}


class ChatTemplate:
    def __init__(self, folder: ModelFolder, config: Settings) -> None:
        self._name = folder.name
        self._sources = _sources(folder, config)
        self._compiled: dict[str, Any] = {}
        self.exists = "default" in self._sources
        self.special_tokens: dict[str, str] = {}
        for key, value in (folder.settings("special_tokens_map.json").values | config.values).items():
            spelling = value.get("content") if isinstance(value, dict) else value
            if key.endswith("_token") and isinstance(spelling, str):
                self.special_tokens[key] = spelling

    def render(self, conversation: list[dict[str, Any]], variables: Mapping[str, Any]) -> str:
        jinja = library("jinja2.exceptions")
        name = "tool_use" if variables.get("tools") and "tool_use" in self._sources else "default"
        defaults = {"add_generation_prompt": True, "tools": None, "documents": None}
        try:
            if name not in self._compiled:
                self._compiled[name] = _environment().from_string(self._sources[name])
            text: str = self._compiled[name].render(
                {**self.special_tokens, **defaults, **variables, "messages": conversation}
            )
        except InvalidArgumentError:
            raise
        except jinja.SecurityError as error:
            raise InvalidModelError(
                f"the chat template of {self._name} tries to leave its sandbox: {error}"
            ) from error
        except jinja.TemplateSyntaxError as error:
            raise InvalidModelError(
                f"the chat template of {self._name}, line {error.lineno}: {error.message}"
            ) from error
        except Exception as error:
            raise InvalidArgumentError(
                f"the chat template of {self._name} fails on this conversation: {error}"
            ) from error
        return text
