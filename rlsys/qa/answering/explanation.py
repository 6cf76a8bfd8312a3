"""The page that shows why a model gave an answer."""

import math
from typing import Any, NamedTuple

from rlsys.qa.answering.answers import Answer, Candidate
from rlsys.reports.pages import render

MAX_ROWS_SHOWN = 500


class _Token(NamedTuple):
    text: str
    value: str
    colour: str


def explain(answer: Answer) -> str:
    """One HTML page: the table with the cells used, and the beam with its tokens coloured."""
    table, used = answer.problem.table, answer.program.run().cells
    wanted = dict.fromkeys(
        [*(row for row, _ in used), *range(min(table.row_count, MAX_ROWS_SHOWN))]
    )
    shown = sorted(list(wanted)[:MAX_ROWS_SHOWN])
    return render(
        "explanation.html",
        title=answer.question,
        answer=answer,
        header=table.header,
        rows=[(row, [column[row] for column in table.columns]) for row in shown],
        row_count=table.row_count,
        used=set(used),
        ranked=answer.beam[0].step_scores is not None,
        beam=[_line(answer, candidate) for candidate in answer.beam],
    )


def _line(answer: Answer, candidate: Candidate) -> dict[str, Any]:
    texts = answer.problem.program(candidate.actions).tokens()
    chances = [math.exp(log_prob) for log_prob in candidate.step_log_probs[: len(texts)]]
    scores = [] if candidate.step_scores is None else candidate.step_scores[: len(texts)].tolist()
    return {
        "answer": " | ".join(candidate.answer),
        "probability": math.prod(chances),
        "score": sum(scores),
        "by_policy": [
            _Token(text, f"{chance:.2f}", f"rgba(60, 130, 240, {0.05 + 0.45 * chance:.2f})")
            for text, chance in zip(texts, chances, strict=True)
        ],
        "by_ranker": [
            _Token(text, f"{score:+.2f}", _score_colour(score))
            for text, score in zip(texts, scores, strict=False)
        ],
    }


def _score_colour(score: float) -> str:
    hue = "30, 170, 90" if score >= 0 else "230, 70, 60"
    return f"rgba({hue}, {0.05 + 0.45 * math.tanh(abs(score) / 2):.2f})"
