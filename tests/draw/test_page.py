"""The HTML page, in Debian's Chromium. It opens local files, and can look up no host."""

import shutil

import pytest
from drawn import AWKWARD_NAMES, layers, named, small, with_loop
from playwright.sync_api import sync_playwright

import tensorgraft as tg
from harness import random


@pytest.fixture(scope="module")
def context():
    program = shutil.which("chromium")
    assert program, "these tests need Chromium; `make test` installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        yield browser.new_context(viewport={"width": 1200, "height": 700}, offline=True)
        browser.close()


@pytest.fixture
def show(context, tmp_path):
    """Opens a picture. The page may report no error, and load nothing but itself."""
    page, path, events = context.new_page(), tmp_path / "page.html", []
    page.on("pageerror", lambda error: events.append(error.message))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))

    def show(subject, **options):
        tg.draw(subject, **options).save(path)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert events == []


def titles(page, kind=""):
    return sorted(page.locator(f"#canvas .node{kind} text:first-of-type").all_text_contents())


def trail(page):
    return page.locator("#trail button").all_text_contents()


def box(page, title):
    return page.locator("#canvas .node").filter(has=page.get_by_text(title, exact=True))


def is_in_sight(page, shape):
    inner, outer = shape.bounding_box(), page.locator("#canvas").bounding_box()
    sides = [("x", "width"), ("y", "height")]
    return all(0 <= inner[start] - outer[start] <= outer[size] - inner[size] + 1 for start, size in sides)


def test_blocks_open_and_fold(show):
    page = show(layers())
    stack = ["layers", "layer.0 to layer.11"]
    box(page, stack[1]).click()
    box(page, "layer.9").click()
    assert (trail(page), titles(page).count("Add")) == ([*stack, "layer.9"], 2)
    page.locator("#canvas .node", has_text="to ").click()
    assert (trail(page), titles(page, ".selected")) == ([*stack, "layer.10"], ["MatMul"])
    page.go_back()
    assert trail(page) == [*stack, "layer.9"]
    page.keyboard.press("Escape")
    assert trail(page) == stack
    assert is_in_sight(page, box(page, "layer.9"))
    page.get_by_text("Unfold blocks").click()
    assert titles(page).count("Tanh") == 12


def test_the_first_view_of_a_large_model_is_whole_and_legible(show):
    page = show(layers(100))
    assert is_in_sight(page, page.locator("#canvas svg"))
    assert min(text.bounding_box()["height"] for text in page.locator("#canvas text").all()) >= 11


def test_bodies_fold(show):
    page = show(with_loop())
    assert "Sin" in titles(page)
    page.get_by_text("Fold blocks").click()
    assert titles(page) == ["Abs", "Loop", "body", "flag", "x", "y"]
    box(page, "body").click()
    assert trail(page) == ["g", "body"]


def test_search_finds_a_node_among_thousands(show):
    page = show(layers(600))
    assert len(titles(page)) < 20
    page.keyboard.press("/")
    page.keyboard.type("tanh")
    assert page.locator("#list h2").text_content() == "600 matches"
    page.fill("#search", "layer.417/ tanh")
    assert len(titles(page, ".found")) == 1
    page.keyboard.press("Enter")
    assert (trail(page)[-1], titles(page, ".selected")) == ("layer.417", ["Tanh"])
    assert is_in_sight(page, box(page, "Tanh"))
    page.fill("#search", "nothing like it")
    assert page.locator("#list h2").text_content() == "No matches"


def test_a_node_shows_its_details_and_neighbourhood(show):
    page = show(small())
    box(page, "LeakyRelu").click()
    assert page.locator("#details dd").all_text_contents() == ["0.5", "hidden: float32[n,3]"]
    assert titles(page, ".near") == ["LeakyRelu", "MatMul", "Mul"]
    page.fill("#reach", "2")
    assert len(titles(page, ".near")) == 5
    page.locator("#details .entry", has_text="project").click()
    assert titles(page, ".selected") == ["MatMul"]


def test_zooming_and_dragging(show):
    page = show(layers(40))
    box(page, "layer.0 to layer.39").click()
    svg = page.locator("#canvas svg")
    before = svg.bounding_box()
    page.mouse.move(100, 500)
    page.mouse.down()
    page.mouse.move(100, 200, steps=3)
    page.mouse.up()
    assert svg.bounding_box()["y"] == pytest.approx(before["y"] - 300, abs=2)
    page.click("#zoom-in")
    assert svg.bounding_box()["height"] > before["height"]
    page.click("#fit")
    assert is_in_sight(page, svg)


def test_differences_and_times_are_listed(show):
    graph = small()
    graph.set_attribute("activate", "alpha", 0.25)
    page = show(graph, against=small())
    page.locator("#list .entry").click()
    assert "alpha was\n0.5" in page.inner_text("#details")
    page = show(layers(), profile=tg.Session(layers()).profile({"x": random(4, 8)}))
    page.locator("#list .entry").first.click()
    assert page.locator("#details dt").first.text_content() == "time"


def test_an_empty_graph(show):
    assert titles(show(tg.Builder().graph)) == []


@pytest.mark.parametrize(("name", "shown"), AWKWARD_NAMES.items(), ids=range(len(AWKWARD_NAMES)))
def test_names_stay_text(show, name, shown):
    page = show(named(name))
    assert (page.title(), trail(page)) == (shown, [shown])
    box(page, "Add").click()
    assert page.locator("#details p").text_content() == shown
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
