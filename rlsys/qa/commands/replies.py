"""What `qa ask` prints for a question: text for people, a line of JSON, or lines of CSV."""

import json

from rlsys.console import aligned, log, one_line
from rlsys.qa.answering.answers import Answer
from rlsys.qa.answering.spreadsheets import csv_text

_INDENT = 12
SERIES_HEADER = csv_text([("question", "row", "column", "value", "unit", "declined", "warnings")])


def as_text(answer: Answer, with_question: bool = False) -> str:
    parts = [("question", [answer.question])] * with_question
    if answer.declined:
        parts += [("declined", [str(answer.reason)])]
    else:
        parts += [
            ("answer", _answer_lines(answer)),
            ("program", [str(answer.program)]),
            ("in words", [answer.english]),
            ("confidence", [f"{answer.confidence:.0%}"]),
            *(("warning", [warning]) for warning in answer.warnings),
        ]
    return "\n".join(
        f"{label}:".ljust(_INDENT) + f"\n{'':{_INDENT}}".join(map(one_line, lines))
        for label, lines in parts
    )


def _answer_lines(answer: Answer) -> list[str]:
    if len(answer.columns) > 1:
        return aligned([answer.columns, *answer.shown_rows])
    return [" | ".join(cell for (cell,) in answer.shown_rows)]


def as_json(answer: Answer) -> str:
    return json.dumps(_record(answer))


def _record(answer: Answer) -> dict[str, object]:
    guess = answer.guess
    return {
        "question": answer.question,
        "answer": answer.items,
        "columns": answer.columns,
        "rows": answer.rows,
        "units": answer.units,
        "program": str(answer.program) or None,
        "english": answer.english or None,
        "confidence": answer.confidence,
        "warnings": answer.warnings,
        "cells": answer.cells,
        "declined": answer.declined,
        "reason": answer.reason,
        "guess": guess and _record(guess),
    }


def as_series_csv(answer: Answer) -> str:
    """A line for each cell, so that answers of any shape fit under `SERIES_HEADER`."""
    if answer.declined:
        return csv_text([(answer.question, "", "", "", "", str(answer.reason), "")])
    units, warnings = answer.units, " ".join(answer.warnings)
    return csv_text(
        (answer.question, str(number), column, cell, unit, "", warnings)
        for number, row in enumerate(answer.rows, start=1)
        for column, cell, unit in zip(answer.columns, row, units, strict=True)
    )


def log_beside_csv(answer: Answer) -> None:
    """What an answer's own CSV has no place for."""
    for column, unit in zip(answer.columns, answer.units, strict=True):
        if unit:
            log.info(f"{column} is in {unit}")
    for warning in answer.warnings:
        log.warning(warning)
