import pytest
import torch

from rlsys.distributed.workers import LocalWorkers
from rlsys.qa.settings import TrainSettings
from tests.support.stages import first_trainer

NO_DROPOUT = {"width": 32, "dropout": 0, "word_dropout": 0}
SMALL = {"encoder": NO_DROPOUT, "batch_size": 5, "epochs": 1, "min_steps": 0}
SEARCH = {"sampled": 20, "enumerated": 10}


class Recording(LocalWorkers):
    """Stands for several learners, and keeps the batches that they would get."""

    def update(self, batches):
        self.batches = batches
        return {}


@pytest.mark.parametrize("ranker", [{"kind": "none"}, SMALL | {"folds": 0}], ids=["mapo", "scorer"])
def test_shards_sum_to_the_whole_batch_even_with_more_learners_than_questions(tmp_path, ranker):
    new_trainer = first_trainer(TrainSettings(**SMALL, search=SEARCH, ranker=ranker), tmp_path)

    def gradient(count):
        trainer = new_trainer()
        network, learner = trainer.network, trainer.make_learner(trainer.network)
        workers = Recording(trainer.make_actor and trainer.make_actor(network), learner)
        workers.learner_count = count
        trainer.update(workers)
        assert len(workers.batches) == count
        for batch in workers.batches:
            (batch.share * learner.loss(learner.forward(batch), batch)[0]).backward()
        return [parameter.grad for parameter in network.parameters()]

    whole = gradient(1)
    for learners in (2, 3, 7):
        torch.testing.assert_close(gradient(learners), whole, atol=1e-5, rtol=1e-3)
