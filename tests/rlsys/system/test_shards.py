import pytest
import torch

from rlsys.envs.tables.datasets.questions import EXAMPLE_SET
from rlsys.learners.mapo.update import policy_loss
from rlsys.learners.tensors import CPU, to_tensors
from rlsys.qa.corpus import Corpus
from rlsys.qa.settings import TrainSettings
from rlsys.qa.trainer import Mapo
from rlsys.system.crew import LocalCrew


class Recording(LocalCrew):
    """Stands for several learners, and keeps the shards that they would get."""

    def learn_each(self, jobs):
        self.shards = [job.keywords["shard"] for job in jobs]
        return [{}]


@pytest.mark.parametrize("learners", [2, 3, 7])
def test_shards_sum_to_the_whole_batch_even_with_more_learners_than_questions(learners):
    examples = Corpus.read(EXAMPLE_SET, ["train"]).examples[:5]
    recipe = Mapo.of(examples, TrainSettings(encoder={"width": 32}, search={"sampled": 20}))

    def gradient(count):
        crew, policy = Recording(recipe, examples, CPU), recipe.network()
        crew.learner_count = count
        recipe.trainer(crew, examples).run_epoch(lambda _: False)
        assert len(crew.shards) == count
        for (questions, trajectories, _), share, elsewhere in crew.shards:
            scores, batch = policy(to_tensors(questions, CPU)), to_tensors(trajectories, CPU)
            (share * policy_loss(scores, batch, recipe.settings.update, elsewhere)[0]).backward()
        return [own.grad for own in policy.parameters()]

    torch.testing.assert_close(gradient(learners), gradient(1), atol=1e-5, rtol=1e-3)
