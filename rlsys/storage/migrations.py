"""The steps from each stored format to the next. All other code knows only the newest.

A new setting needs no step if its default gives the old behaviour. Otherwise a step must write the
old value into the settings of `run.json` and `model.json`.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rlsys.learners.tensors import Tensors, copied, prefixed

Json = dict[str, Any]
# A file to add to a folder: JSON, or tensors if its name ends in `.safetensors`.
NewFile = tuple[Path, Json]
ReadCheckpoint = Callable[[Path], tuple[Tensors, Any]]

_FORMAT_1_OPERATORS = """
    where where_not above at_least below at_most exceeds first last next previous all_after
    all_before argmax argmin same greater smaller next_higher next_lower between longest_run
    from_top from_bottom from_highest from_lowest max_total min_total max_mean min_mean or_where
    or_first or_last or_argmax or_argmin cells most_common least_common count count_distinct
    count_difference number sum average difference days_between sum_both gap_between
    highest_column lowest_column any includes only alike count_above count_at_least count_below
"""
_FORMAT_1_STAGES = "F FF FFF FFS FS FSF FSS FU FUF FUS FUU S SF SS SU"


class Migration(NamedTuple):
    """JSON and checkpoints change as they are read; a folder, before a command writes to it."""

    json: Callable[[Json], Json]
    checkpoint: Callable[[Tensors], Tensors]
    folder: Callable[[Path, str, ReadCheckpoint], Iterator[NewFile]]


def _json_to_format_2(content: Json) -> Json:
    """What a run trains on stands beside its settings: the environment, or the table language."""
    if content.get("kind") in ("qa run", "qa sweep"):
        stages = ["", *_FORMAT_1_STAGES.split()]
        content["language"] = {"operators": _FORMAT_1_OPERATORS.split(), "stages": stages}
    if content.get("kind") in ("custom run", "custom sweep"):
        content["env"] = content["settings"].pop("env")
    return content


def _checkpoint_to_format_2(state: Tensors) -> Tensors:
    """Every trainer has a step, and keeps its learner's state apart from its own."""
    if "fisher" in state:
        learner = {name: tensor for name, tensor in state.items() if "/" not in name}
        state = prefixed("learner", learner)
        state |= prefixed(
            "best", copied({"weights": learner["average"], "spread": learner["spread"]})
        )
    return state | {"step": state["learner/steps"].long()} if "learner/steps" in state else state


def _folder_to_format_2(folder: Path, kind: str, read: ReadCheckpoint) -> Iterator[NewFile]:
    """Each scorer of a ranker, a grammar and a guide are stages, with results of their own."""
    rankers = [
        *folder.glob("ranker/last.safetensors"),
        *folder.glob("rankers/*/*/*/last.safetensors"),
    ]
    for checkpoint in rankers:
        state, history = read(checkpoint)
        for member in range(len(history)):
            scorer, start = checkpoint.parent / str(member), f"weights/members.{member}."
            weights = {n.removeprefix(start): t for n, t in state.items() if n.startswith(start)}
            yield scorer / "weights.safetensors", weights
            yield scorer / "result.json", {}
    parts = ("", "pcfg") if kind == "parser grammar" else ("guide", "grammar", "grammar/pcfg")
    for part in parts:
        if (folder / part / "model.json").exists():
            yield folder / part / "result.json", {}


MIGRATIONS = (Migration(_json_to_format_2, _checkpoint_to_format_2, _folder_to_format_2),)
FORMAT_VERSION = len(MIGRATIONS) + 1


def upgrade_json(content: Json, version: int) -> Json:
    for migration in MIGRATIONS[version - 1 :]:
        content = migration.json(content)
    return content


def upgrade_checkpoint(state: Tensors, version: int) -> Tensors:
    for migration in MIGRATIONS[version - 1 :]:
        state = migration.checkpoint(state)
    return state


def files_to_add(run_file: Path, read: ReadCheckpoint) -> Iterator[NewFile]:
    stored = json.loads(run_file.read_bytes())
    for migration in MIGRATIONS[stored["format"] - 1 :]:
        yield from migration.folder(run_file.parent, stored["kind"], read)
