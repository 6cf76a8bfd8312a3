import numpy as np
import pytest
import torch

from rlsys.actors.tables.candidates import decode
from rlsys.envs.tables.datasets.questions import CAUSES
from rlsys.envs.tables.features.evidence import gather_evidence
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.learners.tables.encoder import EncoderSettings, build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.learners.tensors import CPU, to_tensors
from tests.support import plain
from tests.support.worlds import EVERYTHING, MEDALS, ONE_OUTPUT, TINY, random_table

PROBLEMS = [
    ProblemMaker(TINY).pose("size?"),
    ProblemMaker(MEDALS).pose(
        "how much more gold did italy win than france in the games after 1990?"
    ),
]
VOCABULARY = build_vocabulary(PROBLEMS, 1)
POLICY = Policy.from_seed(EncoderSettings(width=32), VOCABULARY, seed=0)
PLAIN_POLICY = Policy.from_seed(EncoderSettings(width=32), VOCABULARY, 0, ONE_OUTPUT)


def scores_of(ranker, problems, beams):
    return [tokens for (tokens,), _ in ranker.score(problems, [[beam] for beam in beams])]


def test_joined_rankers_give_the_mean_of_their_scores():
    beams = decode(POLICY, PROBLEMS, 5)
    parts = [Ranker(RankerSettings(), VOCABULARY[: 5 + seed], seed) for seed in range(2)]
    first, second, joined = (
        scores_of(ranker, PROBLEMS, beams)[1] for ranker in (*parts, Ranker.joined(parts))
    )
    np.testing.assert_allclose(joined, (first + second) / 2, atol=1e-5)


def test_the_papers_token_features():
    # With no word vectors, a question names just the headers and cells that it spells.
    problems = [ProblemMaker(each.table, ONE_OUTPUT).pose(each.question) for each in PROBLEMS]
    beams = decode(PLAIN_POLICY, problems, 20, attends=True)
    _, evidence = gather_evidence(problems, beams)
    for index, (problem, beam) in enumerate(zip(problems, beams, strict=True)):
        for place, program in enumerate(beam.programs):
            for step, token in enumerate(problem.program(program).tokens()):
                at = index, place, step
                assert evidence.agreement[at] == sum(
                    other[step] == program[step] for other in beam.programs
                )
                assert evidence.attention[at].sum() == pytest.approx(1)
                named = any(map(token.__contains__, "Size Gold italy france 1990 won".split()))
                assert evidence.question_match[at] == named, token


@pytest.mark.parametrize(
    "settings", [RankerSettings(), RankerSettings(preset="paper")], ids=["ours", "paper"]
)
def test_scores_do_not_depend_on_what_else_is_in_the_batch(settings):
    together, ranker = decode(POLICY, PROBLEMS, 40), Ranker(settings, VOCABULARY)
    for problem, beam, scores in zip(
        PROBLEMS, together, scores_of(ranker, PROBLEMS, together), strict=True
    ):
        (alone,) = decode(POLICY, [problem], 40)
        np.testing.assert_allclose(alone.step_log_probs, beam.step_log_probs, atol=1e-5)
        np.testing.assert_allclose(scores_of(ranker, [problem], [beam])[0], scores, atol=1e-5)
        assert (scores[beam.programs < 0] == 0).all()


@pytest.mark.parametrize(
    "settings", [RankerSettings(), RankerSettings(preset="paper")], ids=["ours", "paper"]
)
def test_each_beam_of_an_ensemble_is_scored_as_if_alone(settings):
    policies = [Policy.from_seed(EncoderSettings(width=32), VOCABULARY, seed) for seed in range(3)]
    by_policy, ranker = (
        [decode(policy, PROBLEMS, 9) for policy in policies],
        Ranker(settings, VOCABULARY),
    )
    together = ranker.score(PROBLEMS, list(zip(*by_policy, strict=True)))
    for place, beams in enumerate(by_policy):
        for scores, alone in zip(together, scores_of(ranker, PROBLEMS, beams), strict=True):
            np.testing.assert_allclose(scores.tokens[place], alone, atol=1e-5)


def test_each_word_has_a_chance_of_each_cause_whatever_else_is_in_the_batch():
    ranker, beams = Ranker(RankerSettings(), VOCABULARY), decode(POLICY, PROBLEMS, 5)
    together = ranker.score(PROBLEMS, [[beam] for beam in beams])
    for problem, beam, (_, causes) in zip(PROBLEMS, beams, together, strict=True):
        assert causes.shape == (len(problem.words), len(CAUSES))
        assert 0 < causes.min() <= causes.sum(axis=1).max() < 1
        np.testing.assert_allclose(ranker.score([problem], [[beam]])[0].causes, causes, atol=1e-5)


def test_a_beam_knows_the_first_and_last_row_of_each_step():
    problem = ProblemMaker(random_table(np.random.default_rng(0), 150), ONE_OUTPUT).pose(EVERYTHING)
    (beam,) = decode(PLAIN_POLICY, [problem], 60)
    for actions, ends in zip(beam.programs, beam.row_ends.tolist(), strict=True):
        rows = list(range(problem.table.row_count))
        for step, step_ends in zip(problem.program(actions).steps[:-1], ends, strict=False):
            rows = plain.apply(problem.table, step, rows, composes=False)
            assert step_ends == ([rows[0], rows[-1]] if rows else [-1, -1])
    assert beam.row_ends.max() > 64


def test_an_ablated_feature_has_no_effect():
    questions, evidence = (
        to_tensors(part, CPU) for part in gather_evidence(PROBLEMS, decode(POLICY, PROBLEMS, 5))
    )
    altered = evidence._replace(agreement=evidence.agreement + 1)
    for without, unchanged in [((), False), (("agreement",), True)]:
        ranker = Ranker(RankerSettings(preset="paper", without=without), VOCABULARY)
        (before, _), (after, _) = ranker(questions, evidence), ranker(questions, altered)
        assert torch.equal(before, after) is unchanged
