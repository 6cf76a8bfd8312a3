"""What `qa ask` prints for a question: text for people, a line of JSON, or lines of CSV."""

import json
from typing import NamedTuple

from rlsys.console import aligned, log, one_line
from rlsys.qa.answering.answers import Answer
from rlsys.qa.answering.spreadsheets import csv_text

_INDENT = 12
SERIES_HEADER = csv_text([("question", "row", "column", "value", "unit", "declined", "warnings")])


class BadQuestion(NamedTuple):
    """A line of a series that could not be posed, such as one without a word."""

    question: str
    reason: str


Reply = Answer | BadQuestion


def as_text(reply: Reply, with_question: bool = False) -> str:
    parts = [("question", [reply.question])] * with_question
    if isinstance(reply, BadQuestion) or reply.declined:
        parts += [("declined", [str(reply.reason)])]
    else:
        is_table = len(reply.columns) > 1
        parts += [
            ("answer", aligned([reply.columns, *reply.shown_rows]) if is_table else [str(reply)]),
            ("program", [str(reply.program)]),
            ("in words", [reply.english]),
            ("confidence", [f"{reply.confidence:.0%}"]),
            *(("warning", [warning]) for warning in reply.warnings),
        ]
    return "\n".join(
        f"{label}:".ljust(_INDENT) + f"\n{'':{_INDENT}}".join(map(one_line, lines))
        for label, lines in parts
    )


def as_json(reply: Reply) -> str:
    return json.dumps(_record(reply))


def _record(reply: Reply) -> dict[str, object]:
    if isinstance(reply, BadQuestion):
        return (
            dict.fromkeys(("answer", "columns", "rows", "units", "cells"), ())
            | dict.fromkeys(("program", "english", "guess"))
            | {"confidence": 0.0, "warnings": [reply.reason], "declined": True}
            | reply._asdict()
        )
    guess = reply.guess
    return {
        "question": reply.question,
        "answer": reply.items,
        "columns": reply.columns,
        "rows": reply.rows,
        "units": reply.units,
        "program": str(reply.program),
        "english": reply.english,
        "confidence": reply.confidence,
        "warnings": reply.warnings,
        "cells": reply.cells,
        "declined": reply.declined,
        "reason": reply.reason,
        "guess": guess and _record(guess),
    }


def as_series_csv(reply: Reply) -> str:
    """A line for each cell, so that answers of any shape fit under `SERIES_HEADER`."""
    if isinstance(reply, BadQuestion) or reply.declined:
        return csv_text([(reply.question, "", "", "", "", str(reply.reason), "")])
    units, warnings = reply.units, " ".join(reply.warnings)
    return csv_text(
        (reply.question, str(number), column, cell, unit, "", warnings)
        for number, row in enumerate(reply.rows, start=1)
        for column, cell, unit in zip(reply.columns, row, units, strict=True)
    )


def log_beside_csv(answer: Answer) -> None:
    """What an answer's own CSV has no place for."""
    for column, unit in zip(answer.columns, answer.units, strict=True):
        if unit:
            log.info(f"{column} is in {unit}")
    for warning in answer.warnings:
        log.warning(warning)
