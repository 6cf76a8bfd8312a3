"""A ranker's training data: beams that policies decoded, and whether each program was right."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from rlsys.actors.tables.actor import TableActor
from rlsys.actors.tables.candidates import decode
from rlsys.envs.tables.datasets.questions import Question
from rlsys.envs.tables.features.beams import Candidates
from rlsys.learners.ranker.calibration import Calibration
from rlsys.learners.ranker.update import RankingExample
from rlsys.qa.answers import Answer
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.model import Model
from rlsys.qa.settings import TrainSettings
from rlsys.qa.trainer import TableCrew
from rlsys.storage import read_tensors, write_tensors
from rlsys.system.crew import pipeline

BEAMS = "beams.safetensors"
_DECODED_PER_JOB = 512
# The axes of each array of `Candidates`: 0 is the program, 1 the step, 2 the word, 3 the end.
_AXES = {
    "programs": [0, 1],
    "step_log_probs": [0, 1],
    "attention": [0, 1, 2],
    "row_counts": [0, 1],
    "row_ends": [0, 1, 3],
    "support": [0, 2],
}

Beams = Mapping[int, Candidates]


def decode_on_actors(crew: TableCrew, model: Model, questions: Sequence[int], width: int) -> Beams:
    """The beam of each example under the model's policy, which takes the learner's place."""
    crew.learn(lambda learner: learner.descent.restart(model.policies[0].state_dict()))
    jobs = (
        partial(
            TableActor.decode, questions=questions[start : start + _DECODED_PER_JOB], width=width
        )
        for start in range(0, len(questions), _DECODED_PER_JOB)
    )
    beams = chain.from_iterable(pipeline(crew, jobs, crew.capacity))
    return dict(zip(questions, beams, strict=True))


def write_beams(path: Path, beams: Beams) -> None:
    arrays = {
        name: np.concatenate([getattr(beam, name).ravel() for beam in beams.values()])
        for name in _AXES
    }
    notes = [(question, beam.attention.shape, beam.answers) for question, beam in beams.items()]
    write_tensors(path, {name: torch.from_numpy(array) for name, array in arrays.items()}, notes)


def read_beams(path: Path) -> Beams:
    tensors, notes = read_tensors(path)
    shapes = np.array([(*shape, 2) for _, shape, _ in notes])

    def parts(name: str) -> list[np.ndarray]:
        own = shapes[:, _AXES[name]]
        flat = np.split(tensors[name].numpy(), own.prod(axis=1).cumsum()[:-1])
        return [part.reshape(shape) for part, shape in zip(flat, own.tolist(), strict=True)]

    answers = [list(map(tuple, answers)) for _, _, answers in notes]
    beams = map(Candidates, *map(parts, _AXES), answers)
    return dict(zip((question for question, _, _ in notes), beams, strict=True))


def lessons_of(corpus: Corpus, beams: Beams, width: int) -> list[RankingExample]:
    lessons = []
    for index, beam in beams.items():
        beam, question = beam.best(width), corpus.questions[index]
        right = {answer: question.accepts(answer) for answer in set(beam.answers)}
        marks = [right[answer] for answer in beam.answers]
        lessons.append(RankingExample(corpus.examples[index].problem, beam, marks))
    return lessons


def drill_lessons(
    corpus: Corpus, subset: Subset, model: Model, settings: TrainSettings
) -> list[RankingExample]:
    """The model's beams for new drills. On those that it trained on, it makes too few mistakes."""
    if settings.ranker.kind == "paper":
        return []
    drills = corpus.drills(subset, settings.drills_per_pass(subset.size), settings.seed + 2**31)
    beams = decode(
        model.policies[0], [drill.problem for drill in drills], settings.ranker.training_width
    )
    return [
        RankingExample(drill.problem, beam, list(map(drill.accepts, beam.programs, beam.answers)))
        for drill, beam in zip(drills, beams, strict=True)
    ]


def calibrated(model: Model, answered: Sequence[tuple[Question, Answer]]) -> Model:
    """The model with its confidence fitted to its uncalibrated answers to held-out questions."""
    claimed = [answer.confidence for _, answer in answered]
    right = [question.accepts(answer.items) for question, answer in answered]
    return replace(model, calibration=Calibration.fit(claimed, right))
