"""Opens the pages that tenon writes in Chromium. `.ci/browser` runs these tests."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from models import ROOT
from playwright.sync_api import sync_playwright

TENON = Path(os.environ.get("TENON", ROOT / "target/debug/tenon")).resolve()
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def tab():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()


class Viewer:
    """A page, with the JSON that the command which wrote it printed."""

    def __init__(self, page, folder):
        self.page, self.folder, self.json = page, folder, None

    def tenon(self, command, model, *arguments):
        if not isinstance(model, Path):
            (self.folder / "model.onnx").write_bytes(model.SerializeToString())
            model = self.folder / "model.onnx"
        line = [TENON, command, model, *arguments]
        ran = subprocess.run(line, check=False, cwd=self.folder, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout) if "--json" in arguments else ran.stdout

    def inspect(self, model, *arguments):
        self.json = self.tenon("inspect", model, "--json", "--html", "page.html", *arguments)
        self.open()

    def compile(self, model, *arguments):
        self.json = self.tenon("compile", model, "--json", "--report", "page.html", *arguments)
        self.open()

    def open(self):
        self.page.goto("about:blank")
        self.page.goto((self.folder / "page.html").as_uri())

    def text(self, selector):
        return self.page.inner_text(selector)

    def total(self, name):
        """A figure of the header, rounded and exact."""
        figure = self.page.locator("#totals div").filter(has=self.page.get_by_text(name, exact=True))
        return figure.locator("dd").inner_text(), figure.get_attribute("title")

    def rows(self, section):
        """The names and figures of a ranking's first rows."""
        cells = self.page.locator(f"#{section} > .bar > span").all_text_contents()
        return list(zip(cells[::2], cells[1::2], strict=True))

    def fact(self, name):
        return self.text(f'.facts dt:text-is("{name}") + dd')

    def find(self, query):
        self.page.fill("#search", query)
        self.page.press("#search", "Enter")

    def selected(self):
        return self.page.text_content("#node h2"), self.page.text_content("#node .name")

    def graph(self):
        return self.page.text_content("#graphs option:checked")

    def boxes(self):
        """The op of each box in a graph that is small enough to be read whole."""
        self.page.click("#fit")
        return self.page.locator(".item .op").all_text_contents()

    def is_in_view(self, selector, within):
        inner, outer = (self.page.locator(it).first.bounding_box() for it in (selector, within))
        window = {"x": 0, "y": 0, **self.page.viewport_size}
        return self.page.locator(selector).first.is_visible() and all(
            box[start] - 1 <= inner[start] and inner[start] + inner[size] <= box[start] + box[size] + 1
            for box in (outer, window)
            for start, size in (("x", "width"), ("y", "height"))
        )


@pytest.fixture
def viewer(tab, tmp_path):
    errors = []

    def on_error(error):
        errors.append(error.stack)

    tab.set_viewport_size({"width": 1400, "height": 900})
    tab.on("pageerror", on_error)
    yield Viewer(tab, tmp_path)
    tab.remove_listener("pageerror", on_error)
    assert not errors
