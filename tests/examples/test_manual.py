"""Runs or compiles the snippets of the manual, each carrying on from the last, and checks its links."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile

import tensorgraft as tg
from generate.tiny_decoder import TinyDecoder
from graph_defs import BOOL, node, placeholder
from harness import parse_model, random
from models.tiny_models import tiny_folder
from programs import command
from tensorgraft import _commands
from text.scripted_models import chat_folder, python_command, whisper_folder

ROOT = Path(__file__).parents[2]
PAGES = {
    page.name: page
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
MODEL = """g (float[batch, 4] x) => (float[batch, 3] y) {
    product = MatMul(x, w) hidden = Relu(product) y = Softmax(hidden) }"""


def blocks(page, language):
    """The code of each, after enough blank lines that a message gives its line of the page."""
    text = PAGES[page].read_text()
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def for_custom_operators():
    @tg.operator("Scale", "manual", replace=True)
    def scale(x, *, factor=1.0):
        return x * np.float32(factor)

    return {"scale": scale}


def for_generation():
    for folder in ("gpt2", "distilgpt2"):
        Path(folder).mkdir()
        onnx.save(TinyDecoder(vocabulary=50257).model, f"{folder}/model.onnx")
    Path("gpt2/tokenizer.json").write_text(
        '{"version": "1.0", "model": {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}}'
    )
    tiny_folder(Path("flan-t5-small"), "flan_t5")
    return {}


def for_pipelines():
    Path("resnet50.onnx").write_bytes(Path("model.onnx").read_bytes())
    return {"read_picture": lambda path: np.ones((1, 4), "f"), "names": "abc", "paths": ["1.png", "2.png"]}


def for_profiling():
    onnx.save(TinyDecoder().model, "decoder.onnx")
    return {}


def for_tensorflow():
    Path("frozen.pb").write_bytes(placeholder("x", None) + node("logits", "Neg", "x"))
    flag = placeholder("phase_train", (), BOOL) + node("switch", "Switch", "x", "phase_train")
    Path("facenet.pb").write_bytes(placeholder("x") + flag + node("y", "Merge", "switch", "switch:1"))
    return {}


def for_text():
    for folder, write in {
        "HuggingFaceTB/SmolLM2-135M-Instruct": chat_folder,
        "openai/whisper-tiny": whisper_folder,
    }.items():
        Path(folder).parent.mkdir()
        write(Path(folder))
    tiny_folder(Path("SmolLM2-135M-Instruct"), "smollm2")
    soundfile.write("talk.wav", random(8000) / 10, 8000)
    return {}


# What each page takes for granted, besides `tg`, model.onnx, its `graph`, and an input `x`.
GIVEN = {
    "custom-operators.md": for_custom_operators,
    "generation.md": for_generation,
    "pipelines.md": for_pipelines,
    "profiling.md": for_profiling,
    "tensorflow.md": for_tensorflow,
    "text.md": for_text,
}
# These have tests of their own in this folder.
TESTED_ELSEWHERE = {
    name
    for test in Path(__file__).parent.glob("test_*.py")
    for name in re.findall(r'"(?:docs/)?([\w-]+\.md)"', test.read_text())
    if test.name != Path(__file__).name
} | {page.name for page in (ROOT / "docs/tutorials").glob("*.md")}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page not in TESTED_ELSEWHERE]
)
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse_model(MODEL, w=random(4, 3))
    del model.opset_import[1:]
    onnx.save(model, "model.onnx")
    names = {"__name__": "__main__", "tg": tg, "graph": tg.load(model), "x": random(2, 4)}
    names |= GIVEN.get(page, dict)()
    for code in blocks(page, "python"):
        # The tests against TensorFlow run the snippet that needs it.
        if "from tensorflow" not in code:
            exec(compile(code, PAGES[page], "exec"), names)


def test_the_cpp_compiles():
    source = """
        #include <tensorgraft/flow.h>
        #include <tensorgraft/ops.h>
        #include <tensorgraft/tensorgraft.h>
        using namespace tensorgraft;
        extern Graph graph;
        extern Tensor picture;
        Tensor scale(const Tensor&);"""
    for number, page in enumerate(PAGES.keys() - {"building.md", "extending.md"}):
        for index, code in enumerate(blocks(page, "cpp")):
            start, end = ("", "") if "#include" in code else (f"void snippet_{number}_{index}() {{", "}")
            source += f'\n{start}\n#line 1 "{page}"\n{code}{end}'
    compiler = ["c++", "-std=c++20", "-fsyntax-only", "-I", ROOT / "include", "-x", "c++", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)


def test_the_cpp_for_contributors_is_from_the_sources():
    sources = " ".join(word for file in (ROOT / "src").rglob("*.cpp") for word in file.read_text().split())
    assert [code for code in blocks("extending.md", "cpp") if " ".join(code.split()) not in sources] == []


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES.values():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    pages = [page.relative_to(ROOT) for name, page in PAGES.items() if name != "README.md"]
    assert [page for page in pages if f"({page})" not in readme.partition("## Documentation")[2]] == []


def test_each_command_has_examples_that_use_its_own_options():
    names = re.findall(r"^  (\w[\w-]*)  ", command("--help").split("Commands:")[1], re.MULTILINE)
    assert len(names) >= 8
    manual = "".join(page.read_text() for page in PAGES.values())
    for name in names:
        is_python = name in _commands.names()
        help_text = python_command(name, "--help").stdout if is_python else command(name, "--help")
        options, examples = help_text.split("Examples:")
        assert f"tensorgraft {name} " in examples
        shown = re.findall(rf"^(?:\$ )?tensorgraft {name} .*", manual, re.MULTILINE)
        used = set(re.findall(r" (--?[a-z][\w-]*)", " ".join([examples, *shown])))
        assert used <= set(re.findall(r"--?[a-z][\w-]*", options)), name
