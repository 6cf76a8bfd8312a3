"""When a question is declined, and the sentence that says why."""

import re
from dataclasses import replace
from itertools import islice

from rapidfuzz import fuzz, process

from rlsys.envs.arrays import Floats
from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets.questions import CAUSES
from rlsys.envs.tables.features.ambiguities import find_ambiguity, is_foreign
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.printing import quote
from rlsys.envs.tables.linking.affinities import CELL_MEANING, WHOLE_HEADER
from rlsys.envs.tables.table import words
from rlsys.qa.answering.answers import Answer

# A question is declined where the confidence is below this.
THRESHOLD = 0.585

# To a ranker that knows neither noun, "the largest ocean" reads just as "the largest parcel" does.
_MOST_CONFIDENCE_IF_FOREIGN = 0.4
_MOST_CONFIDENCE_IF_AMBIGUOUS = 0.4
_LEAST_CAUSE = 0.2
_LEAST_RIVAL = 0.15
_ROWS_COMPARED = 2000
_LIKE_SPELLING = 70


def threshold_of(threshold: float | None, always_answer: bool) -> float:
    if threshold is not None and not 0 <= threshold <= 1:
        raise DataError(f"a threshold is a confidence from 0 to 1, not {threshold}")
    return 0.0 if always_answer else THRESHOLD if threshold is None else threshold


def judged(answer: Answer, threshold: float) -> Answer:
    """The answer, declined if it would more likely mislead than help."""
    if ambiguity := find_ambiguity(answer.problem, answer.beam[0].actions):
        answer = replace(answer, confidence=min(answer.confidence, _MOST_CONFIDENCE_IF_AMBIGUOUS))
        if threshold or not ambiguity.has_guess:
            return replace(answer, reason=ambiguity.reason, has_guess=ambiguity.has_guess)
    if is_foreign(answer.problem):
        answer = replace(answer, confidence=min(answer.confidence, _MOST_CONFIDENCE_IF_FOREIGN))
    return replace(answer, reason=_reason(answer)) if answer.confidence < threshold else answer


def unplaced_words(answer: Answer) -> list[int]:
    """The places of the words that put a declined question out of reach, if any are known."""
    fault = _fault(answer, _LEAST_CAUSE)
    return list(range(fault[1].start, fault[1].stop)) if fault else []


def _reason(answer: Answer) -> str:
    problem, best = answer.problem, answer.beam[0]
    rival = next((other for other in answer.beam if other.chance != best.chance), best)
    rivalry = rival.chance * (rival is not best)
    if fault := _fault(answer, max(_LEAST_CAUSE, rivalry)):
        return _out_of_reach(answer, *fault)
    if is_foreign(problem):
        return "The question names no column and no cell of the table."
    if rivalry >= _LEAST_RIVAL:
        first, second = (_clause(problem, candidate.actions) for candidate in (best, rival))
        return f"The question has two readings that rlsys cannot tell apart: {first}; or {second}."
    return (
        "No program fits the question well enough, so it may ask for something that rlsys cannot "
        f"do. The nearest reading is: {_clause(problem, best.actions)}."
    )


def _fault(answer: Answer, least_chance: float) -> tuple[str, slice] | None:
    """The cause and the words that put the question out of reach, if any are this likely."""
    blame = answer.causes.sum(axis=1)
    if not (blame.size and blame.max() >= least_chance):
        return None
    cause = CAUSES[int(answer.causes[blame.argmax()].argmax())]
    return cause, _words_at_fault(answer.problem, blame, cause)


def _words_at_fault(problem: Problem, blame: Floats, cause: str) -> slice:
    """The most suspect word and its suspect neighbours. Of "highest rating", a table lacks one."""
    start = worst = int(blame.argmax())
    is_suspect, end = blame > blame[worst] / 2, worst + 1
    if cause != "operation":
        is_suspect &= ~problem.features.hints.any(axis=1)
    while start and is_suspect[start - 1]:
        start -= 1
    while end < len(blame) and is_suspect[end]:
        end += 1
    return slice(start, end)


def _clause(problem: Problem, actions: tuple[int, ...]) -> str:
    sentence = problem.program(actions).in_english()
    return sentence[0].lower() + sentence[1:-1]


def _out_of_reach(answer: Answer, cause: str, span: slice) -> str:
    problem = answer.problem
    phrase = " ".join(problem.words[span])
    typed = re.search(r"\W+".join(map(re.escape, problem.words[span])), answer.question, re.I)
    named, affinities = quote(typed[0] if typed else phrase), problem.features.affinities[:, span]
    if cause == "operation":
        return f"The question asks for {named}, which is not an operation that rlsys can do."
    if cause == "column":
        nearest = problem.table.names[int(affinities[..., WHOLE_HEADER].sum(axis=1).argmax())]
        return f"The table has no column for {named}; the nearest is {quote(nearest)}."
    likely = int(affinities[..., CELL_MEANING].sum(axis=1).argmax())
    cell, column = _nearest_cell(problem, phrase, likely)
    return (
        f"No cell of the table holds {named}; the nearest is {quote(cell)} in the column "
        f"{quote(problem.table.names[column])}."
    )


def _nearest_cell(problem: Problem, phrase: str, likely: int) -> tuple[str, int]:
    """One that is spelled much like the phrase, or else the likest in the likely column."""
    found = []
    for column, cells in enumerate(problem.table.columns):
        distinct = dict.fromkeys(filter(None, map(str.strip, islice(cells, _ROWS_COMPARED))))
        if match := process.extractOne(
            phrase, [*distinct], scorer=fuzz.ratio, processor=words.fold
        ):
            cell, likeness, _ = match
            found.append(
                ((max(likeness, _LIKE_SPELLING), column == likely, likeness), cell, column)
            )
    return max(found, default=((), "", likely))[1:]
