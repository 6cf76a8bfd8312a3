"""Work that needs no learner, shared between this process and Ray tasks."""

import gc
import pickle
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, TypeVar

from rlsys.distributed.workers import WorkerError
from rlsys.envs.errors import RlsysError
from rlsys.learners.arithmetic import small_network_mode
from rlsys.local_ray import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool:
    """Applies functions to a task's data, which travels to each process once.

    Args:
        size: How many Ray tasks may run beside this process. With none, Ray is not needed.
    """

    def __init__(self, data: Any, size: int = 0) -> None:
        self.data, self.size, self.is_here = data, size, False
        self._references: list[Any] = []

    @property
    def reference(self) -> Any:
        """The data in Ray's object store, for `fetched`."""
        import ray

        if not self._references:
            self._references.append(ray.put(ray.cloudpickle.dumps(self.data)))
        return self._references[0]

    def here(self) -> "Pool":
        """The same pool on this machine's spare cores, for work that needs its disk.

        Its tasks reserve no CPUs, so they also run on a head that offers none, or beside actors.
        """
        pool = copy(self)
        pool.size, pool.is_here = min(self.size, usable_cores() - 1), True
        return pool

    def map(
        self, function: Callable[[Any, Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """`function(data, item)` for each item, in order."""
        if not self.size or len(items) < 2:
            return (function(self.data, item) for item in items)
        return self._map_on_ray(function, items)

    def _map_on_ray(self, function: Any, items: Sequence[Any]) -> Iterator[Any]:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # With a second item in hand, a task need not wait while this process does one of its own.
        task, depth = ray.remote(_apply), 2 * self.size
        if self.is_here:
            node = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
            task, depth = task.options(num_cpus=0, scheduling_strategy=node), self.size
        shared = [self.reference], ray.put(ray.cloudpickle.dumps(function))
        waiting, done = deque(enumerate(items)), {}
        running: dict[Any, int] = {}
        try:
            for wanted in range(len(items)):
                while wanted not in done:
                    while len(waiting) > 1 and len(running) < depth:
                        index, item = waiting.popleft()
                        running[task.remote(*shared, item)] = index
                    if ready := ray.wait(list(running), timeout=0 if waiting else None)[0]:
                        done[running.pop(ready[0])] = _opened(ready[0])
                    else:
                        index, item = waiting.popleft()
                        done[index] = function(self.data, item)
                yield done.pop(wanted)
        finally:
            for reply in running:
                ray.cancel(reply, force=True)


_fetched: dict[Any, Any] = {}


def fetched(reference: Any) -> Any:
    """A pool's data. Ray runs many tasks and trials in one process, which unpickles it once."""
    import ray

    if reference not in _fetched:
        _fetched.clear()
        # The data is millions of objects and no garbage; each collection would visit them all.
        gc.disable()
        try:
            _fetched[reference] = pickle.loads(ray.get(reference))
        finally:
            gc.freeze()
            gc.enable()
    return _fetched[reference]


def _apply(data: list[Any], function: bytes, item: Any) -> bytes:
    """Plain pickles are quicker than Ray's for many small arrays, and keep them writable."""
    try:
        with small_network_mode():
            return pickle.dumps((pickle.loads(function)(fetched(data[0]), item), None))
    except RlsysError as fault:
        return pickle.dumps((None, fault))
    except Exception:
        return pickle.dumps((None, WorkerError.of("a worker failed", traceback.format_exc())))


def _opened(reply: Any) -> Any:
    import ray

    try:
        result, fault = pickle.loads(ray.get(reply))
    except ray.exceptions.RayError as death:
        raise WorkerError.of("a worker died", death) from death
    if fault:
        raise fault
    return result
