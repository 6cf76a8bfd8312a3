from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation, RecordEpisodeStatistics, TimeLimit
from scipy.stats import chisquare

from rlsys import Model, Parser, RlsysError
from rlsys.actors.parsing.decoders import Ordering
from rlsys.actors.tables.candidates import decode
from rlsys.custom import CustomSettings, Solver
from rlsys.envs.parsing.mdp.features import starting_weights
from rlsys.envs.replay import Replayer
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.language.world import END, OPERATOR, ROLES
from rlsys.examples.countdown import Countdown
from rlsys.learners.custom import FlatPolicy
from rlsys.learners.tables.encoder import EncoderSettings
from rlsys.learners.tables.policy import Policy
from tests.support.worlds import ONE_OUTPUT, unpadded

TABLES, PARSING = "rlsys.envs:TableQA-v0", "rlsys.envs:AgendaParsing-v0"
COUNTDOWN = "rlsys.examples.countdown:Countdown-v0"


def make(env_id, **options):
    return RecordEpisodeStatistics(TimeLimit(gymnasium.make(env_id, **options), 100_000))


def play(env, agent, random=None, **reset):
    """The actions of an episode, and its last info."""
    (observation, _), actions, ended = env.reset(**reset), [], False
    while not ended:
        actions.append(agent.act(observation, random))
        observation, _, terminated, truncated, info = env.step(actions[-1])
        ended = terminated or truncated
    assert "invalid_action" not in info
    return tuple(actions), info


def untrained(language, *seeds):
    settings, vocabulary = EncoderSettings(width=16), np.arange(2, dtype=np.int32)
    return Model(tuple(Policy.from_seed(settings, vocabulary, seed, language) for seed in seeds))


def ends_of(problem):
    """The action `end`, in a language that has it. A beam leaves it out of its programs."""
    return np.flatnonzero(ROLES[problem.world.actions[:, OPERATOR]] == END).tolist()


def test_a_greedy_program_is_that_of_a_beam_of_one_unless_stopping_early_is_likelier(run):
    model = Model.load(run)
    env = make(TABLES, split="dev", language=model.language)
    agent, returns, same = model.agent(env), [], []
    for question in range(len(env.unwrapped.questions)):
        actions, info = play(env, agent, options={"question": question})
        (beam,) = decode(model.policies[0], [env.unwrapped.problem], 1)
        (best,), ends = unpadded(beam.programs), ends_of(env.unwrapped.problem)
        actions = tuple(action for action in actions if action not in ends)
        # The beam also keeps the outputs that it passes on its way.
        assert actions == best or (
            len(best) < len(actions) and actions[: len(best) - 1] == best[:-1]
        )
        same.append(actions == best)
        returns.append(info["episode"]["r"])
    assert np.mean(same) > 0.9
    assert np.mean(returns) > 0.7


@pytest.mark.parametrize("seeds", [(0,), (0, 1)])
@pytest.mark.parametrize(
    "language",
    [ONE_OUTPUT, Language.from_description(LANGUAGE.description() | {"max_length": 3})],
    ids=["one output", "composing"],
)
def test_a_programs_steps_multiply_to_its_mean_probability_in_the_beams(language, seeds, tmp_path):
    (tmp_path / "trees.csv").write_text("Name,Size\nash,2\nelm,1\noak,2\n")
    (tmp_path / "asked.csv").write_text("question,table,answer\nsize of elm?,trees.csv,1\n")
    model = untrained(language.without("where_not", "first", "last", "previous"), *seeds)
    env = make(TABLES, data=tmp_path / "asked.csv", language=model.language)
    agent, expected = model.agent(env), Counter()
    env.reset()
    for policy in model.policies:
        (beam,) = decode(policy, [env.unwrapped.problem], 500)
        chances = np.exp(beam.step_log_probs.sum(axis=1)) / len(seeds)
        expected.update(dict(zip(unpadded(beam.programs), chances, strict=True)))
    assert expected.total() == pytest.approx(1)
    for actions, chance in expected.items():
        (observation, _), product = env.reset(), 1.0
        for action in (*actions, *ends_of(env.unwrapped.problem)):
            product *= agent.probabilities(observation)[action]
            observation, _, terminated, *_ = env.step(action)
            if terminated:
                break
        assert terminated
        assert product == pytest.approx(chance, rel=1e-4)


def test_a_table_agent_takes_only_the_latest_observation():
    env = make(TABLES)
    agent, (stale, _) = untrained(LANGUAGE, 0).agent(env), env.reset(options={"question": 0})
    env.reset(options={"question": 1})
    with pytest.raises(RlsysError, match="latest observation"):
        agent.act(stale)


def with_priority(grammar, features):
    """A parser whose priority is well away from the one that training starts with."""
    start = np.array(starting_weights(features))
    weights = start + np.random.default_rng(0).normal(0, 0.3, len(start))
    patterns = ("x , x",) if features == "poster" else ()
    return Parser.load(grammar).ordered_by(Ordering(features, patterns, tuple(weights.tolist())))


