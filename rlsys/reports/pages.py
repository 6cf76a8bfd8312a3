"""Self-contained HTML pages. Everything that a user wrote is escaped."""

from pathlib import Path
from typing import Any

import jinja2

from rlsys.envs.errors import RlsysError

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rlsys.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as fault:
        raise RlsysError(f"cannot write {path}: {fault.strerror}") from fault
