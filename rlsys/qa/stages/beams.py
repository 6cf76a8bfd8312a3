"""A ranker's training data: beams that a policy decoded, and whether each program was right."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from rlsys.actors.tables.candidates import decode
from rlsys.envs.tables.datasets.questions import CAUSES, Example, Question
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.world import FIELD, MARKED, NONE, OTHER
from rlsys.envs.tables.linking.phrases import without_symbols
from rlsys.envs.tables.table import words
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import RankerSettings
from rlsys.learners.tensors import Tensors
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.data import QaData
from rlsys.qa.stages.policy import PolicyStage
from rlsys.storage.checkpoints import read_checkpoint, write_checkpoint
from rlsys.training.stage import Context, Stage, StageResult, subfolder

# The axes of each array of `Candidates`: 0 is the program, 1 the step, 2 the word, 3 the end
# of the rows, 4 the kind of size, and 5 the word if attention was asked for.
_AXES = {
    "programs": [0, 1],
    "step_log_probs": [0, 1],
    "attention": [0, 1, 5],
    "row_counts": [0, 1],
    "row_ends": [0, 1, 3],
    "support": [0, 2],
    "sizes": [0, 4],
}

# By question, its beam and whether each program is right.
Beams = dict[int, tuple[Candidates, list[bool]]]


class RankingExample(NamedTuple):
    """A beam to learn from.

    Attributes:
        causes: The cause of each word, as in `MarkedQuestions`.
        is_checked: Whether a right program is known to read the right columns too.
    """

    problem: Problem
    beam: Candidates
    right: list[bool]
    causes: list[int]
    is_checked: bool = False


@dataclass(frozen=True, kw_only=True)
class BeamStage(Stage):
    """Decodes some questions with a policy."""

    policy: PolicyStage
    questions: Subset
    width: int
    attends: bool
    is_scratch: ClassVar[bool] = True

    @classmethod
    def of(
        cls,
        policy: PolicyStage,
        questions: Subset,
        rankers: Collection[RankerSettings],
        corpus: Corpus,
    ) -> "BeamStage":
        """With all that any of these rankers needs."""
        return cls(
            folder=subfolder(policy.folder, f"marked-beams-{corpus.action_fingerprint:08x}"),
            policy=policy,
            questions=questions,
            width=max(ranker.training_width for ranker in rankers),
            attends=any(ranker.kind == "paper" for ranker in rankers),
        )

    def run(self, context: Context) -> StageResult:
        return {"beams": len(self.beams(context))}

    def beams(self, context: Context) -> Beams:
        if stored := read_checkpoint(context.folder(self)):
            return _unpacked(*stored)
        decode_chunk = partial(
            _decode, policy=self.policy.load(context), width=self.width, attends=self.attends
        )
        decoded = chain.from_iterable(context.pool.map(decode_chunk, self.questions.chunks()))
        beams = dict(zip(self.questions.indices, decoded, strict=True))
        write_checkpoint(context.folder(self), *_packed(beams))
        return beams


def examples_of(corpus: Corpus, beams: Beams, width: int) -> list[RankingExample]:
    examples = []
    for index, (beam, right) in beams.items():
        problem, question = corpus.examples[index].problem, corpus.questions[index]
        if any(right):
            causes = [0] * len(problem.words)
        else:
            causes = causes_of(problem, question.cause, question.cause_words)
        examples.append(
            RankingExample(problem, beam.best(width), right[:width], causes, bool(question.columns))
        )
    return examples


def causes_of(problem: Problem, cause: str, phrase: str) -> list[int]:
    """The cause of each word, given the words that are at fault; unknown if they are not found."""
    question, wanted = problem.words, words.split(without_symbols(phrase))
    for start in range(len(question) if wanted and cause in CAUSES else 0):
        if question[start : start + len(wanted)] == wanted:
            at_fault = [1 + CAUSES.index(cause)] * len(wanted)
            return [0] * start + at_fault + [0] * (len(question) - start - len(wanted))
    return [-1] * len(question)


def _decode(
    data: QaData, questions: list[int], policy: Policy, width: int, attends: bool
) -> list[tuple[Candidates, list[bool]]]:
    corpus = data.corpus
    beams = decode(policy, corpus.problems(questions), width, attends)
    return [
        (beam.abridged(), _marks(corpus.questions[index], corpus.examples[index], beam))
        for index, beam in zip(questions, beams, strict=True)
    ]


def _marks(question: Question, example: Example, beam: Candidates) -> list[bool]:
    """Where the right columns are known, a program that reads others is right only by accident."""
    answers = list(zip(beam.answers, beam.sizes[:, 1].tolist(), strict=True))
    accepted = {answer: question.accepts(*answer) for answer in set(answers)}
    right, (problem, target) = np.array([accepted[answer] for answer in answers]), example
    if target.columns:
        bits = np.append(1 << problem.world.columns.clip(max=MARKED).astype(np.int64), 0)
        fields = problem.world.actions[beam.programs][..., [FIELD, OTHER]]
        read = np.where(beam.programs[..., None] != NONE, bits[fields], 0)
        faithful = right & (np.bitwise_or.reduce(read, axis=(1, 2)) == target.columns)
        is_truth = not np.isnan(target.values[1])
        right = faithful if faithful.any() or is_truth else right
    return right.tolist()


def _packed(beams: Beams) -> tuple[Tensors, Any]:
    arrays = {
        name: np.concatenate([getattr(beam, name).ravel() for beam, _ in beams.values()])
        for name in _AXES
    }
    notes = [
        (
            question,
            (*beam.programs.shape, beam.support.shape[1], 2, 3, beam.attention.shape[2]),
            beam.answers,
            right,
        )
        for question, (beam, right) in beams.items()
    ]
    return {name: torch.from_numpy(array) for name, array in arrays.items()}, notes


def _unpacked(tensors: Tensors, notes: Any) -> Beams:
    questions, lengths, first_cells, right = zip(*notes, strict=True)
    shapes = np.array(lengths)

    def parts(name: str) -> list[np.ndarray]:
        sizes = shapes[:, _AXES[name]]
        flat = np.split(tensors[name].numpy(), sizes.prod(axis=1).cumsum()[:-1])
        return [part.reshape(shape) for part, shape in zip(flat, sizes.tolist(), strict=True)]

    answers = [list(map(tuple, answers)) for answers in first_cells]
    beams = map(Candidates, *map(parts, _AXES), answers)
    return dict(zip(questions, zip(beams, right, strict=True), strict=True))
