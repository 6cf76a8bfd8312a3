"""Posing a user's questions. The work that they share is kept for as long as their table lives."""

import weakref
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from rlsys.envs.errors import DataError
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.linking.glossary.entries import Glossary
from rlsys.envs.tables.linking.glossary.terms import described, terms_on
from rlsys.envs.tables.table import Table

_GLOSSARIES_KEPT = 4
_makers: weakref.WeakKeyDictionary[Table, dict[Language, Any]] = weakref.WeakKeyDictionary()


class Poser:
    """Poses questions on one table. It refuses a glossary with an entry that does not fit."""

    def __init__(self, table: Table, language: Language, glossary: Glossary) -> None:
        makers = _makers.setdefault(table, {})
        if language not in makers:
            # A maker that held the table itself would keep its own key alive.
            plain = ProblemMaker(weakref.proxy(table), language)
            makers[language] = lru_cache(_GLOSSARIES_KEPT)(partial(_with_glossary, plain))
        self.table, self._maker = table, makers[language](glossary)

    def pose(self, question: str) -> Problem:
        if not isinstance(question, str):
            raise DataError(f"a question is text, not {type(question).__name__}")
        problem = self._maker.pose(question)
        # A question that asks for another unit is posed on a converted copy.
        return replace(problem, table=self.table) if problem.table is self._maker.table else problem


def _with_glossary(maker: ProblemMaker, glossary: Glossary) -> ProblemMaker:
    terms, misfits = terms_on(maker.table, glossary)
    if misfits:
        raise described(misfits)
    return maker.with_terms(terms)
