"""From a sheet to the grid of one of its tables, with an account of all that is left out."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from rlsys.envs.arrays import Flags, Ints
from rlsys.envs.errors import TableError
from rlsys.envs.tables.reading.grid import Grid, check_size
from rlsys.envs.tables.reading.layout import groups
from rlsys.envs.tables.reading.layout.header import first_row, header_names, is_header
from rlsys.envs.tables.reading.layout.kinds import CellKind, is_amount, is_rule, kinds_in
from rlsys.envs.tables.reading.layout.notes import find_notes, is_marked_note
from rlsys.envs.tables.reading.layout.options import LayoutOptions
from rlsys.envs.tables.reading.layout.sheet import EXAMINED_ROWS, Line, NumberedRow, Sheet
from rlsys.envs.tables.reading.layout.splitting import same_names, split
from rlsys.envs.tables.table.caveats import Ambiguity, LeftOut
from rlsys.envs.tables.table.totals import label_of, summary_rows
from rlsys.envs.tables.table.views import View

_MOST_SUMMARIES = 12
_SECTION = "Section"
_NOTE, _HEADING = "a note", "a heading"


def find_table(
    rows: Iterable[NumberedRow], origin: str, options: LayoutOptions | None = None
) -> Grid:
    """The table among a sheet's rows.

    Args:
        rows: The number of each in its file, and its cells: as a list or, for a sparse sheet, by
            column. One empty row can stand for a run of them.
    """
    return _find(Sheet.of_rows(rows, origin), origin, options or LayoutOptions())


def find_table_in_columns(
    columns: Sequence[Sequence[str]],
    numbers: Sequence[int] | Ints,
    origin: str,
    options: LayoutOptions | None = None,
    lengths: Sequence[int] | Ints | None = None,
) -> Grid:
    """The table among a sheet's columns.

    Args:
        columns: All its rows, with the titles, the header and the empty rows. No cell has spaces
            at its ends.
        numbers: The number of each row in its file.
        lengths: How many cells each row had in its file, if some were padded.
    """
    lengths = np.full(len(numbers), len(columns)) if lengths is None else lengths
    sheet = Sheet.of_columns(dict(enumerate(columns)), np.asarray(numbers), np.asarray(lengths))
    return _find(sheet, origin, options or LayoutOptions())


def plain_table(rows: Iterable[NumberedRow], origin: str) -> Grid:
    """The first row as the header, and all others as data."""
    sheet = Sheet.of_rows(rows, origin)
    if len(sheet) < 2:
        raise _no_rows(origin)
    columns = sheet.columns.values()
    return Grid([cells[0] for cells in columns], [cells[1:] for cells in columns])


def _find(sheet: Sheet, origin: str, options: LayoutOptions) -> Grid:
    if not len(sheet):
        raise _no_rows(origin)
    check_size(0, len(sheet.columns), origin)
    tables = [sheet] if options.table_number == 0 else split(sheet)
    chosen = _choose(tables, origin, options)
    grid = _TableReader(tables[chosen], origin, options).grid()
    others = [
        LeftOut(
            f"lines {table.numbers[0]} to {table.numbers[-1]}",
            f"another table, which --table-number {place + 1} reads",
            table.line(first_row(table, 0, len(table))).texts,
            range(len(grid.header)),
        )
        for place, table in enumerate(tables)
        if place != chosen
    ]
    return grid._replace(left_out=[*grid.left_out, *others])


def _choose(tables: Sequence[Sheet], origin: str, options: LayoutOptions) -> int:
    if number := options.table_number:
        if not 1 <= number <= len(tables):
            raise TableError(f"{origin}: has no table {number}, only {len(tables)}")
        return number - 1
    holding = (place for place, t in enumerate(tables) if (options.header_line or 0) in t.numbers)
    return next(holding, 0)


def _no_rows(origin: str) -> TableError:
    return TableError(f"{origin}: a table needs a header and at least one row")


class _TableReader:
    """Reads the part of a sheet that holds one table, and notes what it leaves out or doubts."""

    def __init__(self, sheet: Sheet, origin: str, options: LayoutOptions) -> None:
        self._sheet, self._origin, self._options = sheet, origin, options
        # Until the grid is made, these name columns by their places in the sheet.
        self._left_out: dict[int, LeftOut] = {}
        self._ambiguities: list[Ambiguity] = []

    def grid(self) -> Grid:
        titles, header, names = self._head()
        body = self._sheet.between(len(titles) + len(header), len(self._sheet))
        if not len(body):
            raise _no_rows(self._origin)
        length = header[0].length if header else int(body.lengths.max())
        body, repeats = self._without_repeats(body, header)
        if len(self._sheet.columns) > 1:
            body = self._without_rules(self._without_notes(body, length))
        self._check_lengths(body, length)
        body, sections = self._without_headings(body, titles[-1:] if repeats else [])
        return self._to_grid(names, body, sections)

    def _to_grid(self, names: dict[int, str], body: Sheet, sections: list[str]) -> Grid:
        places = sorted(body.columns.keys() | {place for place in names if names[place]})
        check_size(len(body), len(places), self._origin)
        header = [names.get(place, "") for place in places]
        columns = [body.columns.get(place) or [""] * len(body) for place in places]
        if sections and not any(columns[0]):
            columns[0] = sections
        elif sections:
            header, columns = [*header, _SECTION], [*columns, sections]
        columns = list(map(groups.without_dittos, columns))
        self._fill_labels(header, columns, places)
        column_at = {place: column for column, place in enumerate(places)}
        left_out = [
            part._replace(columns=[column_at[p] for p in part.columns if p in column_at])
            for _, part in sorted(self._left_out.items())
        ]
        ambiguities = [
            ambiguity._replace(column=column_at[ambiguity.column])
            for ambiguity in self._ambiguities
            if ambiguity.column in column_at
        ]
        return Grid(header, columns, left_out, ambiguities, body.numbers.tolist())

    def _leave_out(self, lines: Iterable[Line], reason: str) -> None:
        for line in lines:
            could_be_data = reason in (_NOTE, _HEADING) and not is_marked_note(line)
            places = list(line.cells) if could_be_data else []
            self._left_out[line.number] = LeftOut(f"line {line.number}", reason, line.texts, places)

    def _doubt(self, places: Iterable[int], reason: str, is_about_rows: bool = False) -> None:
        self._ambiguities += [
            Ambiguity(place, ~View(0), reason, is_about_rows=is_about_rows) for place in places
        ]

    def _head(self) -> tuple[list[Line], list[Line], dict[int, str]]:
        """The lines above the header, those of the header, and the name of each column."""
        sheet, stated = self._sheet, self._options.header_line
        if stated and stated not in sheet.numbers:
            raise TableError(f"{self._origin}: line {stated} is empty, so it is not the header")
        start = sheet.numbers.tolist().index(stated) if stated else first_row(sheet, 0, len(sheet))
        titles, lines = sheet.lines(0, start), sheet.lines(start, start + EXAMINED_ROWS)
        self._leave_out(titles, "a title")
        has_header = is_header(lines[0], lines[1:]) if stated is None else stated > 0
        if has_header is False:
            return titles, [], {}
        if has_header is None:
            number = lines[0].number
            reason = (
                f"Line {number} could be the header or the first row. Pass --header-line {number} "
                "if it is the header, or --header-line 0 if the table has none."
            )
            self._doubt(sheet.columns, reason, is_about_rows=True)
        names, height = header_names(lines)
        self._leave_out(lines[1:height], "a further row of the header")
        return titles, lines[:height], names

    def _without_repeats(self, body: Sheet, header: Sequence[Line]) -> tuple[Sheet, bool]:
        """The rows that do not repeat the header, and whether any did."""
        kept = np.ones(len(body), np.bool_)
        for line in header if len(self._sheet.columns) > 1 else ():
            place, name = next(iter(line.cells.items()))
            spellings = {name, name.upper(), name.lower(), name.title()}
            if not spellings.isdisjoint(cells := body.columns.get(place, ())):
                rows = (row for row, cell in enumerate(cells) if cell in spellings)
                kept[[row for row in rows if same_names(body.line(row), line)]] = False
        return self._only(body, kept, "the header again"), not kept.all()

    def _without_rules(self, body: Sheet) -> Sheet:
        """A line of dashes may set the totals apart."""
        kept = np.ones(len(body), np.bool_)
        last_rows = range(len(body))[-_MOST_SUMMARIES:]
        kept[[row for row in last_rows if is_rule(body.line(row))]] = False
        return self._only(body, kept, "a rule")

    def _only(self, body: Sheet, kept: Flags, reason: str) -> Sheet:
        if not kept.any():
            raise _no_rows(self._origin)
        self._leave_out(map(body.line, np.flatnonzero(~kept).tolist()), reason)
        return body.only_rows(kept)

    def _without_notes(self, body: Sheet, length: int) -> Sheet:
        unsure, end = find_notes(body, length)
        match self._options.lone_cells:
            case "keep":
                marked = (row for row in range(end, len(body)) if is_marked_note(body.line(row)))
                end = next(marked, len(body))
            case "drop":
                end = len(body.is_lone[:end]) - int(body.is_lone[:end][::-1].argmin())
            case None if unsure < end:
                self._doubt_lone_cell(body.line(unsure), _NOTE)
        return self._only(body, np.arange(len(body)) < end, _NOTE)

    def _without_headings(self, body: Sheet, title: Sequence[Line]) -> tuple[Sheet, list[str]]:
        """The rows that are not headings, and the heading of each, if there are any."""
        if self._options.lone_cells == "keep" or body.is_lone.all():
            return body, []
        rows, are_sure = groups.find_headings(body, has_title=bool(title))
        if self._options.lone_cells == "drop":
            rows, are_sure = np.flatnonzero(body.is_lone), True
        if not len(rows):
            return body, []
        if not are_sure:
            self._doubt_lone_cell(body.line(rows[0]), _HEADING)
            return body, []
        sections = groups.sections(body, rows, title[0].lead if title else "")
        kept = ~body.is_lone
        return self._only(body, kept, _HEADING), list(compress(sections, kept))

    def _doubt_lone_cell(self, line: Line, guess: str) -> None:
        reason = (
            f"Line {line.number} ({line.lead[:40]!r}) could be {guess} or a row that lacks its "
            "values. Pass --lone-cells drop to leave such lines out, or --lone-cells keep."
        )
        self._doubt(line.cells, reason, is_about_rows=True)

    def _check_lengths(self, body: Sheet, length: int) -> None:
        """A delimiter too many or too few moves cells into the wrong columns."""
        if max(body.columns) >= length:
            beyond = body.only_columns(place for place in body.columns if place >= length)
            raise TableError(
                f"{self._origin}:{beyond.numbers[0]}: found {beyond.lengths[0]} cells, but the "
                f"header has {length}. Quote cells that contain the delimiter."
            )
        short = np.flatnonzero(body.lengths <= max(body.columns))[:EXAMINED_ROWS].tolist()
        whole = np.flatnonzero(body.lengths > max(body.columns))[:EXAMINED_ROWS].tolist()
        kinds = kinds_in(map(body.line, whole)) if short else {}
        for line in map(body.line, short):
            place = max(line.cells)
            is_astray = is_amount(line.cells[place]) and kinds.get(place) == {CellKind.WORDS}
            if is_astray and not label_of(line.lead):
                reason = (
                    f"Line {line.number} has {line.length} cells where the header has {length}, "
                    "and its last does not fit its column. Add the delimiter that it lacks."
                )
                self._doubt((other for other in body.columns if other >= place), reason)
                return

    def _fill_labels(
        self, header: Sequence[str], columns: list[Sequence[str]], places: Sequence[int]
    ) -> None:
        stated = self._options.blank_labels
        if stated == "keep" or not (labels := list(groups.label_columns(header, columns))):
            return
        is_data = np.ones(len(columns[0]), np.bool_)
        is_data[list(summary_rows(columns))] = False
        for column in labels:
            is_inner = column > labels[0]
            repeats = groups.repeats_labels(columns, column, is_data, is_inner)
            if stated == "fill" and not is_inner:
                repeats = True
            if repeats is None:
                reason = (
                    f"The empty cells of {header[column] or f'column {column + 1}'!r} could be "
                    "missing, or repeat the label above them. Pass --blank-labels fill if they "
                    "repeat it, or --blank-labels keep."
                )
                self._doubt([places[column]], reason)
            if not repeats:
                return
            columns[column] = groups.fill_down(columns[column], is_data)
