"""Telling a sheet that introduces a workbook from one that holds a table."""

import re
from collections.abc import Sequence

# A sheet with more rows than this holds a table, whatever it is called.
MOST_ROWS = 60
_INTRODUCES = re.compile(
    r".*\b(?:read ?me|cover|about|intro(?:duction)?|instructions?|contents|meta ?data|legend"
    r"|glossary|dictionary|definitions|disclaimer)\b.*|(?:title|start)(?: page| here)?",
    re.IGNORECASE,
)
_MAY_INTRODUCE = re.compile(r"toc|index|notes?|info(?:rmation)?|help|key|overview", re.IGNORECASE)
_PROPERTY = re.compile(
    r"title|author|owner|version|source|contact|description|purpose|report|notes?"
    r"|(?:prepared|created|generated|updated|exported|published|last)\b.*|.*:",
    re.IGNORECASE,
)


def is_cover(name: str, rows: Sequence[Sequence[str]]) -> bool:
    """From the filled cells of the sheet's first rows."""
    if len(rows) > MOST_ROWS:
        return False
    name, wide = name.replace("_", " ").strip(), [row for row in rows if len(row) > 1]
    properties = sum(len(row) == 2 and bool(_PROPERTY.fullmatch(row[0])) for row in wide)
    if _INTRODUCES.fullmatch(name) or 2 * properties > len(wide):
        return True
    figures = sum(any(map(_is_figure, row)) for row in rows)
    if _MAY_INTRODUCE.fullmatch(name):
        return 2 * figures < len(rows)
    # A table of one column is a list of figures, or a long one of names.
    are_names = len(rows) > 10 and all(len(row[0].split()) < 5 for row in rows)
    is_list = are_names or (2 * figures > len(rows) and not wide)
    return len(wide) < 2 and not is_list


def _is_figure(text: str) -> bool:
    return bool(re.fullmatch(r"\W?\d[\d.,]*%?", text))
