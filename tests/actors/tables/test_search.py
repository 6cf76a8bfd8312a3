"""Search in a language whose programs can all be listed."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from rlsys.actors.tables.beam import beam_search
from rlsys.actors.tables.enumeration import enumerate_rewarded, has_untried
from rlsys.actors.tables.rollout import roll_out
from rlsys.envs.experience import Budget, NewPrograms, Record
from rlsys.envs.tables.datasets.scoring import gold_answer, is_correct
from rlsys.learners.mapo.memory import Memory
from tests.support import plain
from tests.support.worlds import MEDALS, ONE_OUTPUT, SALES, TINY, example, random_scores, unpadded

QUESTIONS = [
    (TINY, "which is after elm?", "2"),
    (MEDALS, "italy or france", "Italy"),
    (TINY, "is elm the second?", "no"),
    (SALES, "when did a shop sell most?", "Feb"),
]


def rewarded_programs(problem, answer):
    return {
        actions
        for actions, result in plain.all_programs(problem).items()
        if is_correct(gold_answer([answer]), result)
    }


def first_record(problem, target, budget, limit=10_000):
    return Record(*enumerate_rewarded(problem.world, target, budget, limit), np.empty(0, np.int64))


@pytest.mark.parametrize(("table", "question", "answer"), QUESTIONS)
def test_enumeration_finds_every_rewarded_program_shortest_first(table, question, answer):
    problem, target = example(table, question, answer, language=ONE_OUTPUT)
    record = first_record(problem, target, 10_000)
    expected = sorted(
        rewarded_programs(problem, answer), key=lambda actions: (len(actions), actions)
    )
    assert unpadded(record.rewarded) == expected
    assert not has_untried(record.frontier)


@pytest.mark.parametrize(("table", "question", "answer"), QUESTIONS)
def test_a_wide_enough_beam_equals_enumeration(table, question, answer):
    problem, _ = example(table, question, answer, language=ONE_OUTPUT)
    programs, scores = plain.all_programs(problem), random_scores(problem, 0)
    beam = beam_search(problem.world, scores, len(programs) + 5)
    assert sorted(unpadded(beam.programs)) == sorted(programs)
    probabilities = np.exp(beam.step_log_probs.sum(axis=1))
    assert probabilities.sum() == pytest.approx(1)
    assert (np.diff(probabilities) <= 1e-12).all()


@pytest.mark.parametrize("least_share", [0.5, 0.05])
def test_a_pruned_beam_is_the_probable_part_of_the_whole_one(least_share):
    problem, _ = example(*QUESTIONS[0], language=ONE_OUTPUT)
    scores = random_scores(problem, 0)
    whole, pruned = (beam_search(problem.world, scores, 500, share) for share in (0.0, least_share))
    probabilities = np.exp(whole.step_log_probs.sum(axis=1))
    is_probable = probabilities >= least_share * probabilities[0]
    assert not is_probable.all()
    assert np.array_equal(pruned.programs, whole.programs[is_probable])


@pytest.mark.parametrize(("budget", "limit"), [(0, 100), (1, 100), (9, 100), (25, 100), (1000, 7)])
def test_exploration_tries_each_program_once_and_misses_none(budget, limit):
    problem, target = example(*QUESTIONS[0], language=ONE_OUTPUT)
    programs = plain.all_programs(problem)
    prefixes = sorted(
        {program[:-1] for program in programs}, key=lambda prefix: (len(prefix), prefix)
    )
    memory = Memory([first_record(problem, target, budget, limit)])
    stopped_at = prefixes.index(unpadded(memory.records[0].frontier[None])[0])
    untried = sum(program[:-1] in prefixes[stopped_at:] for program in programs)
    for seed in range(untried):
        made = roll_out(
            problem.world,
            target,
            random_scores(problem, seed).ravel(),
            memory.records[0],
            Budget(3, 2, 1),
            seed,
        )
        assert len(made.tried) >= min(6, untried - len(memory.records[0].tried))
        memory.add(0, NewPrograms(made.rewarded, made.tried))
    record = memory.records[0]
    assert len(set(record.tried.tolist())) == len(record.tried) == untried
    assert sorted(unpadded(record.rewarded)) == sorted(rewarded_programs(problem, "2"))


def test_samples_follow_the_policy_outside_the_replayed_programs():
    problem, target = example(*QUESTIONS[0], language=ONE_OUTPUT)
    scores = random_scores(problem, 1, spread=0.2)
    beam = beam_search(problem.world, scores, 10_000)
    policy = dict(
        zip(unpadded(beam.programs), np.exp(beam.step_log_probs.sum(axis=1)), strict=True)
    )
    rewarded = rewarded_programs(problem, "2")
    replayed = [program for program in policy if program in rewarded][:3]

    record, counts = first_record(problem, target, 10_000), Counter()
    for seed in range(400):
        made = roll_out(problem.world, target, scores.ravel(), record, Budget(0, 3, 50), seed)
        actions = made.lookups[:, 0] // scores.shape[1]
        programs = unpadded(np.where(made.paths >= 0, actions[made.paths], -1))
        assert programs[:3] == replayed
        counts.update(programs[3:])
    outside = [program for program in policy if program not in replayed]
    expected = np.array([policy[program] for program in outside])
    assert set(counts) <= set(outside)
    assert (
        chisquare([counts[p] for p in outside], expected / expected.sum() * counts.total()).pvalue
        > 0.001
    )
