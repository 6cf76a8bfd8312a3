"""Starting a run from a trained model: its settings, its glossary, and its weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rlsys.console import log, one_line
from rlsys.envs.arrays import Ints
from rlsys.envs.errors import RlsysError
from rlsys.envs.tables.linking.glossary.entries import Glossary
from rlsys.learners.descent import DescentSettings
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker
from rlsys.learners.tensors import Tensors, copied
from rlsys.qa.corpus import Corpus
from rlsys.qa.induction.learning import learn_glossary
from rlsys.qa.model import Model
from rlsys.qa.settings import TrainSettings
from rlsys.settings import merged

# The settings of a ranker that say how it was trained. All the others say what it is.
_HOW_TRAINED = {*DescentSettings.model_fields, "epochs", "min_steps", "batch_size", "folds"}
# An embedding has a row for padding, one for unknown words, and then those of its vocabulary.
_UNKNOWN_ROW = 1
# Each takes a fraction of a second. A larger set has enough to teach the weights.
_MOST_QUESTIONS_FOR_GLOSSARY = 300
_SIGNIFICANCE = 0.05


def settings_from(start: Model, given: TrainSettings) -> TrainSettings:
    """The model's networks, under what was changed from the defaults, at gentler rates."""
    policy, ranker = start.policies[0], start.ranker
    inherited: dict[str, Any] = {
        "encoder": policy.encoder.settings.model_dump(),
        "ranker": ranker.settings.model_dump(exclude=_HOW_TRAINED) if ranker else {"kind": "none"},
    }
    changed = given.model_dump(exclude_defaults=True)
    values = merged(merged(given.model_dump(), inherited), changed)
    for part in ("update", "ranker"):
        values[part]["learning_rate"] *= given.init_rate_factor
    settings = TrainSettings.model_validate(values)
    try:
        Policy.from_weights(settings.encoder, policy.state_dict(), start.language)
        if settings.ranker.kind != "none":
            Ranker.from_weights(
                settings.ranker, ranker.state_dict() if ranker else {}, start.language
            )
    except RuntimeError as fault:
        raise RlsysError(
            "with --init, the networks are those of that model; "
            "leave out the settings that change their kind, number or size"
        ) from fault
    return settings


def glossary_from(start: Model, corpus: Corpus) -> Glossary:
    """The model's entries, and those that the training questions on the most asked tables teach."""
    glossary, left = start.glossary, _MOST_QUESTIONS_FOR_GLOSSARY
    tables = corpus.by_table(corpus.splits["train"])
    log.info("looking for words that name columns and values")
    for table in sorted(tables, key=lambda table: -len(tables[table])):
        questions = [corpus.questions[index] for index in tables[table]]
        if questions := [question for question in questions if question.is_answerable][:left]:
            learned = learn_glossary(start, table, questions)
            glossary, left = glossary + learned, left - len(questions)
            for entry in learned:
                log.info(one_line(f"learned for {questions[0].table.name}: {entry}"))
    return glossary


def is_better(tuned: Sequence[bool], start: Sequence[bool]) -> bool:
    """Whether the tuned weights are right on more questions than chance explains: a sign test."""
    changes = [after for after, before in zip(tuned, start, strict=True) if after != before]
    wins, count = sum(changes), len(changes)
    chance = sum(math.comb(count, more) for more in range(wins, count + 1)) / 2**count
    kept = "the tuned weights" if chance <= _SIGNIFICANCE else "the starting weights"
    log.info(
        f"tuning won {wins} and lost {count - wins} of {len(start)} dev questions; keeping {kept}"
    )
    return chance <= _SIGNIFICANCE


def with_words(weights: Tensors, words: Ints) -> Tensors:
    """The weights, with these words in each vocabulary. A new word starts as the unknown one."""
    weights = copied(weights)
    for name in [name for name in weights if name.endswith("vocabulary")]:
        table = name.removesuffix("vocabulary") + "embedding.weight"
        known = weights[name].numpy()
        vocabulary = np.union1d(known, words)
        rows = np.where(
            np.isin(vocabulary, known), known.searchsorted(vocabulary) + 1, _UNKNOWN_ROW
        )
        weights[name] = torch.from_numpy(vocabulary)
        weights[table] = weights[table][[0, *rows.tolist()]]
    return weights
