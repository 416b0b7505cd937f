"""The manual's Python runs, where the packages that it imports are installed."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in sorted(DOCS.glob("*.md"))
    for number, code in enumerate(
        re.findall(r"```python\n(import [^\n]*tenon\n.*?)```", page.read_text("utf-8"), re.DOTALL)
    )
]


@pytest.mark.parametrize("code", BLOCKS)
def test_a_block_runs(code, examples, tmp_path, monkeypatch):
    for module in code.splitlines()[0].removeprefix("import ").split(", "):
        pytest.importorskip(module.split()[0])
    shutil.copytree(examples, tmp_path / "examples")
    (tmp_path / "photos").mkdir()
    shutil.copy(examples / "triangle.png", tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "block.py").write_text(code)
    runpy.run_path("block.py")
    assert {".tflite", ".c"} & {path.suffix for path in tmp_path.iterdir()}
