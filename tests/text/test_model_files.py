"""Finding a model: folders in each tool's layout, and names on a Hub, for which a server here stands in."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from scripted_models import ANSWER, END, chat_folder, python_command, write_json

import tensorgraft as tg
from tensorgraft import text


def as_export(folder, *names):
    graph = tg.load(folder)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        graph.save(folder / name, external_data=True)
    (folder / "model.safetensors").unlink()
    return folder


@pytest.mark.parametrize(
    ("graphs", "named"),
    [
        (["model.onnx"], ""),
        (["edited.onnx"], ""),
        (["onnx/model.onnx", "onnx/model_q4.onnx"], ""),
        (["onnx/model.onnx"], "onnx"),
        (["onnx/model_fp16.onnx", "onnx/model_q4.onnx"], "onnx/model_q4.onnx"),
        (["decoder_model.onnx", "decoder_model_merged.onnx"], ""),
        (["model.onnx"], "config.json"),
    ],
)
def test_exports(graphs, named, tmp_path):
    path = as_export(chat_folder(tmp_path), *graphs) / named
    assert text.is_text_model(path)
    assert text.load(path).chat("x").read() == ANSWER


def test_onnxruntime_genai_export(tmp_path):
    folder = as_export(chat_folder(tmp_path), "a.onnx", "b.onnx")
    (folder / "config.json").unlink()
    (folder / "generation_config.json").unlink()
    model = {"context_length": 50, "eos_token_id": [END, ord("!")], "decoder": {"filename": "b.onnx"}}
    model = text.load(write_json(folder, genai_config={"model": model, "search": {"do_sample": False}}))
    assert (model.positions, model.chat("x").read()) == (50, "Café 世🙂")


def test_no_code_in_a_folder_is_run(tmp_path):
    folder = chat_folder(tmp_path / "model")
    for name in ("modeling_own.py", "tokenization_own.py", "custom_generate.py", "__init__.py"):
        (folder / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    write_json(folder, config=config | {"auto_map": {"AutoModelForCausalLM": "modeling_own.Own"}})
    assert text.load(folder).chat("x").read() == ANSWER
    assert not (tmp_path / "ran").exists()


def test_folders_that_lack_something(tmp_path):
    with pytest.raises(tg.FileError, match="does not exist"):
        text.load(tmp_path / "absent")
    folder = as_export(chat_folder(tmp_path / "cpu"), "a.onnx", "b.onnx")
    with pytest.raises(tg.FileError, match="no tokenizer.json.* name that: cpu"):
        text.load(tmp_path)
    assert not text.is_text_model(tmp_path)
    assert not text.is_text_model("absent.onnx")
    with pytest.raises(tg.InvalidArgumentError, match="a.onnx, b.onnx"):
        text.load(folder)
    (folder / "a.onnx").rename(folder / "pytorch_model.bin")
    (folder / "b.onnx").unlink()
    with pytest.raises(tg.FileError, match="never read"):
        text.load(folder)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("tokenizer.json", b"{}", "tokenizer.json .* cannot be read"),
        ("tokenizer_config.json", b"{,}", "tokenizer_config.json .* is not JSON"),
        ("generation_config.json", b"[]", "must hold a JSON object"),
        ("chat_template.jinja", "x".encode("utf-16"), "not in UTF-8"),
    ],
)
def test_damaged_files(name, content, message, tmp_path):
    (chat_folder(tmp_path) / name).write_bytes(content)
    with pytest.raises(tg.InvalidModelError, match=message):
        text.load(tmp_path)


class Hub(ThreadingHTTPServer):
    """Serves a folder as the repository owner/model."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.folder, self.downloads, self.is_down = folder, [], False


class HubHandler(BaseHTTPRequestHandler):
    COMMIT = "a" * 40

    def do_GET(self):
        folder, path = self.server.folder, self.path.partition("?")[0]
        files = [str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()]
        name = path.removeprefix("/owner/model/resolve/main/")
        if self.server.is_down:
            return None
        if path == "/api/models/owner/model":
            siblings = [{"rfilename": file} for file in files]
            body = json.dumps({"id": "owner/model", "sha": self.COMMIT, "siblings": siblings}).encode()
        elif name in files:
            body = (folder / name).read_bytes()
            self.server.downloads += [name] * (self.command == "GET")
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("X-Repo-Commit", self.COMMIT)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    def ask(*arguments, **variables):
        endpoint = f"http://127.0.0.1:{server.server_port}"
        variables |= {
            "HF_ENDPOINT": endpoint,
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        return python_command(*arguments, variables=variables | {"HF_TOKEN": ""})

    with Hub(chat_folder(tmp_path / "published")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        server.ask = ask
        server.chat = lambda name, **variables: ask("chat", name, "--prompt", "x", **variables)
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_and_then_works_offline(hub):
    needed = sorted(file.name for file in hub.folder.iterdir())
    for name in ("pytorch_model.bin", "modeling_own.py", "model.onnx"):
        (hub.folder / name).write_text("unwanted")
    assert hub.chat("owner/model").stdout == ANSWER + "\n"
    again = hub.chat("owner/model")
    assert (again.stdout, again.stderr, sorted(hub.downloads)) == (ANSWER + "\n", "", needed)
    hub.is_down = True
    assert hub.chat("owner/model").stdout == ANSWER + "\n"


def test_profile_takes_a_name(hub):
    assert hub.ask("profile", "owner/model", "--runs", "1").stdout.startswith("Reading a prompt")
    refused = hub.ask("profile", "owner/other")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "owner/other is no file or folder" in refused.stderr


def test_a_file_within_a_repository(hub):
    as_export(hub.folder, "onnx/model.onnx", "onnx/model_q4.onnx")
    assert hub.chat("owner/model/onnx/model_q4.onnx").stdout == ANSWER + "\n"
    assert sorted(name for name in hub.downloads if "onnx" in name) == [
        "onnx/model_q4.onnx",
        "onnx/model_q4.onnx.data",
    ]


def test_what_cannot_be_had_from_the_hub(hub):
    refused = hub.chat("owner/other")
    assert refused.returncode == 2
    assert "owner/other is no file or folder" in refused.stderr
    write_json(hub.folder, config={"model_type": "mamba"})
    assert "mamba" in hub.chat("owner/model").stderr
    assert "model.safetensors" not in hub.downloads
