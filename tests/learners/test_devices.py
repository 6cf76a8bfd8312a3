"""torch's meta device holds no values, so a tensor made on the CPU, or read back, is an error."""

import numpy as np
import pytest
import torch

from rlsys.actors.tables.actor import TableActor, first_record
from rlsys.actors.tables.candidates import decode
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.tables.features.evidence import gather_evidence
from rlsys.learners.learner import TrainBatch
from rlsys.learners.mapo.update import UpdateSettings, policy_loss
from rlsys.learners.ranker.update import ScorerLearner, marked_beams
from rlsys.learners.tables.encoder import EncoderSettings, build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.learners.tables.scorer import DecliningLearner, MarkedQuestions
from rlsys.learners.tensors import to_tensors
from tests.support.worlds import MEDALS, example

META = torch.device("meta")
EXAMPLE = example(MEDALS, "how much gold did italy win?", "5")
VOCABULARY = build_vocabulary([EXAMPLE.problem], 1)


def new_policy():
    return Policy.from_seed(EncoderSettings(width=32), VOCABULARY, seed=0)


def has_gradients_on_the_device(network):
    return all(parameter.grad.device == META for parameter in network.parameters())


@pytest.mark.parametrize("objective", ["mapo", "mml", "hard_em", "iml", "reinforce"])
def test_the_policys_gradient_stays_on_its_device(objective):
    actor = TableActor([EXAMPLE], new_policy())
    experience, _ = actor.collect(
        Assignment([0], [first_record(EXAMPLE, 50, 50)], Budget(1, 2, 1), [0]), 0
    )
    policy = new_policy().to(META).train()
    scores = policy(to_tensors(experience.questions, META))
    loss, _ = policy_loss(
        scores, to_tensors(experience.trajectories, META), UpdateSettings(objective=objective)
    )
    loss.backward()
    assert has_gradients_on_the_device(policy)


@pytest.mark.parametrize(
    ("kind", "loss", "learner"),
    [("results", "listwise", DecliningLearner), ("paper", "pairwise", ScorerLearner)],
)
def test_the_rankers_gradient_stays_on_its_device(kind, loss, learner):
    beams = decode(new_policy(), [EXAMPLE.problem], 5)
    questions, evidence = (
        to_tensors(part, META) for part in gather_evidence([EXAMPLE.problem], beams)
    )
    settings = RankerSettings(kind=kind, loss=loss)
    scorer = Ranker(settings, VOCABULARY).members[0].to(META).train()
    causes = np.zeros(questions.words.shape, np.int64)
    batch = TrainBatch((), MarkedQuestions(*marked_beams([[True] + [False] * 4]), causes))
    learner(scorer, settings).loss(scorer(questions, evidence), batch)[0].backward()
    assert has_gradients_on_the_device(scorer)
