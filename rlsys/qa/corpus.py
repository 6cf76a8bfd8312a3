"""The questions of a data set, read and linked once for all who train on them."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rlsys.console import log
from rlsys.envs.errors import DataError
from rlsys.envs.tables.datasets.drills import Drill, make_drills
from rlsys.envs.tables.datasets.questions import (
    Data,
    Example,
    Question,
    Split,
    make_examples,
    read_split,
    sets_of,
)
from rlsys.envs.tables.features.problem import Problem, ProblemMaker
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.linking.glossary.entries import Glossary
from rlsys.envs.tables.linking.glossary.terms import terms_on
from rlsys.envs.tables.table import Table

_CHUNK = 512


@dataclass(frozen=True)
class Subset:
    """Some questions of a corpus.

    Attributes:
        members: An example's index, or a negative number for a question that could not be read.
    """

    members: frozenset[int]

    @cached_property
    def indices(self) -> list[int]:
        return sorted(member for member in self.members if member >= 0)

    @property
    def size(self) -> int:
        return len(self.members)

    def chunks(self) -> list[list[int]]:
        """The indices, in parts that are each worth sending to another process."""
        return [self.indices[i : i + _CHUNK] for i in range(0, len(self.indices), _CHUNK)]

    def __add__(self, other: "Subset") -> "Subset":
        return Subset(self.members | other.members)

    def __sub__(self, other: "Subset") -> "Subset":
        return Subset(self.members - other.members)

    def __and__(self, other: "Subset") -> "Subset":
        return Subset(self.members & other.members)


@dataclass(frozen=True)
class Corpus:
    """`questions` and `examples` run in parallel, split after split.

    Attributes:
        unreadable: A negative number for each question that has no example, by split.
        unread: Those questions.
        glossary: The one by which the examples are linked.
    """

    questions: list[Question]
    examples: list[Example]
    splits: dict[Split, range]
    unreadable: dict[Split, range]
    unread: list[Question]
    language: Language
    glossary: Glossary = ()

    @classmethod
    def read(cls, data: Data, splits: Sequence[Split], language: Language = LANGUAGE) -> "Corpus":
        """Each set's own part of each split. In train and dev, a rewording is one more question."""
        corpus, sets = cls([], [], {}, {}, [], language), sets_of(data)
        for split, questions in [(split, read_split(sets, split)) for split in splits]:
            if split != "test":
                questions = [q for asked in questions for q in (asked, asked.rewording()) if q]
            faults: list[str] = []
            examples = make_examples(questions, faults, language)
            for fault in faults:
                log.warning(fault)
            readable = {questions[index].source for index in examples}
            for source in sorted({question.source for question in questions} - readable):
                # A file's dev split may be one question, and no user chose it.
                if not (split == "dev" and sets[source].is_file()):
                    raise DataError(f"{sets[source]}: none of the {split} questions can be read")
            corpus.splits[split] = range(len(corpus.examples), len(corpus.examples) + len(examples))
            lowest = -sum(map(len, corpus.unreadable.values()))
            corpus.unreadable[split] = range(lowest - (len(questions) - len(examples)), lowest)
            corpus.questions.extend(
                questions[i].on(example.problem.table) for i, example in examples.items()
            )
            corpus.unread.extend(
                question for i, question in enumerate(questions) if i not in examples
            )
            corpus.examples.extend(examples.values())
        return corpus

    def with_glossary(self, glossary: Glossary) -> "Corpus":
        examples = list(self.examples)
        for table, indices in self.by_table(range(len(examples)) if glossary else ()).items():
            if terms := terms_on(table, glossary)[0]:
                maker = ProblemMaker(table, self.language).with_terms(terms)
                for index in indices:
                    problem = maker.pose(self.questions[index].text)
                    examples[index] = examples[index]._replace(problem=problem)
        return replace(self, examples=examples, glossary=glossary)

    def by_table(self, indices: Iterable[int]) -> dict[Table, list[int]]:
        tables = defaultdict(list)
        for index in indices:
            tables[self.examples[index].problem.table].append(index)
        return tables

    def subset(self, split: Split) -> Subset:
        return Subset(frozenset([*self.splits[split], *self.unreadable[split]]))

    def problems(self, indices: Sequence[int]) -> list[Problem]:
        return [self.examples[index].problem for index in indices]

    def drills(self, subset: Subset, count: int, seed: int) -> list[Drill]:
        """Generated questions, on no real table but those of the subset."""
        tables = dict.fromkeys(problem.table for problem in self.problems(subset.indices))
        return make_drills(list(tables), count, seed, self.language)

    def table_count(self, splits: Sequence[Split]) -> int:
        return len(self._by_content(splits))

    def folds(self, splits: Sequence[Split], count: int, seed: int = 0) -> list[Subset]:
        """The splits' questions in parts of like size that share no table."""
        tables = self._by_content(splits)
        if len(tables) < count:
            raise DataError(f"{count} folds need as many tables, and there are {len(tables)}")
        folds: list[list[int]] = [[] for _ in range(count)]
        for table in np.random.default_rng(seed).permutation(len(tables)):
            min(folds, key=len).extend(tables[table])
        for turn, member in enumerate(m for split in splits for m in self.unreadable[split]):
            folds[turn % count].append(member)
        return [Subset(frozenset(fold)) for fold in folds]

    def _by_content(self, splits: Sequence[Split]) -> list[list[int]]:
        """The questions of each table. One that is stored twice counts once."""
        tables: dict[object, list[int]] = {}
        for split in splits:
            for index in self.splits[split]:
                tables.setdefault(self.examples[index].problem.table.columns, []).append(index)
        return list(tables.values())

    def fingerprint(self) -> str:
        """Changes with any question, answer or cell, but not with where the files are."""
        digest, seen = hashlib.sha256(repr(self.splits).encode()), set()
        for question, (problem, _) in zip(self.questions, self.examples, strict=True):
            digest.update(repr((question.text, question.answer_text, question.table.name)).encode())
            labels = (question.is_ordered, question.may_decline, question.columns, question.source)
            labels_and_cause = (*labels, question.cause, question.cause_words)
            # Only where there are any, so that runs from before there were such labels resume.
            if any(labels_and_cause):
                digest.update(repr(labels_and_cause).encode())
            if (question.table, question.sheet) not in seen:
                seen.add((question.table, question.sheet))
                digest.update(repr((problem.table.header, problem.table.columns)).encode())
        return digest.hexdigest()[:16]

    @cached_property
    def action_fingerprint(self) -> int:
        """Changes whenever the number of an action would, in a stored memory or beam."""
        checksum = zlib.crc32(repr(self.language.description()).encode())
        for problem, _ in self.examples:
            checksum = zlib.crc32(problem.world.actions.tobytes(), checksum)
        return checksum
