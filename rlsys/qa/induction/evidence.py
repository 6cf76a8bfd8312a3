"""How much an answer says for an entry, and how much an entry needs. Both are in nats."""

import math
import re

from rapidfuzz.distance import LCSseq

from rlsys.envs.tables.datasets.gold import WrittenAnswer
from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.language.conditions import plain_text
from rlsys.envs.tables.linking.headers import header_words
from rlsys.envs.tables.table import Table, words
from rlsys.qa.induction.search import Referent

Phrase = tuple[str, ...]

_MOST_SPECIFIC = 8.0
_MARGIN = 1.0
_COST_OF_FURTHER_WORD = 0.5
_SPELLED_VALUE, _SPELLED_COLUMN = 2.0, 1.0


def specificity(question: Question, choices: dict[str, int], row_count: int) -> float:
    """Minus the log of the chance that a wrong program gives this answer.

    Args:
        choices: For each text of the table, how many different ones its column holds.
    """
    text, answer = plain_text(question.answer_text), question.answer
    if isinstance(answer, WrittenAnswer) and len(answer.items) == 1:
        text = plain_text(answer.items[0].text)
    count = math.inf
    if text in ("yes", "no", "true", "false"):
        count = 2
    elif re.fullmatch(r"\W*\d[\d.,]*\W*", text):
        # Counts and other numbers of few digits come up by chance.
        count = 4 + 2 * float(re.sub(r"\D", "", text))
        if isinstance(answer, WrittenAnswer) and answer.is_share:
            count = min(count, row_count)
    return min(math.log(min(count, choices.get(text, math.inf))), _MOST_SPECIFIC)


def cost(phrase: Phrase, referent: Referent, table: Table, code_count: int) -> float:
    """Minus the log of an entry's chance before any answer is seen, and a margin."""
    if referent.cell is None:
        parts = [part for part in header_words(table.header[referent.column]) if len(part) > 1]
        choices, bonus = len(table.columns), _SPELLED_COLUMN
    else:
        parts, choices, bonus = words.split(referent.cell), code_count, _SPELLED_VALUE
    is_spelled = any(_abbreviates(part, phrase) for part in parts)
    choice = max(math.log(choices) - bonus * is_spelled, 0.0)
    return _MARGIN + choice + _COST_OF_FURTHER_WORD * (len(phrase) - 1)


def _abbreviates(short: str, phrase: Phrase) -> bool:
    """As C does "churned", CC "credit card" and qty "quantity"."""
    letters = "".join(phrase)
    return short[0] == letters[0] and LCSseq.similarity(short, letters) == len(short)
