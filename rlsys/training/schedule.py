"""Running stages in the order of their needs."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rlsys.distributed.pool import Pool
from rlsys.storage import write_json
from rlsys.storage.folders import RESULT
from rlsys.training.loop import Limits
from rlsys.training.stage import Context, Layout, PausedError, Stage, with_needs


def ready(stages: Sequence[Stage], context: Context) -> list[Stage]:
    """The unfinished stages that these wait for, and that wait for nothing themselves."""
    unfinished = with_needs(stages, stop=context.is_done)
    return [stage for stage in unfinished if all(map(context.is_done, stage.needs))]


def run_stages(stages: Sequence[Stage], context: Context) -> None:
    """Finish these stages, or raise `PausedError`.

    A pause must leave a model, so nothing before the main stage heeds the limits. The limit on
    steps is for the main stage alone.
    """
    main = next((stage for stage in with_needs(stages) if not stage.folder), None)
    while wave := ready(stages, context):
        if main and not context.is_done(main):
            limits = context.limits if main in wave else Limits()
            run_stage(main if main in wave else wave[0], replace(context, limits=limits))
        elif context.limits.reached():
            raise PausedError
        else:
            _run_side_by_side(
                wave, replace(context, limits=Limits(deadline=context.limits.deadline))
            )


def run_stage(stage: Stage, context: Context) -> None:
    write_json(context.folder(stage) / RESULT, stage.run(context))


def remove_scratch(stages: Sequence[Stage], context: Context) -> None:
    for stage in with_needs(stages):
        if stage.is_scratch:
            shutil.rmtree(context.folder(stage), ignore_errors=True)


def _run_side_by_side(wave: Sequence[Stage], context: Context) -> None:
    """Run the first stage, and beside it any others that can have a core each."""
    placement = context.placement
    together = [stage for stage in wave if stage.is_single_core]
    pool = context.pool.here()
    if len(together) < 2 or not pool.size or placement.learners or placement.learner_gpus:
        run_stage(wave[0], context)
        return
    run = partial(
        _run_alone, root=context.root.absolute(), limits=context.limits, layout=context.layout
    )
    # A stage that is paused must not cut the others short of their checkpoints.
    if not all(list(pool.map(run, together))):
        raise PausedError


def _run_alone(data: Any, stage: Stage, root: Path, limits: Limits, layout: Layout) -> bool:
    try:
        run_stage(stage, Context(root, Pool(data), limits=limits, layout=layout))
    except PausedError:
        return False
    return True
