"""A ranker's training data: beams that a policy decoded, and whether each program was right."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

from rlsys.actors.tables.candidates import decode
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tensors import Tensors
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.data import QaData
from rlsys.qa.stages.policy import PolicyStage
from rlsys.storage.checkpoints import read_checkpoint, write_checkpoint
from rlsys.training.stage import Context, Stage, StageResult, subfolder

# The axes of each array of `Candidates`: 0 is the program, 1 the step, 2 the word, 3 the end.
_AXES = {
    "programs": [0, 1],
    "step_log_probs": [0, 1],
    "attention": [0, 1, 2],
    "row_counts": [0, 1],
    "row_ends": [0, 1, 3],
    "support": [0, 2],
}

Beams = dict[int, Candidates]


class RankingExample(NamedTuple):
    problem: Problem
    beam: Candidates
    right: list[bool]


@dataclass(frozen=True, kw_only=True)
class BeamStage(Stage):
    """Decodes some questions with a policy."""

    policy: PolicyStage
    questions: Subset
    width: int
    is_scratch: ClassVar[bool] = True

    @classmethod
    def of(cls, policy: PolicyStage, questions: Subset, width: int, corpus: Corpus) -> "BeamStage":
        folder = subfolder(policy.folder, f"beams-{corpus.action_fingerprint:08x}")
        return cls(folder=folder, policy=policy, questions=questions, width=width)

    def run(self, context: Context) -> StageResult:
        return {"beams": len(self.beams(context))}

    def beams(self, context: Context) -> Beams:
        if stored := read_checkpoint(context.folder(self)):
            return _unpacked(*stored)
        decode_chunk = partial(_decode, policy=self.policy.load(context), width=self.width)
        decoded = chain.from_iterable(context.pool.map(decode_chunk, self.questions.chunks()))
        beams = dict(zip(self.questions.indices, decoded, strict=True))
        write_checkpoint(context.folder(self), *_packed(beams))
        return beams


def examples_of(corpus: Corpus, beams: Beams, width: int) -> list[RankingExample]:
    examples = []
    for index, beam in beams.items():
        beam, question = beam.best(width), corpus.questions[index]
        right = {answer: question.accepts(answer) for answer in set(beam.answers)}
        marks = [right[answer] for answer in beam.answers]
        examples.append(RankingExample(corpus.examples[index].problem, beam, marks))
    return examples


def _decode(data: QaData, questions: list[int], policy: Policy, width: int) -> list[Candidates]:
    return decode(policy, data.corpus.problems(questions), width)


def _packed(beams: Beams) -> tuple[Tensors, Any]:
    arrays = {
        name: np.concatenate([getattr(beam, name).ravel() for beam in beams.values()])
        for name in _AXES
    }
    notes = [(question, beam.attention.shape, beam.answers) for question, beam in beams.items()]
    return {name: torch.from_numpy(array) for name, array in arrays.items()}, notes


def _unpacked(tensors: Tensors, notes: Any) -> Beams:
    shapes = np.array([(*shape, 2) for _, shape, _ in notes])

    def parts(name: str) -> list[np.ndarray]:
        sizes = shapes[:, _AXES[name]]
        flat = np.split(tensors[name].numpy(), sizes.prod(axis=1).cumsum()[:-1])
        return [part.reshape(shape) for part, shape in zip(flat, sizes.tolist(), strict=True)]

    answers = [list(map(tuple, answers)) for _, _, answers in notes]
    beams = map(Candidates, *map(parts, _AXES), answers)
    return dict(zip((question for question, _, _ in notes), beams, strict=True))
