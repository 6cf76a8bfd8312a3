"""Prints where two RLlib learners of a local Ray listen. It runs in cluster/checks/isolated.sh."""

import json
import sys
from pathlib import Path

import gymnasium
import psutil
import torch

# Ray is imported before `local_ray` can set its switches, as in a user's script.
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner

from rlsys.distributed.internals import keep_rendezvous_on_loopback
from rlsys.local_ray import local_ray


class Learner(PPOTorchLearner):
    def __init__(self, **arguments):
        keep_rendezvous_on_loopback()
        super().__init__(**arguments)


def sum_of_ranks(_):
    rank = torch.tensor(torch.distributed.get_rank() + 1)
    torch.distributed.all_reduce(rank)
    return int(rank)


def listening():
    return {end.laddr.ip for end in psutil.net_connections() if end.status == psutil.CONN_LISTEN}


with local_ray(cpus=2):
    config = PPOConfig().learners(num_learners=2, learner_class=Learner)
    group = config.build_learner_group(env=gymnasium.make("CartPole-v1"))
    found = {"sums": [reply.get() for reply in group.foreach_learner(sum_of_ranks)]}
    found["ours"] = sorted(listening())
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True)
    found["torch's"] = sorted(listening())
    Path(sys.argv[1]).write_text(json.dumps(found))
