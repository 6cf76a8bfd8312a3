"""Posing a user's questions. The work that they share is kept for as long as their table lives."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from rlsys.envs.errors import DataError
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.linking.glossary.entries import Glossary
from rlsys.envs.tables.linking.glossary.terms import described, terms_on
from rlsys.envs.tables.table import Table
from rlsys.qa.answering.answers import Answer, Candidate

_GLOSSARIES_KEPT = 4
_PROBLEMS_KEPT = 32

Pose = Callable[[str], Problem]
_makers: weakref.WeakKeyDictionary[Table, dict[Language, Callable[[Glossary], Pose]]] = (
    weakref.WeakKeyDictionary()
)


class Poser:
    """Poses questions on one table. It refuses a glossary with an entry that does not fit."""

    def __init__(self, table: Table, language: Language, glossary: Glossary) -> None:
        makers = _makers.setdefault(table, {})
        if language not in makers:
            # A maker that held the table itself would keep its own key alive.
            plain = ProblemMaker(weakref.proxy(table), language)
            makers[language] = lru_cache(_GLOSSARIES_KEPT)(partial(_with_glossary, plain))
        self.table, self.language = table, language
        self._pose = makers[language](glossary)

    def pose(self, question: str) -> Problem:
        if not isinstance(question, str):
            raise DataError(f"a question is text, not {type(question).__name__}")
        problem = self._pose(question)
        # A question that asks for another unit is posed on a converted copy.
        is_own = isinstance(problem.table, weakref.ProxyType)
        return replace(problem, table=self.table) if is_own else problem

    def refusal(self, question: object, fault: DataError) -> Answer:
        """The declined answer to a question that cannot be posed. Its program has no steps."""
        problem = replace(self.pose("what"), question=str(question), words=[])
        reason, nothing = str(fault), Candidate((), (), 0, 0, np.empty(0), None)
        return Answer(problem, [nothing], 0.0, f"{reason[0].upper()}{reason[1:]}.", has_guess=False)


def _with_glossary(maker: ProblemMaker, glossary: Glossary) -> Pose:
    terms, misfits = terms_on(maker.table, glossary)
    if misfits:
        raise described(misfits)
    return lru_cache(_PROBLEMS_KEPT)(maker.with_terms(terms).pose)
