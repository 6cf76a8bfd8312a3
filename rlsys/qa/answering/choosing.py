"""From the beams of one question to its best answer, and the confidence in that."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean

import numpy as np

from rlsys.envs.tables.datasets.scoring import answer_key, read_value
from rlsys.envs.tables.features.beams import Candidates
from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.language.declaration import Gives, Operator
from rlsys.envs.tables.language.world import LANGUAGE_INDEX, NONE
from rlsys.learners.ranker.calibration import Calibration
from rlsys.learners.ranker.ensembles import centred_sum, chance_of_any, mean_probabilities
from rlsys.learners.tables.ranker import BeamScores, RankerSettings
from rlsys.qa.answering.answers import Actions, Answer, Candidate

_MOST_ITEMS_READ = 100
_FLOOR = 1e-3


def choose(
    problem: Problem,
    beams: Sequence[Candidates],
    scores: BeamScores | None,
    ranker: RankerSettings | None,
    calibration: Calibration,
) -> Answer:
    """Merge one beam from each policy, by the ranker's scores if there are any."""
    candidates: dict[Actions, Candidate] = {}
    scored: list[dict[Actions, float]] = []
    proposed: dict[Actions, float] = defaultdict(float)
    for beam, tokens in zip_longest(beams, scores.tokens if scores else ()):
        programs, log_probs = list(map(tuple, beam.programs.tolist())), beam.step_log_probs
        totals = (log_probs if tokens is None else tokens).sum(axis=1).tolist()
        scored.append(dict(zip(programs, totals, strict=True)))
        chances, sizes = np.exp(log_probs.sum(axis=1)).tolist(), beam.sizes.tolist()
        for index, actions in enumerate(programs):
            proposed[actions] += chances[index] / len(beams)
            if actions not in candidates:
                step_scores = None if tokens is None else tokens[index]
                height, width, _ = sizes[index]
                candidates[actions] = Candidate(
                    actions, beam.answers[index], height, width, log_probs[index], step_scores
                )

    operators = problem.language.operators
    by_action = [operators[index] for index in problem.world.actions[:, LANGUAGE_INDEX].tolist()]
    used = {program: [by_action[a] for a in program if a != NONE] for program in candidates}
    keys = {program: _pooling_key(candidates[program], used[program]) for program in candidates}
    ranked = mean_probabilities(scored)
    pooled: dict[object, float] = defaultdict(float)
    for actions, key in keys.items():
        pooled[key] += ranked[actions]

    match ranker.kind if ranker else "none":
        case "results":
            order = sorted(candidates, key=lambda a: (-pooled[keys[a]], -ranked[a]))
        case "paper":
            order = sorted(candidates, key=centred_sum(scored).__getitem__, reverse=True)
        case "none":
            order = sorted(candidates, key=ranked.__getitem__, reverse=True)
    best, chosen = order[0], [candidates[a]._replace(chance=pooled[keys[a]]) for a in order]
    any_right = fmean(map(chance_of_any, scored)) if ranker and ranker.abstains else 1.0
    chance = pooled[keys[best]] * any_right
    if not (scores and scores.causes.size):
        return Answer(problem, chosen, calibration(chance))
    # Each is a chance that speaks for the answer, and is weighed at both of its ends.
    by_policy = sum(proposed[actions] for actions, key in keys.items() if key == keys[best])
    in_reach = 1 - float(scores.causes.sum(axis=1).max())
    opinions = (any_right, by_policy, sum(proposed.values()), ranked[best], in_reach)
    signs = (
        *(math.log(max(side, _FLOOR)) for opinion in opinions for side in (opinion, 1 - opinion)),
        float(used[best][-1].gives is Gives.TRUTH),
    )
    return Answer(problem, chosen, calibration(chance, signs), causes=scores.causes, signs=signs)


def _pooling_key(candidate: Candidate, operators: list[Operator]) -> object:
    """What the answers that count as the same have in common."""
    answer, width = candidate.answer, candidate.width
    # Reading each cell of a long list for its meaning would take longer than the search.
    key = answer_key if len(answer) <= _MOST_ITEMS_READ else frozenset
    if len(answer) == 1 and operators[-1].name in ("percent", "ratio"):
        # A share is the same as a fraction and as a percentage.
        share = read_value(answer[0]).number / (100 if operators[-1].name == "percent" else 1)
        return frozenset([float(f"{share:.12g}")])
    is_ordered = candidate.height > 1 and any(operator.direction for operator in operators)
    if width == 1 and not is_ordered:
        return key(answer)
    rows = map(key, zip(*[iter(answer)] * width, strict=True))
    return tuple(rows) if is_ordered else frozenset(rows)
