"""Times the table learners' updates on each device: `python benchmarks/devices.py DATA`.

DATA is WikiTableQuestions. The batches are made beforehand, so no actor's time is counted.
"""

import argparse
import copy
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from stages import policy_trainer

from rlsys.actors.tables.candidates import decode
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.tables.features.evidence import gather_evidence
from rlsys.envs.tables.features.problem import batches_by_size
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.mapo.update import PolicyLearner, UpdateSettings
from rlsys.learners.ranker.update import marked_beams
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.learners.tables.scorer import DecliningLearner, MarkedQuestions
from rlsys.qa.corpus import Corpus
from rlsys.training.mapo import MapoRequest

QUESTIONS = 2048


def questions_per_second(learner: Learner, batches: list[TrainBatch]) -> float:
    """Of the second pass, since a GPU's libraries plan each new shape once."""
    for _ in range(2):
        started = time.monotonic()
        # Reading a loss waits for the device.
        [learner.update(batch) for batch in batches][-1]["loss"].item()
    return QUESTIONS / (time.monotonic() - started)


def compare(name: str, network: torch.nn.Module, learner: Callable, batches: list) -> None:
    setups = [("cpu", False)] + [("cuda", False), ("cuda", True)] * torch.cuda.is_available()
    for device, is_mixed in setups:
        rate = questions_per_second(learner(copy.deepcopy(network).to(device), is_mixed), batches)
        print(f"{name}, {device}{', mixed precision' * is_mixed}: {rate:,.0f} questions/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    torch.set_num_threads(1)
    corpus = Corpus.read(parser.parse_args().data, ["train"])
    trainer, problems = policy_trainer(corpus, QUESTIONS), corpus.problems(range(QUESTIONS))
    policy, actor = trainer.network, trainer.make_actor(trainer.network)
    ranker = Ranker(RankerSettings(), policy.encoder.vocabulary.numpy())
    decoded = decode(policy, problems, 48)
    for size in (32, 256):
        rollouts, beams = [], []
        for batch in batches_by_size(problems, size):
            records = [trainer.memory.records[question] for question in batch]
            request = MapoRequest([Assignment(batch, records, Budget(4, 32, 1), batch)], 0, 1)
            rollouts += actor.sample(request)[0].batches
            inputs = gather_evidence([problems[i] for i in batch], [decoded[i] for i in batch])
            # An update costs the same whichever programs are right, and words at fault.
            right = [[True] + [False] * (len(decoded[i].programs) - 1) for i in batch]
            causes = np.zeros(inputs[0].words.shape, np.int64)
            beams.append(TrainBatch(inputs, MarkedQuestions(*marked_beams(right), causes)))
        compare(
            f"policy, batches of {size}",
            policy,
            lambda network, mixed: PolicyLearner(network, UpdateSettings(mixed_precision=mixed)),
            rollouts,
        )
        compare(
            f"scorer, batches of {size}",
            ranker.members[0],
            lambda network, mixed: DecliningLearner(network, RankerSettings(mixed_precision=mixed)),
            beams,
        )


if __name__ == "__main__":
    main()
