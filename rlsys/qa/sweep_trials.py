"""The work of a sweep's trials. Each is a plain function of a folder, and safe to run again."""

from dataclasses import asdict, dataclass, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import torch

from rlsys.envs.tables.datasets.questions import Split
from rlsys.learners.mapo.memory import Memory
from rlsys.learners.ranker.update import RankingExample
from rlsys.qa.corpus import Corpus, Subset
from rlsys.qa.evaluation import answer_all, grade
from rlsys.qa.model import Model
from rlsys.qa.policy_run import train_policy
from rlsys.qa.ranker_run import train_ranker
from rlsys.qa.settings import SearchSettings
from rlsys.qa.stacking import (
    BEAMS,
    calibrated,
    decode_on_actors,
    drill_lessons,
    lessons_of,
    read_beams,
    write_beams,
)
from rlsys.qa.sweep_plan import Arm, PolicyTrial, RankerTrial, SweepPlan
from rlsys.qa.trainer import Mapo, Trainer
from rlsys.settings import Resources
from rlsys.storage import read_tensors
from rlsys.system.crew import LocalCrew
from rlsys.system.run import Limits, Report
from rlsys.system.tuning import result_of

_STACKED: tuple[Split, ...] = ("train", "dev")
_PARTS_FOR_HOLDING_OUT = 30


@dataclass(frozen=True)
class Workshop:
    """What all the trials of a sweep share."""

    plan: SweepPlan
    corpus: Corpus
    out: Path

    def exploration(self, search: SearchSettings) -> Path:
        return self.out / "exploration" / f"{search.enumerated}-{search.stored}.safetensors"

    def split(self, trial: PolicyTrial) -> tuple[Subset, Subset]:
        """What a policy trains on, and what it is graded on."""
        train, dev = self.corpus.subset("train"), self.corpus.subset("dev")
        if trial.fold is None:
            return train, dev
        fold = self.corpus.folds(_STACKED, self.plan.arms[trial.arm].folds)[trial.fold]
        return train + dev - fold, fold

    def policy(self, trial: PolicyTrial) -> Model:
        return Model.load(self.out / str(trial) / "best")

    def inputs(self, trial: PolicyTrial | RankerTrial) -> list[str]:
        if isinstance(trial, PolicyTrial):
            return ["exploration"]
        return list(map(str, self.plan.policy_trials(trial.arm, trial.seed)))

    def run(
        self, trial: PolicyTrial | RankerTrial, device: torch.device, report: Report
    ) -> dict[str, Any]:
        arm = self.plan.arms[trial.arm]
        if isinstance(trial, PolicyTrial):
            return self._train_policy(trial, arm, device, report)
        return self._train_ranker(trial, arm, device)

    def grades(self, model: Model, dev: Subset | None) -> dict[str, Any]:
        subsets = {"dev": dev, "test": self.corpus.subset("test") if self.plan.test else None}
        return {
            name: asdict(grade(model, self.corpus, subset))
            for name, subset in subsets.items()
            if subset and subset.indices
        }

    def _train_policy(
        self, trial: PolicyTrial, arm: Arm, device: torch.device, report: Report
    ) -> dict[str, Any]:
        folder, stacked = self.out / str(trial), trial.fold is not None
        training, held_out = self.split(trial)
        # Each fold has a seed of its own, so that the members of an ensemble differ more.
        seed = trial.seed * max(arm.folds, 1) + (trial.fold or 0)
        settings = arm.train.model_copy(update={"seed": seed})
        memory = Memory.from_state(read_tensors(self.exploration(settings.search))[0])
        examples = self.corpus.examples[: len(memory.records)]
        drills = self.corpus.drills(training, settings.drill_count(training.size), seed)
        drilled = [drill.example for drill in drills]
        recipe = Mapo.of([examples[i] for i in training.indices] + drilled, settings)
        crew = LocalCrew(recipe, examples + drilled, device)
        trainer = Trainer(settings, crew, examples, memory, training.indices, 0, drills)
        # Picking an epoch by the fold would let the fold's answers into its own beams.
        train_policy(
            folder, trainer, self.corpus, training, held_out, Limits(), not stacked, report
        )
        model = self.policy(trial)
        if arm.rankers:
            width = max(ranker.training_width for ranker in arm.rankers.values())
            decoded = held_out if stacked else training
            write_beams(folder / BEAMS, decode_on_actors(crew, model, decoded.indices, width))
        return self.grades(model, held_out)

    def _train_ranker(self, trial: RankerTrial, arm: Arm, device: torch.device) -> dict[str, Any]:
        members, held_out = self.plan.policy_trials(trial.arm, trial.seed), self._held_out(arm)
        models, folder = list(map(self.policy, members)), self.out / str(trial)
        ranker = train_ranker(
            folder,
            self._lessons(trial, arm, models[0], held_out),
            models[0].policies[0],
            arm.rankers[trial.ranker],
            trial.seed,
            Resources(device="cuda" if device.type == "cuda" else "cpu"),
            Limits(),
        )
        models = [replace(model, ranker=ranker) for model in models]
        unseen = [held_out & self.split(member)[1] for member in members]
        answered = map(answer_all, models, repeat(self.corpus), unseen)
        first = calibrated(models[0], list(chain.from_iterable(answered)))
        first.save(folder / "model")
        runs = [
            {
                "alone": self._grades_alone(member, own),
                "ranked": self.grades(replace(model, calibration=first.calibration), own),
            }
            for member, model, own in zip(members, models, unseen, strict=True)
        ]
        return {"policies": runs}

    def _lessons(
        self, trial: RankerTrial, arm: Arm, first: Model, held_out: Subset
    ) -> list[RankingExample]:
        """The beams of all the seed's policies, and the first one's for new drills."""
        members = self.plan.policy_trials(trial.arm, trial.seed)
        beams = {
            question: beam
            for member in members
            for question, beam in read_beams(self.out / str(member) / BEAMS).items()
            if question not in held_out.members
        }
        ranker, known = arm.rankers[trial.ranker], self.split(members[0])[0]
        settings = arm.train.model_copy(update={"seed": trial.seed, "ranker": ranker})
        drilled = drill_lessons(self.corpus, known - held_out, first, settings)
        return lessons_of(self.corpus, beams, ranker.training_width) + drilled

    def _grades_alone(self, trial: PolicyTrial, dev: Subset) -> dict[str, Any]:
        """Those of the policy's own trial, but on this part of its fold."""
        grades = result_of(self.out, trial)
        if trial.fold is not None and dev.indices:
            grades["dev"] = asdict(grade(self.policy(trial), self.corpus, dev))
        return grades

    def _held_out(self, arm: Arm) -> Subset:
        """The questions that a ranker does not train on."""
        if not arm.folds:
            return self.corpus.subset("dev")
        count = min(_PARTS_FOR_HOLDING_OUT, self.corpus.table_count(_STACKED))
        parts = self.corpus.folds(_STACKED, count, seed=1)
        return sum(parts[1 : min(round(arm.held_out * count), count - 1)], parts[0])
