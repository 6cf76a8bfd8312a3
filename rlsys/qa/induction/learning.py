"""Learning a glossary: proposing entries, and keeping those that the model's answers bear out.

An entry has a cost, which is its unlikeliness beforehand. A question is worth the specificity of
its answer, times the model's confidence in that. An entry is kept if it adds more than it costs.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.features.problem import ProblemMaker, chunk_size
from rlsys.envs.tables.language.conditions import plain_text
from rlsys.envs.tables.linking.glossary.entries import Entry, Glossary, written
from rlsys.envs.tables.linking.glossary.terms import Term, terms_on
from rlsys.envs.tables.table import Table, words
from rlsys.qa.answering.declining import THRESHOLD
from rlsys.qa.induction.evidence import Phrase, cost, specificity
from rlsys.qa.induction.phrases import phrase_spans, unlinked_words
from rlsys.qa.induction.search import Explanation, Referent, explanations
from rlsys.qa.model import Model

_ROUNDS = 3
_MOST_CODES, _MOST_CODES_OF_A_COLUMN = 80, 30
_EXPLANATIONS_TRIED, _PHRASES_TRIED, _PROPOSALS_TRIED = 5, 4, 6
_MOST_UNNAMED = 3
# A question that is answered rightly with this confidence needs no entry.
_SURE = 0.9
# The share of its worth that a right answer has with no confidence at all.
_UNSURE = 0.35
_LEAST_EVIDENCE = 5.0
_HARM_OF_WRONG = 1.5
_SMOOTHING = 0.1
_LEAST_USE_OF_A_VALUE = 0.5
# The promise of leaving a column without a name.
_UNNAMED = -4.5

# Entries, each as its phrase and what that stands for.
Senses = dict[Phrase, Referent]


class Attempt(NamedTuple):
    is_right: bool
    confidence: float

    @property
    def is_told_right(self) -> bool:
        return self.is_right and self.confidence >= THRESHOLD


def learn_glossary(model: Model, table: Table, questions: Sequence[Question]) -> Glossary:
    """The entries that these questions on one table bear out, beyond the model's own."""
    learner = _Learner(model, table, questions)
    for _ in range(_ROUNDS):
        if not learner.add(learner.proposals()):
            break
        learner.prune()
    return learner.glossary()


