"""The hooks with which MkDocs makes a site of the manual, whose pages are written to be read in a checkout.

The README becomes the home page and gives the menu. A file outside docs/ that a page links to gets a page of
its own. Each command's --help and the signatures of `tensorgraft.ops` are filled in where a page asks.
"""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
# Code is matched too, so that nothing inside it is taken for a link.
LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!https?:)(?P<file>[^)#]+)(?P<anchor>#[^)]*)?\)", re.DOTALL)
LANGUAGES = {".py": "python", ".h": "cpp", ".cpp": "cpp"}


def place_of(file: Path) -> str:
    """Where a file of the checkout lies among the site's sources."""
    if file.is_relative_to(DOCS):
        return file.relative_to(DOCS).as_posix()
    name = file.relative_to(ROOT).as_posix()
    if name == "README.md":
        return "index.md"
    return name if file.suffix == ".md" else f"source/{name.lstrip('.')}.md"


def relinked(page: Path, linked: set[Path]) -> str:
    """A page with the site's links. It adds the files that they lead to to `linked`."""

    def replace(link: re.Match[str]) -> str:
        if link["file"] is None:
            # In a table, GitHub needs a bar in code to be escaped, and MkDocs would show the backslash.
            return link[0] if link[0].startswith("```") else link[0].replace("\\|", "|")
        file = (page.parent / link["file"]).resolve()
        linked.add(file)
        target = os.path.relpath(place_of(file), os.path.dirname(place_of(page)) or ".")
        return f"]({target}{link['anchor'] or ''})"

    return LINK.sub(replace, page.read_text())


def listing(file: Path) -> str:
    language = LANGUAGES.get(file.suffix, "text")
    title = f"# {file.relative_to(ROOT)}"
    return f"---\nsearch:\n  exclude: true\n---\n{title}\n\n`````{language}\n{file.read_text()}`````\n"


def help_of(*command: str) -> str:
    arguments = [sys.executable, "-m", "tensorgraft", *command, "--help"]
    return subprocess.check_output(arguments, text=True, env=os.environ | {"COLUMNS": "100"})


def command_reference() -> str:
    names = re.findall(r"^  (\w[\w-]*)  ", help_of().partition("Commands:")[2], re.MULTILINE)
    sections = [f"### tensorgraft {name}\n\n```text\n{help_of(name)}```\n" for name in names]
    return "\n".join(["## Every command's options\n", *sections])


def operator_functions() -> str:
    """They are made when the package is imported, so only their generated stubs can be read."""
    modules: dict[str, list[str]] = {}
    for stub in sorted((ROOT / "python/tensorgraft/ops/_generated").glob("*.pyi")):
        rows = modules.setdefault("ops" if "_to_" in stub.stem else f"ops.{stub.stem}", [])
        for function in ast.parse(stub.read_text()).body:
            if isinstance(function, ast.FunctionDef) and function.returns is not None:
                for argument in [*function.args.args, *function.args.kwonlyargs]:
                    argument.annotation = None
                call = f"`{function.name}({ast.unparse(function.args)})`"
                rows.append(
                    f"- {call} gives `{ast.unparse(function.returns)}`. {ast.get_docstring(function) or ''}"
                )
    return "\n\n".join(f"### The functions of {name}\n\n" + "\n".join(rows) for name, rows in modules.items())


FILLED_IN = {
    "<!-- The site adds the --help of every command here. -->": command_reference,
    "<!-- The site adds the signatures of the operators' functions here. -->": operator_functions,
}


def on_config(config: MkDocsConfig) -> None:
    tables = (ROOT / "README.md").read_text().partition("## Documentation")[2]
    menu: list[dict[str, object]] = [{"Home": "index.md"}]
    for title, rows in re.findall(r"^\| (.*) \| \|\n\|---\|---\|\n((?:\|.*\n)+)", tables, re.MULTILINE):
        links = re.findall(r"\[([^]]*)\]\(([^)]*)\)", rows)
        menu.append({title: [{name: place_of(ROOT / file)} for name, file in links]})
    config.nav = menu


def on_files(files: Files, config: MkDocsConfig) -> None:
    linked: set[Path] = set()
    texts = {page: relinked(page, linked) for page in [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]}
    texts |= {file: listing(file) for file in linked - texts.keys() if not file.is_relative_to(DOCS)}
    for source, text in texts.items():
        if (original := files.get_file_from_path(place_of(source))) is not None:
            original.content_string = text
        else:
            files.append(File.generated(config, place_of(source), content=text))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    for mark, text_of in FILLED_IN.items():
        if mark in markdown:
            markdown = markdown.replace(mark, text_of())
    return markdown
