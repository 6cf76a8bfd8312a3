"""A trained model: answering questions with it, and its folder."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium

from rlsys.actors.agent import Agent
from rlsys.actors.tables.agent import TableAgent
from rlsys.actors.tables.candidates import decode
from rlsys.console import log
from rlsys.envs.errors import DataError, LanguageError
from rlsys.envs.tables.datasets.questions import Question, pose_by_table
from rlsys.envs.tables.features.problem import Problem, chunk_size
from rlsys.envs.tables.features.terms import heeding_terms, with_label_columns
from rlsys.envs.tables.language.grammar import Language
from rlsys.envs.tables.linking.glossary.entries import (
    Glossary,
    GlossarySource,
    as_stored,
    from_stored,
    read_glossary,
)
from rlsys.envs.tables.reading.reader import TableSource, read_table
from rlsys.learners.arithmetic import small_network_mode
from rlsys.learners.ranker.calibration import Calibration
from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.learners.tensors import Tensors, prefixed, section
from rlsys.qa.answering.answers import Answer
from rlsys.qa.answering.choosing import choose
from rlsys.qa.answering.declining import THRESHOLD, judged, threshold_of
from rlsys.qa.answering.deferred import deferred
from rlsys.qa.answering.posing import Poser
from rlsys.storage import StorageError, read_model, write_model

POLICY_BEAM_WIDTH = 10

# A ranker seldom lifts a program that has less than this share of the best one's probability.
_LEAST_SHARE = 5e-4
# A run knows the model that it began from by its fingerprint, so this list must never change. Newer
# settings are among those that the run inherits and stores for itself.
_FINGERPRINTED = """
    learning_rate schedule weight_decay max_gradient_norm averaged_share mixed_precision kind loss
    members policy_weight beam_width training_width folds strays epochs min_steps batch_size without
    encoder width dropout word_dropout min_tables