class _Learner:
    def __init__(self, model: Model, table: Table, questions: Sequence[Question]) -> None:
        self._model, self._table, self._questions = model, table, questions
        self._given, _ = terms_on(table, model.glossary)
        self._maker = ProblemMaker(table, model.language)
        self._terms: dict[Referent, Term] = {}
        problems = [self._maker.with_terms(self._given).pose(q.text) for q in questions]
        self._words = [problem.words for problem in problems]
        self._unlinked = list(map(unlinked_words, problems))
        self._spans = list(map(phrase_spans, self._words, self._unlinked))
        self._asking: dict[Phrase, set[int]] = defaultdict(set)
        for index, spans in enumerate(self._spans):
            for span in spans:
                self._asking[_keys(self._phrase(index, span))].add(index)

        texts = [
            {plain_text(c): c.strip() for c in dict.fromkeys(cells)} for cells in table.columns
        ]
        choices = {text: len(held) for held in sorted(texts, key=len)[::-1] for text in held}
        self._specificity = [specificity(q, choices, table.row_count) for q in questions]
        self._codes = _codes(table, texts)
        self._senses: Senses = {}
        self._explained: dict[int, tuple[Senses, dict[Explanation, float]]] = {}
        self._first = self._outcomes = self._try([{}], [range(len(questions))])[0]

    def glossary(self) -> Glossary:
        """Empty if all the entries together have no more evidence than one lucky answer gives."""
        if self._gain(self._first, self._outcomes) - self._cost(self._senses) < _LEAST_EVIDENCE:
            return ()
        return tuple(self._entry(*sense) for sense in self._in_order(self._senses))

    def proposals(self) -> list[Senses]:
        """For each question, the likeliest ways to name what its right programs read."""
        indices = range(len(self._questions))
        found = list(map(self._explanations, indices))
        usage: list[Counter[Referent]] = [Counter() for _ in found]
        for used, shares in zip(usage, found, strict=True):
            for explanation, share in shares.items():
                used.update(dict.fromkeys(explanation.used, share))
        proposals: dict[object, Senses] = {}
        for index in indices:
            if not self._outcomes[index].is_right or self._outcomes[index].confidence < _SURE:
                scored = self._namings(index, found[index], usage)
                best = heapq.nlargest(_PROPOSALS_TRIED, scored, key=scored.__getitem__)
                proposals |= {frozenset(senses): dict(senses) for senses in best}
        return list(proposals.values())

    def add(self, proposals: list[Senses]) -> bool:
        """Take the proposals that pay, the best first. Returns whether there were any."""
        worth, before = self._worth(proposals), len(self._senses)
        for index in sorted(range(len(proposals)), key=lambda index: -worth[index]):
            known = {_keys(phrase): referent for phrase, referent in self._senses.items()}
            proposed = proposals[index].items()
            new = {phrase: referent for phrase, referent in proposed if _keys(phrase) not in known}
            agrees = all(known.get(_keys(phrase), r) == r for phrase, r in proposed)
            if worth[index] > 0 and new and agrees and self._worth([new])[0] > 0:
                self._change(self._senses | new)
        return len(self._senses) > before

    def prune(self) -> None:
        """Drop the entries that the others have made needless."""
        for phrase, referent in reversed(list(self._senses.items())):
            rest = {other: sense for other, sense in self._senses.items() if other != phrase}
            (outcomes,) = self._try([rest], [self._asking[_keys(phrase)]])
            if self._gain(self._outcomes, outcomes) + self._cost({phrase: referent}) > 0:
                self._change(rest)

    def _change(self, senses: Senses) -> None:
        """Unless that breaks a question. A column's name bears even on those that lack it."""
        (outcomes,) = self._try([senses], [range(len(self._questions))])
        if not self._breaks(outcomes):
            self._senses, self._outcomes = senses, outcomes

    def _worth(self, proposals: list[Senses]) -> list[float]:
        """What each would add on the questions that have its phrases, less what it costs."""
        asking = [set().union(*(self._asking[_keys(p)] for p in new)) for new in proposals]
        tried = self._try([self._senses | new for new in proposals], asking)
        return [
            -math.inf
            if self._breaks(after)
            else self._gain(self._outcomes, after) - self._cost(new)
            for new, after in zip(proposals, tried, strict=True)
        ]

    def _breaks(self, outcomes: dict[int, Attempt]) -> bool:
        return any(self._first[i].is_told_right and not o.is_right for i, o in outcomes.items())

    def _gain(self, before: dict[int, Attempt], after: dict[int, Attempt]) -> float:
        def value(index: int, outcome: Attempt) -> float:
            if not outcome.is_right:
                return -_HARM_OF_WRONG * outcome.confidence
            return self._specificity[index] * (_UNSURE + (1 - _UNSURE) * outcome.confidence)

        return sum(value(index, after[index]) - value(index, before[index]) for index in after)

    def _cost(self, senses: Senses) -> float:
        return sum(cost(*sense, self._table, len(self._codes)) for sense in senses.items())

    def _try(
        self, glossaries: Sequence[Senses], asked: Sequence[Iterable[int]]
    ) -> list[dict[int, Attempt]]:
        """How the model does on some questions under each glossary."""
        jobs = [(job, index) for job, indices in enumerate(asked) for index in sorted(indices)]
        outcomes: list[dict[int, Attempt]] = [{} for _ in glossaries]
        size = chunk_size(self._table)
        for chunk in (jobs[start : start + size] for start in range(0, len(jobs), size)):
            makers = {j: self._maker.with_terms(self._as_terms(glossaries[j])) for j in dict(chunk)}
            problems = [makers[job].pose(self._questions[index].text) for job, index in chunk]
            for (job, index), answer in zip(chunk, self._model.solve(problems), strict=True):
                is_right = self._questions[index].accepts(answer.items, answer.beam[0].width)
                outcomes[job][index] = Attempt(is_right, answer.confidence)
        return outcomes

    def _explanations(self, index: int) -> dict[Explanation, float]:
        """They are sought again only once more of the question's words are known."""
        question, known = self._questions[index], self._known_spans(index)
        senses = {phrase: self._senses[phrase] for phrase in known.values()}
        if index not in self._explained or self._explained[index][0] != senses:
            is_sure = self._outcomes[index].is_right and self._outcomes[index].confidence >= _SURE
            unknown = {
                place: word
                for place, word in self._unlinked[index].items()
                if not (is_sure or any(place in span for span in known))
            }
            codes = list(map(self._term, self._codes))
            terms, policy = self._as_terms(self._senses), self._model.policies[0]
            found = explanations(policy, self._maker, question, terms, unknown, codes)
            self._explained[index] = senses, found
        return self._explained[index][1]

    def _known_spans(self, index: int) -> dict[range, Phrase]:
        known = {_keys(phrase): phrase for phrase in self._senses}
        keys = {span: _keys(self._phrase(index, span)) for span in self._spans[index]}
        return {span: known[key] for span, key in keys.items() if key in known}

    def _namings(
        self, index: int, found: dict[Explanation, float], usage: list[Counter[Referent]]
    ) -> dict[tuple[tuple[Phrase, Referent], ...], float]:
        """Ways to give the question's phrases to what an explanation needs, each with a score."""
        known = self._known_spans(index)
        free = [span for span in self._spans[index] if span not in known]

        def best(spans: Iterable[range], referent: Referent) -> list[tuple[float, range, Referent]]:
            scored = (
                (self._promise(self._phrase(index, span), referent, index, usage), span, referent)
                for span in spans
            )
            return heapq.nlargest(_PHRASES_TRIED, scored, key=lambda option: option[0])

        namings: dict[tuple[tuple[Phrase, Referent], ...], float] = {}
        for explanation in heapq.nlargest(_EXPLANATIONS_TRIED, found, key=found.__getitem__):
            options = [best((s for s in free if place in s), r) for place, r in explanation.codes]
            # A column may go without a name, as the one that "who" asks for does.
            options += [
                [*best(free, referent), (_UNNAMED, range(0), referent)]
                for referent in explanation.unnamed[:_MOST_UNNAMED]
            ]
            for chosen in product(*options):
                places = [place for _, span, _ in chosen for place in span]
                score = math.log(found[explanation]) + sum(option[0] for option in chosen)
                if places and len(places) == len(set(places)) and math.isfinite(score):
                    senses = tuple((self._phrase(index, s), r) for _, s, r in chosen if s)
                    namings[senses] = max(score, namings.get(senses, score))
        return namings

    def _promise(
        self, phrase: Phrase, referent: Referent, index: int, usage: list[Counter[Referent]]
    ) -> float:
        """How much more often than others the phrase's other questions use the referent."""
        usual = _SMOOTHING + fmean(used[referent] for used in usage if used)
        others = sorted(self._asking[_keys(phrase)] - {index})
        shares = [usage[other][referent] for other in others if usage[other]]
        # A term for a value picks rows wherever it stands, so "how many orders" rules that out.
        if referent.cell is not None and fmean([1, *shares]) < _LEAST_USE_OF_A_VALUE:
            return -math.inf
        support = sum(math.log((_SMOOTHING + share) / usual) for share in shares)
        return support - self._cost({phrase: referent})

    def _phrase(self, index: int, span: range) -> Phrase:
        return tuple(self._words[index][span.start : span.stop])

    def _in_order(self, senses: Senses) -> list[tuple[Phrase, Referent]]:
        """The most used first, because a column goes by its first term."""
        return sorted(senses.items(), key=lambda sense: -len(self._asking[_keys(sense[0])]))

    def _as_terms(self, senses: Senses) -> list[Term]:
        terms = (self._term(r)._replace(words=phrase) for phrase, r in self._in_order(senses))
        return [*self._given, *terms]

    def _term(self, referent: Referent) -> Term:
        if referent not in self._terms:
            (self._terms[referent],), _ = terms_on(self._table, (self._entry(("x",), referent),))
        return self._terms[referent]

    def _entry(self, phrase: Phrase, referent: Referent) -> Entry:
        names, (column, cell) = self._table.names, referent
        meaning = written(names[column]) if cell is None else written(names[column], cell)
        return Entry(" ".join(phrase), meaning, header=names)


def _keys(phrase: Phrase) -> Phrase:
    return tuple(map(words.key, phrase))


def _codes(table: Table, texts: list[dict[str, str]]) -> list[Referent]:
    """The values of the columns that repeat a few, from the column with the fewest."""
    most = min(_MOST_CODES_OF_A_COLUMN, table.row_count // 2)
    coded = [column for column, held in enumerate(texts) if 1 < len(held) <= most]
    coded.sort(key=lambda column: len(texts[column]))
    codes = [Referent(column, cell) for column in coded for cell in texts[column].values() if cell]
    return codes[:_MOST_CODES]