@pytest.mark.parametrize("features", ["merit", "poster", "learned"])
def test_a_parsers_greedy_episode_is_that_of_its_agenda_decoder(grammar, features, tmp_path):
    with_priority(grammar, features).save(tmp_path)
    env, parser = make(PARSING, parser=tmp_path, offered=4), Parser.load(tmp_path)
    agent = parser.agent(env)
    for index, gold in enumerate(env.unwrapped.trees[:8]):
        _, info = play(env, agent, options={"sentence": index})
        (parsed,) = parser.search([gold.words])
        assert (info["tree"], info["pops"]) == (parsed.tree, parsed.costs[0])
        assert info["episode"]["l"] == info["pops"]


def test_a_parser_finds_its_own_order_in_an_agenda_that_is_offered_whole(grammar):
    parser = with_priority(grammar, "learned")
    env = make(PARSING, grammar=grammar, features="learned", offered=3000, max_words=7)
    agent = parser.agent(env)
    for index, gold in enumerate(env.unwrapped.trees[:4]):
        actions, info = play(env, agent, options={"sentence": index})
        (parsed,) = parser.search([gold.words])
        assert (info["tree"], info["pops"]) == (parsed.tree, parsed.costs[0])
        assert any(actions)


def test_a_parser_samples_the_same_episode_from_the_same_seed(grammar):
    parser = with_priority(grammar, "learned")
    env = make(PARSING, parser=parser)
    agent = parser.agent(env)
    first, again, other = (
        play(env, agent, np.random.default_rng(seed), seed=0)[0] for seed in (0, 0, 1)
    )
    assert first == again != other


class MaskedByMethod(gymnasium.ObservationWrapper):
    def __init__(self):
        super().__init__(Countdown())
        self.observation_space = self.env.observation_space["gap"]

    def observation(self, observation):
        return observation["gap"]

    def action_masks(self):
        return self.env.observe()["action_mask"]


gymnasium.register("MaskedByMethod-v0", entry_point=lambda: MaskedByMethod())


def solver_for(env_id):
    settings = CustomSettings(network={"width": 8})
    replayer = Replayer(env_id, settings.horizon)
    policy = FlatPolicy(settings.network, replayer.observation_size, replayer.action_count)
    return Solver(replayer, settings, policy.state_dict())


@pytest.mark.parametrize("env_id", [COUNTDOWN, "MaskedByMethod-v0"])
def test_a_solvers_greedy_episode_is_its_beam_of_one(env_id):
    solver, env = solver_for(env_id), make(env_id)
    agent = solver.agent(env)
    for seed in range(30):
        (actions, info), (best,) = play(env, agent, seed=seed), solver.solve(seed, 1)
        assert (actions, info["episode"]["r"]) == (best.actions, best.reward)


def test_samples_follow_the_policy():
    solver, env = solver_for(COUNTDOWN), TimeLimit(gymnasium.make(COUNTDOWN), 1)
    agent, random, expected = solver.agent(env), np.random.default_rng(0), Counter()
    for solution in solver.solve(0, 2000):
        expected[solution.actions[:1]] += solution.probability
    drawn = Counter(play(env, agent, random, seed=0)[0] for _ in range(1500))
    assert drawn.keys() == expected.keys()
    counts = [1500 * expected[actions] / expected.total() for actions in drawn]
    assert chisquare(list(drawn.values()), counts).pvalue > 0.01


def test_a_mismatched_environment_gets_one_message(grammar):
    model, solver = untrained(LANGUAGE.without("sum"), 0), solver_for(COUNTDOWN)
    merit, poster = with_priority(grammar, "merit"), with_priority(grammar, "poster")
    tables, countdown = make(TABLES), make(COUNTDOWN)
    for trained, env, message in [
        (model, countdown, "TableQA-v0.*not in Countdown"),
        (model, gymnasium.make_vec(COUNTDOWN, 2), "one environment"),
        (model, FlattenObservation(tables), "leave that wrapper out"),
        (model, tables, "language=model.language"),
        (merit, tables, "AgendaParsing-v0.*not in TableQAEnv"),
        (merit, make(PARSING), "parser=parser"),
        (merit, make(PARSING, grammar=grammar, features="inside"), "parser=parser"),
        (poster, make(PARSING, grammar=grammar, features="poster"), "parser=parser"),
        (Parser.load(grammar), countdown, "no learned priority"),
        (solver, FlattenObservation(countdown), "the spaces of .*Countdown-v0"),
    ]:
        with pytest.raises(RlsysError, match=message):
            trained.agent(env)
    with pytest.raises(RlsysError, match="leave those two out"):
        make(PARSING, parser=merit, features="merit")
