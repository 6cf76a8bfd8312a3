"""A crew of Ray actors. A dead actor's job goes to another; a dead learner stops the run."""

import pickle
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ray
import torch
from ray import cloudpickle

from rlsys.actors.rllib import replied
from rlsys.console import log
from rlsys.envs.errors import RlsysError
from rlsys.system.crew import OnStep, Result, Trainer

# One job to work on and one in hand, so that an actor never waits for the driver.
_JOBS_PER_ACTOR = 2
# A job that so many actors have died of is taken for the cause.
_ATTEMPTS = 3
_RESTART_SECONDS = 60
_JOB_SECONDS = 900


class WorkerError(RlsysError):
    """An actor or a learner failed."""

    @classmethod
    def of(cls, event: str, cause: object) -> "WorkerError":
        return cls(f"{event}; the same command resumes the run.\n{cause}")


class RayCrew:
    """Hands jobs to an Algorithm's EnvRunners in turn, and to its Learners."""

    def __init__(self, algorithm: Any) -> None:
        self._algorithm, self._group = algorithm, algorithm.learner_group
        self._runners = list(algorithm.env_runner_group._worker_manager.actors().values())
        self._learners = self._group._workers or []
        # For each runner that has died, a call that succeeds once Ray has restarted it.
        self._pings: dict[Any, Any] = {}
        self._weights: Any = None
        self._turn = 0
        self.capacity = _JOBS_PER_ACTOR * len(self._runners) or 1
        self.learner_count = len(self._learners) or 1

    def act(self, job: Callable[[Any], Result]) -> Callable[[], Result]:
        if self._weights is None:
            self._weights = ray.put(self.learn(_flat_weights))
        # In a list, a reference reaches the runner unfetched.
        data = [self._algorithm.config.data]
        request = {"job": pickle.dumps(job), "data": data, "weights": [self._weights]}
        if not self._runners:
            return partial(_opened, self._algorithm.env_runner.sample(**request), "an actor")
        return partial(self._wait, request, *self._submit(request))

    def learn(self, job: Callable[[Any], Result]) -> Result:
        return self.learn_each([job, *[partial(_discarding, job)] * (self.learner_count - 1)])[0]

    def learn_each(self, jobs: Sequence[Callable[[Any], Any]]) -> list[Any]:
        self._weights = None
        if not self._learners:
            return [jobs[0](self._group._learner.core)]
        replies = [
            learner.apply.remote(partial(_run_on_learner, job=cloudpickle.dumps(job)))
            for learner, job in zip(self._learners, jobs, strict=True)
        ]
        results, waiting = {}, replies
        try:
            # As they come: when one has failed, the others may wait for its gradient for ever.
            while waiting:
                ready, waiting = ray.wait(waiting, timeout=_JOB_SECONDS)
                if not ready:
                    raise WorkerError.of("a learner is stuck", f"No reply in {_JOB_SECONDS} s.")
                results[ready[0]] = _opened(ray.get(ready[0]), "a learner")
        except ray.exceptions.RayError as fault:
            raise WorkerError.of("a learner died", fault) from fault
        return [results[reply] for reply in replies]

    def run_epoch(self, trainer: Trainer, on_step: OnStep) -> None:
        self._algorithm.trainer, self._algorithm.on_step = trainer, on_step
        self._algorithm.train()

    def dismiss(self) -> None:
        """RLlib's own shutdown would wait on workers that are busy, stuck or gone."""
        for runner in self._runners:
            ray.kill(runner)
        if self._learners:
            self._group._backend_executor.shutdown(graceful_termination=False)
            self._group._is_shut_down = True

    def _wait(self, request: dict[str, Any], runner: Any, reply: Any) -> Any:
        deaths = 0
        while True:
            try:
                return _opened(ray.get(reply, timeout=_JOB_SECONDS), "an actor")
            except ray.exceptions.GetTimeoutError:
                raise WorkerError.of(
                    "an actor is stuck", f"No reply in {_JOB_SECONDS} s."
                ) from None
            except ray.exceptions.RayError as fault:
                deaths += 1
                if deaths == _ATTEMPTS:
                    raise WorkerError.of(f"{deaths} actors died on one job", fault) from fault
                if runner not in self._pings:
                    log.warning("an actor died; its work is being done again")
                    self._pings[runner] = runner.ping.remote()
                runner, reply = self._submit(request)

    def _submit(self, request: dict[str, Any]) -> tuple[Any, Any]:
        deadline = time.monotonic() + _RESTART_SECONDS
        while not (living := self._living_runners()):
            if time.monotonic() > deadline:
                cause = f"None came back within {_RESTART_SECONDS} s."
                raise WorkerError.of("all the actors died", cause)
            time.sleep(0.2)
        self._turn += 1
        runner = living[self._turn % len(living)]
        return runner, runner.sample.remote(**request)

    def _living_runners(self) -> list[Any]:
        for runner, ping in list(self._pings.items()):
            if ray.wait([ping], timeout=0)[0]:
                try:
                    ray.get(self._pings.pop(runner))
                except ray.exceptions.RayError:
                    self._pings[runner] = runner.ping.remote()
        return [runner for runner in self._runners if runner not in self._pings]


def _opened(reply: bytes, worker: str) -> Any:
    result, failure = pickle.loads(reply)
    if failure:
        raise WorkerError.of(f"{worker} failed", failure)
    return result


def _run_on_learner(learner: Any, job: bytes) -> bytes:
    return replied(lambda: _off_the_device(pickle.loads(job)(learner.core)))


def _off_the_device(result: Any) -> Any:
    """The driver may have no GPU."""
    if isinstance(result, dict):
        return {name: tensor.cpu() for name, tensor in result.items()}
    return result


def _discarding(job: Callable[[Any], Any], learner: Any) -> None:
    job(learner)


def _flat_weights(learner: Any) -> Any:
    vector = torch.nn.utils.parameters_to_vector(learner.network.parameters())
    return vector.detach().cpu().numpy()
