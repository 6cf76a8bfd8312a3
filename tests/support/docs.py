"""The examples and links in the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("rlsys/models/*/README.md")),
    *sorted(ROOT.glob("benchmarks/*/README.md")),
]

_BLOCK = re.compile(r"^(<!-- not run:[^\n]*\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    """The page's blocks of code, less those that follow a line `<!-- not run: WHY -->`."""
    found = _BLOCK.findall(page.read_text("utf-8"))
    return [code for is_skipped, kind, code in found if kind == language and not is_skipped]


def examples(page, with_ray=False):
    """The page's Python examples, or none unless `with_ray` says whether the page starts Ray."""
    found = blocks(page, "python")
    return found if any("local_ray" in code for code in found) == with_ray else []


def commands(page):
    """The page's `rlsys` command lines, without that word."""
    text = "".join(blocks(page, "sh") + blocks(page, "console")).replace("\\\n", "")
    return re.findall(r"(?:^|\$ |\| )(?:rlsys|python cluster/submit\.py \S+) (.*)", text, re.M)


def links(page):
    """The targets of the page's links and images, other than those on the web."""
    found = re.findall(r'(?:\]\(|src=")([^)"]+)', _prose(page))
    return [target for target in found if "://" not in target]


def anchors(page):
    """The page's headings, as GitHub names them in a link."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _prose(page):
    return _BLOCK.sub("", page.read_text("utf-8"))
