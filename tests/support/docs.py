"""The examples in the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


def examples(page, with_ray=False):
    """The page's Python examples: those that start Ray, or the others."""
    return [code for code in blocks(page, "python") if ("local_ray" in code) == with_ray]
