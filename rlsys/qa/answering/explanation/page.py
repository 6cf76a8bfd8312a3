"""The page as a whole. Its size has a bound, whatever the table's."""

from collections.abc import Sequence
from typing import Any

from rlsys.envs.tables.language.program import Program, StepTrace
from rlsys.envs.tables.table import Table
from rlsys.qa.answering.answers import Answer
from rlsys.qa.answering.declining import unplaced_words
from rlsys.qa.answering.explanation import beam, question
from rlsys.qa.answering.explanation.charts import charts
from rlsys.qa.answering.explanation.excerpts import (
    Excerpt,
    excerpt,
    first_distinct,
    with_short_names,
)
from rlsys.qa.answering.explanation.steps import cards, rows_at_first
from rlsys.qa.description import counted, describe
from rlsys.reports.pages import render

_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 500, 50, 5000


def explain(answer: Answer) -> str:
    """One HTML page, which needs no other file and runs no script."""
    problem, given = answer.problem, answer.guess if answer.declined else answer
    traces = given.program.trace_steps() if given else []
    unplaced = unplaced_words(answer) if answer.guess else []
    return render(
        "explanation.html",
        title=answer.question,
        question=question.marked(answer.question, problem.words, unplaced),
        answer=answer,
        given=given,
        working=_working(given.program, traces) if given else None,
        beam=beam.entries(answer),
        table=problem.table,
        whole=_whole(problem.table, traces),
        holdings=describe(problem.table).columns if answer.declined else [],
        counted=counted,
    )


def _working(program: Program, traces: Sequence[StepTrace]) -> dict[str, Any]:
    made = cards(program, traces)
    return {
        "english": with_short_names(program.in_english()),
        "cards": made,
        "rows_at_first": rows_at_first(made),
        "charts": charts(program, traces),
    }


def _whole(table: Table, traces: Sequence[StepTrace]) -> Excerpt:
    """As much of the table as a page holds, in its own order. What was used is chosen first."""
    named = (trace.columns for trace in traces)
    columns = first_distinct(_MOST_COLUMNS, *named, range(len(table.columns)))
    height = min(_MOST_ROWS, _MOST_CELLS // len(columns))
    read = (t.rows[:height].tolist() for t in reversed(traces) if t.rows is not None)
    rows = first_distinct(height, *read, range(table.row_count))
    return excerpt(table, sorted(rows), sorted(columns), traces)