""".split()


@dataclass(frozen=True)
class Model:
    """One policy or an ensemble, and perhaps a ranker for their beams.

    Attributes:
        glossary: The entries that it learned in training, each for tables like one that it saw.
    """

    policies: tuple[Policy, ...]
    ranker: Ranker | None = None
    calibration: Calibration = field(default_factory=Calibration)
    glossary: Glossary = ()

    def __post_init__(self) -> None:
        if not self.policies:
            raise ValueError("a model needs a policy")
        languages = {policy.language for policy in self.policies}
        if len(languages | ({self.ranker.language} if self.ranker else set())) > 1:
            raise LanguageError("the networks of a model must share one language")

    @property
    def language(self) -> Language:
        """The operators that it was trained with. It answers problems that are posed in these."""
        return self.policies[0].language

    def ask(
        self,
        table: TableSource,
        question: str,
        *,
        glossary: GlossarySource = None,
        always_answer: bool = False,
        threshold: float | None = None,
    ) -> Answer:
        """Answer a question about a table, or decline it.

        A file or DataFrame is read anew each time; a `Table`, from `read_table`, only once.

        Args:
            glossary: Your own words for columns and values: a file's path, a mapping, or lines
                such as `revenue = amt_usd` and `churned = status = C`.
            always_answer: Give the best guess, however low the confidence.
            threshold: The confidence below which to decline, if not the default.
        """
        threshold, poser = threshold_of(threshold, always_answer), self._poser(table, glossary)
        return deferred(self.answer([poser.pose(question)], threshold)[0], poser, self.solve)

    def ask_many(
        self,
        table: TableSource,
        questions: Iterable[str],
        *,
        glossary: GlossarySource = None,
        always_answer: bool = False,
        threshold: float | None = None,
    ) -> list[Answer]:
        """Answer questions about one table, in batches. One that is faulty is declined."""
        if isinstance(questions, str):
            raise DataError("ask_many takes a list of questions; for one question, use ask")
        threshold, poser = threshold_of(threshold, always_answer), self._poser(table, glossary)
        answers, waiting = [], iter(questions)
        while chunk := list(islice(waiting, chunk_size(poser.table))):
            answers += self._answer_chunk(chunk, poser, threshold)
        return answers

    def _answer_chunk(self, questions: list[str], poser: Poser, threshold: float) -> list[Answer]:
        problems, answers = {}, {}
        for index, question in enumerate(questions):
            try:
                problems[index] = poser.pose(question)
            except DataError as fault:
                answers[index] = poser.refusal(question, fault)
        solved = self.answer(list(problems.values()), threshold)
        for index, answer in zip(problems, solved, strict=True):
            answers[index] = deferred(answer, poser, self.solve)
        return [answers[index] for index in range(len(questions))]

    def _poser(self, table: TableSource, glossary: GlossarySource) -> Poser:
        entries = read_glossary(glossary) + self.glossary
        return Poser(read_table(table), self.language, entries)

    def predict(
        self,
        questions: Sequence[Question],
        *,
        glossary: GlossarySource = None,
        always_answer: bool = False,
        threshold: float | None = None,
    ) -> Iterator[tuple[int, Answer]]:
        """The index and answer of each question that can be read; the others are logged.

        Each entry of the glossary holds on the tables that it fits. One that fits none is logged.
        """
        threshold = threshold_of(threshold, always_answer)
        entries = read_glossary(glossary) + self.glossary
        faults: list[str] = []
        by_table = pose_by_table(questions, faults, self.language, entries)
        for problems in _in_chunks(by_table):
            yield from zip(problems, self.answer(list(problems.values()), threshold), strict=True)
        for fault in faults:
            log.warning(fault)

    def answer(self, problems: Sequence[Problem], threshold: float = THRESHOLD) -> list[Answer]:
        """What a user is told of each problem: an answer, or why it is declined."""
        return [judged(answer, threshold) for answer in self.solve(problems)]

    @small_network_mode()
    def solve(self, problems: Sequence[Problem]) -> list[Answer]:
        """The networks' answer to each problem, before the checks of `answer`."""
        if any(problem.language != self.language for problem in problems):
            raise LanguageError(
                "a model's problems must be posed in its language, `model.language`"
            )
        settings = self.ranker.settings if self.ranker else None
        width = settings.beam_width if settings else POLICY_BEAM_WIDTH
        attends = bool(settings and settings.kind == "paper")
        seen = list(map(with_label_columns, problems))
        prunes = settings and settings.kind == "results" and self.language.composes
        least_share = _LEAST_SHARE if prunes else 0.0
        by_policy = (
            map(heeding_terms, problems, decode(policy, seen, width, attends, least_share))
            for policy in self.policies
        )
        beams = list(zip(*by_policy, strict=True))
        scores = self.ranker.score(seen, beams) if self.ranker else [None] * len(beams)
        return [
            choose(*question, settings, self.calibration)
            for question in zip(problems, beams, scores, strict=True)
        ]

    def agent(self, env: gymnasium.Env[Any, Any]) -> Agent:
        """The policy, to act step by step in `rlsys.envs:TableQA-v0`.

        The ranker takes no part, because it scores only finished programs.
        """
        return TableAgent(env, self.policies, self.language)

    def without_ranker(self) -> "Model":
        return replace(self, ranker=None, calibration=Calibration()) if self.ranker else self

    def __repr__(self) -> str:
        ranker = self.ranker.settings.kind if self.ranker else None
        return f"Model(policies={len(self.policies)}, ranker={ranker!r})"

    def fingerprint(self) -> str:
        """Changes with any weight or setting, but not with where the files are."""
        description, weights = self._stored()
        description["policies"] = list(map(_fingerprinted, description["policies"]))
        description["ranker"] = self.ranker and _fingerprinted(description["ranker"])
        digest = hashlib.sha256(repr(description).encode())
        for tensor in weights.values():
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()[:16]

    def save(self, folder: Path | str, *, compact: bool = False) -> None:
        """Write a model folder; if `compact`, at half the size, with weights rounded to 16 bits."""
        write_model(Path(folder), "qa", *self._stored(), compact)

    def _stored(self) -> tuple[dict[str, Any], Tensors]:
        weights = prefixed("ranker", self.ranker.state_dict()) if self.ranker else {}
        for index, policy in enumerate(self.policies):
            weights |= prefixed(f"policy-{index}", policy.state_dict())
        description = {
            "language": self.language.description(),
            "policies": [policy.encoder.settings.model_dump() for policy in self.policies],
            "ranker": self.ranker.settings.model_dump() if self.ranker else None,
            "calibration": self.calibration.description(),
        }
        return description | as_stored(self.glossary), weights

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Model":
        """Load a model folder, or the model of a run or sweep: the final or the best so far.

        With no path, it is the model inside the package.
        """
        with read_model(None if path is None else Path(path), "qa") as (description, weights):
            try:
                language = Language.from_description(description["language"])
            except LanguageError as fault:
                raise StorageError(f"{path}: {fault}") from fault
            policies = tuple(
                Policy.from_weights(
                    EncoderSettings(**settings), section(f"policy-{index}", weights), language
                )
                for index, settings in enumerate(description["policies"])
            )
            ranker = None
            if description["ranker"]:
                ranker = Ranker.from_weights(
                    RankerSettings(**description["ranker"]), section("ranker", weights), language
                )
            calibration = Calibration.from_description(description["calibration"])
            return cls(policies, ranker, calibration, from_stored(description))


def _fingerprinted(settings: dict[str, Any]) -> dict[str, Any]:
    kept = {name: settings[name] for name in _FINGERPRINTED if name in settings}
    return kept | ({"encoder": _fingerprinted(kept["encoder"])} if "encoder" in kept else {})


def _in_chunks(by_table: Iterable[dict[int, Problem]]) -> Iterator[dict[int, Problem]]:
    """Small tables share a chunk."""
    waiting: dict[int, Problem] = {}
    fullness = 0.0
    for problems in by_table:
        waiting |= problems
        fullness += len(problems) / chunk_size(next(iter(problems.values())).table)
        if fullness >= 1:
            yield waiting
            waiting, fullness = {}, 0.0
    yield waiting
