"""RLlib's EnvRunners and Learners as workers. A dead actor's request goes to another."""

import pickle
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import ray
from ray import cloudpickle
from ray.rllib.utils.metrics import LEARNER_RESULTS

from rlsys.console import log
from rlsys.distributed.workers import Actor, Metrics, Pending, WorkerError
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.rllib import FAILURE, STEP_METRICS, as_rllib_batch
from rlsys.learners.tensors import Tensors, flat_weights

# One request to work on and one in hand, so that an actor never waits for the driver.
_REQUESTS_PER_ACTOR = 2
# A request is taken for the cause when so many actors, each seen alive, have died of it.
_ATTEMPTS = 3
_PING_SECONDS = 3
_RESTART_SECONDS = 60


class RayWorkers:
    """Hands requests to an Algorithm's EnvRunners in turn, and batches to its LearnerGroup.

    Attributes:
        episodes: How many have been trained on, and `env_steps`, how many actions they had.
    """

    def __init__(self, algorithm: Any, make_actor: Callable[[Any], Actor] | None) -> None:
        self._runners, self._learners = algorithm.env_runner_group, algorithm.learner_group
        self._config, self._metrics = algorithm.config, algorithm.metrics
        self.capacity = _REQUESTS_PER_ACTOR * self._config.num_env_runners or 1
        self.learner_count = self._config.num_learners or 1
        self.episodes = self.env_steps = 0
        self._tags = count()
        self._weights: tuple[np.ndarray, Any] | None = None
        self._local_actor: Actor | None = None
        if self._config.num_env_runners:
            self._make_actor = ray.put(cloudpickle.dumps(make_actor))
        elif make_actor and self._learners.is_local:
            # In one process they share one network, and no weights need to travel.
            self._local_actor = make_actor(self._ask_learner(lambda learner: learner.network))
        elif make_actor:
            self._local_actor = make_actor(self._runners.local_env_runner.module.network)

    def sample(self, request: Any, weights: np.ndarray | None = None) -> Pending:
        if self._local_actor:
            if not self._learners.is_local:
                self._runners.local_env_runner.module.set_flat_weights(self._present_weights()[0])
            sample = self._local_actor.sample(request)
            return Pending(lambda: sample)
        weights, sent = self._present_weights() if weights is None else (weights, ray.put(weights))
        call = {
            "request": cloudpickle.dumps(request),
            "make_actor": [self._make_actor],
            "weights": [sent],
        }
        runners = self._runners.healthy_worker_ids() or self._answering_runners()
        return Pending(partial(self._wait, call, *self._submit(call, runners)), weights)

    def update(self, batches: Sequence[TrainBatch]) -> Metrics:
        self._weights = None
        parts = list(map(as_rllib_batch, batches))
        given = {"batch": parts[0]} if self._learners.is_local else {"batches": parts}
        try:
            results = self._learners.update(**given)
        except ray.exceptions.RayError as fault:
            raise WorkerError.of("a learner died", fault) from fault
        if failures := [result[FAILURE] for result in results if FAILURE in result]:
            raise WorkerError.of("a learner failed", "\n".join(failures))
        metrics = [result.pop(STEP_METRICS) for result in results]
        self._metrics.aggregate(results, key=LEARNER_RESULTS)
        self.episodes += sum(batch.episodes for batch in batches)
        self.env_steps += sum(batch.env_steps for batch in batches)
        return {
            name: sum(
                batch.share * part[name] for batch, part in zip(batches, metrics, strict=True)
            )
            for name in metrics[0]
        }

    def averaged_weights(self) -> Tensors:
        return self._ask_learner(lambda learner: learner.averaged_weights())

    def learner_state(self) -> Tensors:
        return self._ask_learner(lambda learner: learner.state())

    def restore_learners(self, state: Tensors) -> None:
        self.forget_weights()
        self._ask_learner(lambda learner: learner.restore(state), ranks=None)

    def forget_weights(self) -> None:
        """To be called when the learners' weights have changed other than by an update."""
        self._weights = None

    def _ask_learner(self, ask: Callable[[Learner], Any], ranks: Any = (0,)) -> Any:
        replies = self._learners.foreach_learner(
            lambda learner: ask(learner.core), remote_actor_ids=ranks and list(ranks)
        )
        results = list(replies)
        if not results or not all(result.ok for result in results):
            causes = (str(result.get()) for result in results if not result.ok)
            raise WorkerError.of("a learner died", "\n".join(causes))
        return results[0].get()

    def _present_weights(self) -> tuple[np.ndarray, Any]:
        if self._weights is None:
            weights = self._ask_learner(lambda learner: flat_weights(learner.network))
            self._weights = weights, ray.put(weights)
        return self._weights

    def _submit(self, call: dict[str, Any], runners: list[int]) -> tuple[int, str]:
        turn = next(self._tags)
        runner, tag = runners[turn % len(runners)], f"sample-{turn}"
        self._runners.foreach_env_runner_async(
            "sample", tag=tag, kwargs=call, remote_worker_ids=[runner]
        )
        return runner, tag

    def _wait(self, call: dict[str, Any], runner: int, tag: str) -> Any:
        seconds = self._config.sample_timeout_s
        for _ in range(_ATTEMPTS):
            started = time.monotonic()
            for _, reply in self._runners.fetch_ready_async_reqs(tags=tag, timeout_seconds=seconds):
                sample, failure = pickle.loads(reply)
                if failure:
                    raise WorkerError.of("an actor failed", failure)
                return sample
            if seconds is not None and time.monotonic() - started >= seconds:
                raise WorkerError.of("an actor is stuck", f"No reply in {seconds:g} s.")
            if not self._config.restart_failed_env_runners:
                break
            log.warning(f"actor {runner} died; its work is being done again")
            runner, tag = self._submit(call, self._answering_runners())
        raise WorkerError.of("actors died on one request", "The system may have run out of memory.")

    def _answering_runners(self) -> list[int]:
        """Ray takes a while to notice that the other actors of a lost node are dead too."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while time.monotonic() < deadline:
            if runners := self._runners.foreach_env_runner(
                lambda runner: runner.worker_index,
                local_env_runner=False,
                healthy_only=bool(self._runners.num_healthy_remote_workers()),
                timeout_seconds=_PING_SECONDS,
                mark_healthy=True,
            ):
                return sorted(runners)
            time.sleep(0.2)
        raise WorkerError.of("all the actors died", f"None came back within {_RESTART_SECONDS} s.")
