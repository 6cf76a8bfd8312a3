"""A glossary as people write it: a file, a mapping, or lines such as `churned = status = C`."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from rlsys.envs.errors import GlossaryError
from rlsys.envs.files import read_text
from rlsys.envs.tables.language.printing import quote
from rlsys.envs.tables.linking.phrases import without_symbols
from rlsys.envs.tables.table import words

MAX_BYTES = 1_000_000
# As in a CSV file, a quotation mark within quotation marks is doubled.
QUOTED = r"""(?:"(?:[^"]|"")*+"|“[^”]*+”|'[^']*+'|‘[^’]*+’|`[^`]*+`)"""

_LINE = re.compile(rf"({QUOTED} *|[^=:,;\t]*+)(?:==|[=:,;\t])\s*=?(.*)")
# The signs in `Order #` and `Item #2` begin no comment.
_COMMENT = re.compile(rf"(?<!\w)({QUOTED})|\s#\s*+[^\d=<>!].*")
_TITLES_OF_TERMS = words.stems("term word phrase name alias synonym")
_TITLES_OF_MEANINGS = words.stems("meaning means column definition field")
_FORMS = "Write `revenue = amt_usd` for a column, or `churned = status = C` for a value."


class Entry(NamedTuple):
    """A term, and what it means. Only a table can tell where the name of a column ends.

    Attributes:
        place: The file and the line that it was read from, for messages.
        header: Of an entry that training learned, the header of the table that it was learned on.
    """

    term: str
    meaning: str
    place: str = ""
    header: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.term} = {self.meaning}"

    @property
    def words(self) -> list[str]:
        return words.split(without_symbols(self.term))


Glossary = tuple[Entry, ...]
GlossarySource = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any] | None


def read_glossary(source: GlossarySource) -> Glossary:
    """From a file's path, a mapping of terms to meanings, lines of text, or a list of these."""
    if isinstance(source, str) and (("=" not in source and "\n" not in source) or _is_file(source)):
        source = Path(source) if source else None
    return tuple(dict.fromkeys(map(_checked, _entries(source))))


def as_stored(glossary: Glossary) -> dict[str, Any]:
    """For the description of a model or a run, which has no key for an empty glossary."""
    tables = [
        {"header": list(header), "entries": [[entry.term, entry.meaning] for entry in entries]}
        for header, entries in groupby(glossary, key=lambda entry: entry.header)
    ]
    return {"glossary": tables} if tables else {}


def from_stored(description: Mapping[str, Any]) -> Glossary:
    return tuple(
        _checked(Entry(str(term), str(meaning), header=tuple(map(str, table["header"]))))
        for table in description.get("glossary", ())
        for term, meaning in table["entries"]
    )


def written(column: str, *values: object) -> str:
    """The meaning that names a column, or these values of it."""
    name, *cells = (
        text if re.fullmatch(r"\w+(?:[ ./-]\w+)*", text) else '"{}"'.format(text.replace('"', '""'))
        for text in map(str, (column, *values))
    )
    return f"{name} = {', '.join(cells)}" if cells else name


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('""', '"') if re.fullmatch(QUOTED, text) else text


def _is_file(text: str) -> bool:
    # Unlike `Path.is_file`, this does not fail on a text that is too long for a name.
    return os.path.isfile(text)  # noqa: PTH113


def _entries(source: object) -> Iterator[Entry]:
    match source:
        case None:
            return
        case Entry():
            yield source
        case str():
            yield from _lines(source)
        case os.PathLike():
            yield from _file(Path(source))
        case Mapping():
            for term, meaning in source.items():
                yield Entry(str(term), _meaning(term, meaning))
        case Iterable() if not isinstance(source, bytes):
            for part in source:
                yield from _entries(part)
        case _:
            raise GlossaryError(
                f"a glossary is a path, a mapping or lines of text, not {type(source).__name__}"
            )


def _meaning(term: object, meaning: object) -> str:
    match meaning:
        case str():
            return meaning.strip()
        case [str(column), *values]:
            return written(column, *values)
        case Mapping() if len(meaning) == 1:
            ((column, value),) = meaning.items()
            return written(column, *(value if isinstance(value, list | tuple) else [value]))
    raise GlossaryError(f"the glossary's {quote(str(term))} has no column as its meaning. {_FORMS}")


def _file(path: Path) -> Iterator[Entry]:
    text = read_text(path, GlossaryError, MAX_BYTES)
    if path.suffix.lower() != ".json":
        return _lines(text, path)
    try:
        return (entry._replace(place=str(path)) for entry in _entries(json.loads(text)))
    except (ValueError, RecursionError) as fault:
        raise GlossaryError(f"{path}: not valid JSON: {fault}") from fault


def _lines(text: str, path: Path | None = None) -> Iterator[Entry]:
    is_first = True
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), start=1):
        place = f"{path}:{number}" if path else ""
        # A spreadsheet pads short rows with separators, and quotes a lone cell that has a comma.
        line = unquoted(line.strip().rstrip(",;\t"))
        if not line or line.startswith("#"):
            continue
        if not (parts := _LINE.fullmatch(line)):
            raise GlossaryError(f"{place or 'glossary'}: {quote(line[:60])} is no entry. {_FORMS}")
        meaning = _COMMENT.sub(lambda found: found[1] or "", parts[2].strip())
        entry = Entry(unquoted(parts[1]), meaning.strip(), place)
        if not (is_first and _is_title_row(line, entry)):
            yield entry
        is_first = False


def _is_title_row(line: str, entry: Entry) -> bool:
    term, meaning = (map(words.stem, words.split(text)[:1]) for text in entry[:2])
    is_titled = _TITLES_OF_TERMS.intersection(term) and _TITLES_OF_MEANINGS.intersection(meaning)
    return bool(is_titled) and not re.search(r"[=:\d_]", line)


def _checked(entry: Entry) -> Entry:
    if not (entry.words and entry.meaning):
        raise GlossaryError(
            f"{entry.place or 'glossary'}: {quote(str(entry).strip()[:60])} lacks its "
            f"{'meaning' if entry.words else 'term'}. {_FORMS}"
        )
    return entry
