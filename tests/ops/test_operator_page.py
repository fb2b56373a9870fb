import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_page_matches_the_registry():
    page = runpy.run_path(str(ROOT / "scripts/list_operators.py"))["page"]()
    assert "| Softmax |" in page
    assert (ROOT / "docs/operators.md").read_text() == page, "run `make operators`"
