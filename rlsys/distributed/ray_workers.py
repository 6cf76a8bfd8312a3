"""RLlib's EnvRunners and Learners as workers. A dead actor's request goes to another."""

import pickle
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count
from operator import methodcaller
from typing import Any

import numpy as np
import ray

from rlsys.console import log
from rlsys.distributed.workers import Actor, Metrics, Pending, WorkerError
from rlsys.learners.learner import Learner, TrainBatch
from rlsys.learners.rllib import STEP_METRICS, as_rllib_batch
from rlsys.learners.tensors import Tensors, flat_weights, prefixed, section

# One request to work on and one in hand, so that an actor never waits for the driver.
_REQUESTS_PER_ACTOR = 2
# A request is taken for the cause when so many actors, each seen alive, have died of it.
_ATTEMPTS = 3
_PING_SECONDS = 3
_RESTART_SECONDS = 60
# A learner may fail only because another has died, which Ray takes a moment to notice.
_CAUSE_SECONDS = 3


class RayWorkers:
    """Hands requests to an Algorithm's EnvRunners in turn, and batches to its Learners.

    Attributes:
        episodes: How many have been trained on, and `env_steps`, how many actions they had.
        learner_results: RLlib's metrics of each update, which are cheaper to merge all at once.
    """

    def __init__(
        self, algorithm: Any, make_actor: Callable[[Any], Actor] | None, pickled: bytes
    ) -> None:
        """`pickled` is `make_actor` as it is sent to remote runners."""
        self._runners, self._learners = algorithm.env_runner_group, algorithm.learner_group
        self._config = algorithm.config
        self.learner_results: list[dict[str, Any]] = []
        self.capacity = _REQUESTS_PER_ACTOR * self._config.num_env_runners or 1
        self.learner_count = self._config.num_learners or 1
        self.episodes = self.env_steps = 0
        self._tags = count()
        self._weights: tuple[np.ndarray, Any] | None = None
        self._local_actor: Actor | None = None
        if self._config.num_env_runners:
            self._make_actor = ray.put(pickled)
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
            "request": pickle.dumps(request),
            "make_actor": [self._make_actor],
            "weights": [sent],
        }
        runners = self._runners.healthy_worker_ids() or self._answering_runners()
        return Pending(partial(self._wait, call, *self._submit(call, runners)), weights)

    def update(self, batches: Sequence[TrainBatch]) -> Metrics:
        self._weights = None
        parts = list(map(as_rllib_batch, batches))
        if self._learners.is_local:
            results = self._learners.update(batch=parts[0])
        else:
            results = self._update_remotely(parts)
        metrics = [result.pop(STEP_METRICS) for result in results]
        self.learner_results += results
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
        """The first learner's, with what each other has otherwise, such as its dropout's stream."""
        first, *others = self._ask_learners(lambda learner: learner.state())
        for rank, state in enumerate(others, 1):
            unlike = {name: t for name, t in state.items() if not t.equal(first[name])}
            first |= prefixed(f"rank/{rank}", unlike)
        return first

    def restore_learners(self, state: Tensors) -> None:
        self.forget_weights()
        for rank in range(self.learner_count):
            self._ask_learners(
                methodcaller("restore", state | section(f"rank/{rank}", state)), [rank]
            )

    def forget_weights(self) -> None:
        """To be called when the learners' weights have changed other than by an update."""
        self._weights = None

    @cached_property
    def _learner_actors(self) -> list[Any]:
        return self._ask_learners(lambda _: ray.get_runtime_context().current_actor)

    def _update_remotely(self, batches: Sequence[Any]) -> list[dict[str, Any]]:
        """The group's `update` waits for all, and they for the gradient of one that has failed."""
        actors = self._learner_actors
        replies = [a.update.remote(batch=batch) for a, batch in zip(actors, batches, strict=True)]
        results, waiting = {}, replies
        while waiting:
            (reply,), waiting = ray.wait(waiting)
            try:
                results[reply] = ray.get(reply)
            except ray.exceptions.RayError as fault:
                error = _learners_error(fault, waiting)
                for actor in actors:
                    ray.kill(actor)
                raise error from fault
        return [results[reply] for reply in replies]

    def _ask_learner(self, ask: Callable[[Learner], Any]) -> Any:
        return self._ask_learners(ask, [0])[0]

    def _ask_learners(
        self, ask: Callable[[Learner], Any], ranks: Sequence[int] | None = None
    ) -> list[Any]:
        """The replies of these learners, or of all, in the order of their ranks."""
        ranks = list(range(self.learner_count) if ranks is None else ranks)
        replies = self._learners.foreach_learner(
            lambda learner: ask(learner.core), remote_actor_ids=ranks
        )
        results = sorted(replies, key=lambda result: result.actor_id or 0)
        if len(results) < len(ranks) or not all(result.ok for result in results):
            causes = (str(result.get()) for result in results if not result.ok)
            raise WorkerError.of("a learner died", "\n".join(causes))
        return [result.get() for result in results]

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


def _learners_error(first: Exception, others: list[Any]) -> WorkerError:
    if not isinstance(first, ray.exceptions.RayTaskError):
        return WorkerError.of("a learner died", first)
    for reply in ray.wait(others, num_returns=len(others), timeout=_CAUSE_SECONDS)[0]:
        try:
            ray.get(reply)
        except ray.exceptions.RayTaskError:
            continue
        except ray.exceptions.RayError as death:
            return WorkerError.of("a learner died", death)
    return WorkerError.of("a learner failed", first)
