import re
import subprocess
import sys
from pathlib import Path

import pytest

from autopipe import AutoPipe, GeneticSelector, steps

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
SNIPPETS = {name: code for name, text in PAGES.items() if (code := re.findall(r"```python\n(.*?)```", text, re.S))}


@pytest.mark.parametrize("page", sorted(SNIPPETS))
def test_snippets_run(page, tmp_path):
    code = "\n".join(SNIPPETS[page]).replace("AutoPipe()", "AutoPipe(max_time_mins=0.05)")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_every_parameter_and_step_is_documented():
    assert [name for name in AutoPipe().get_params() if f"`{name}`" not in PAGES["reference.md"]] == []
    selector_pages = PAGES["selector.md"] + PAGES["reference.md"]
    assert [name for name in GeneticSelector().get_params() if f"`{name}`" not in selector_pages] == []
    assert [name for name in steps.__all__ if f"`{name}`" not in PAGES["search-spaces.md"]] == []
