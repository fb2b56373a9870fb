"""`tensorgraft chat` and `tensorgraft transcribe`."""

import json
import pty

import pytest
from scripted_models import ANSWER, chat_folder, python_command, whisper_folder
from test_speech import encoded, tone

from programs import command, command_error
from tensorgraft._commands._terminal import write


def output_of(*arguments, **options):
    done = python_command(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_prompt(tmp_path):
    assert output_of("chat", chat_folder(tmp_path), "--prompt", "x", "--temperature", 0) == ANSWER + "\n"
    assert (
        output_of("chat", tmp_path, "--raw", "--prompt", "-", "--stop", "k", input="\ufeff世\r\n") == "🙂!o\n"
    )


def test_a_conversation(tmp_path):
    lines = output_of(
        "chat", chat_folder(tmp_path), "--json", "--system", "S", input="\ufeffq\r\n\r\nr\n/new\nq"
    )
    first = "[system]S\n[user]q\n"
    second = f"{first}[assistant]{ANSWER}\n[user]r\n"
    same = {"text": ANSWER, "ending": "end_token", "new_tokens": len(ANSWER.encode()) + 1}
    expected = [same | {"prompt_tokens": len(prompt.encode()) + 2} for prompt in (first, second, first)]
    assert [json.loads(line) for line in lines.splitlines()] == expected


def test_a_model_cannot_command_the_terminal(monkeypatch):
    ours, theirs = pty.openpty()
    with open(theirs, "w") as terminal, open(ours, "rb", buffering=0) as screen:
        monkeypatch.setattr("sys.stdout", terminal)
        write("a\x1b[2J\tb")
        assert screen.read(100) == b"a\\x1b[2J\tb"


def test_transcribing(tmp_path):
    model, sound = whisper_folder(tmp_path), tmp_path / "sound.flac"
    sound.write_bytes(encoded(tone(1, 48000), 48000, "FLAC"))
    lines = "[00:00:00.100 --> 00:00:00.500] <\n[00:00:00.600 --> 00:00:01.000] <\n"
    assert output_of("transcribe", model, sound, "--timestamps") == lines
    with sound.open("rb") as piped:
        transcript = json.loads(output_of("transcribe", model, "-", "--json", stdin=piped))
    assert (transcript["text"], transcript["language"], transcript["duration"]) == ("<<", "de", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chat", "--top-k", "many"], "--top-k: invalid int value: 'many'; see `tensorgraft chat --help`"),
        (["chat", "--prompt", "x", "--device", "abacus"], "abacus"),
        (["transcribe", "absent.wav"], "absent.wav does not exist"),
    ],
)
def test_an_error_is_one_line(arguments, message, tmp_path):
    done = python_command(arguments[0], chat_folder(tmp_path), *arguments[1:])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_without_the_extra(tmp_path):
    (tmp_path / "tokenizers.py").write_text("raise ImportError('No module named tokenizers')")
    done = python_command("chat", chat_folder(tmp_path / "model"), "-p", "x", cwd=tmp_path)
    assert (done.returncode, "pip install 'tensorgraft[text]'" in done.stderr) == (2, True)


def test_the_cpp_program_says_where_they_are():
    assert "  transcribe " in command("--help")
    assert "python -m tensorgraft chat" in command_error("chat", "model")
