"""One policy's training in its folder."""

from pathlib import Path

from rlsys.learners.tables.policy import Policy
from rlsys.learners.tensors import Tensors
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.evaluation import grade
from rlsys.qa.model import Model
from rlsys.qa.trainer import Trainer
from rlsys.system.run import Limits, Report, Run, Summary


def train_policy(
    folder: Path,
    trainer: Trainer,
    corpus: Corpus,
    training: Subset,
    validation: Subset | None,
    limits: Limits,
    keep_best: bool = True,
    on_epoch: Report = lambda _: None,
) -> bool:
    """Write `best/`, and say whether training has reached its end.

    Args:
        validation: Graded after each epoch, if given.
        keep_best: Keep the epoch that did best on `validation`, and not the last.
    """

    def model(weights: Tensors) -> Model:
        return Model((Policy.from_weights(trainer.settings.encoder, weights),))

    def review(weights: Tensors) -> Summary:
        solved = trainer.memory.solved()[training.indices].sum()
        summary = {"memory/coverage": solved / training.size}
        if validation:
            summary["dev/accuracy"] = grade(model(weights), corpus, validation).accuracy
        return summary

    def keep(weights: Tensors) -> None:
        model(weights).save(folder / "best")

    best_by = "dev/accuracy" if keep_best and validation else None
    return Run(folder, trainer.crew, trainer, review, best_by, keep, on_epoch).train(limits)
