"""Run the tutorial, and write what it prints and draws back into the manual: `python docs/run_tutorial.py`."""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
# A snippet, and then perhaps its output and its picture.
SNIPPET = re.compile(
    r"```python\n(?P<code>.*?)```\n(?:\n```text\n.*?```\n)?(?P<image>\n!\[[^\n]*\]\((?P<picture>[^)]+)\)\n)?", re.S
)


def with_results(page: str, pictures: Path) -> str:
    """Run a page's snippets in order, save their pictures, and give the page with each one's output below it."""
    namespace = {"__name__": "__main__"}

    def run(snippet: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(snippet["code"], namespace)
        if snippet["picture"]:
            plt.savefig(pictures / snippet["picture"], dpi=100, bbox_inches="tight")
        plt.close("all")
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        output = f"\n```text\n{lines}```\n" if lines else ""
        return f"```python\n{snippet['code']}```\n{output}{snippet['image'] or ''}"

    return SNIPPET.sub(run, page)


if __name__ == "__main__":
    plt.switch_backend("agg")
    tutorial = DOCS / "tutorial.md"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copy(DOCS.parent / "examples" / "penguins.csv", folder)
        sys.path.insert(0, folder)
        tutorial.write_text(with_results(tutorial.read_text(encoding="utf-8"), DOCS), encoding="utf-8")
