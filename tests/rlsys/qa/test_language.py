import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rlsys
from rlsys import runs
from rlsys.actors.tables.actor import TableActor, first_record
from rlsys.actors.tables.beam import beam_search
from rlsys.envs.errors import LanguageError, RlsysError
from rlsys.envs.experience import Assignment, Budget
from rlsys.envs.tables.datasets.drills import make_drills
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, make_examples, read_split
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.language.grammar import LANGUAGE, Language
from rlsys.envs.tables.table import Table
from rlsys.learners.tables.encoder import EncoderSettings, build_vocabulary
from rlsys.learners.tables.policy import Policy
from rlsys.learners.tables.ranker import Ranker, RankerSettings
from rlsys.qa.data import QaSource
from rlsys.qa.model import Model
from rlsys.qa.task import TASK
from rlsys.settings import Resources
from tests.support import plain
from tests.support.worlds import MEDALS, ONE_OUTPUT, QUICK, TINY, random_scores, unpadded

# Fewer operators, in another order, and shorter programs.
SMALL = Language(LANGUAGE.without("argmax", "or_argmax").names[::-1], ["", "F", "S", "FS"])
MOST_GOLD = "which nation has the most gold?"


def untrained(language):
    vocabulary = build_vocabulary([ProblemMaker(MEDALS, language).pose(MOST_GOLD)], 1)
    policy = Policy.from_seed(EncoderSettings(width=16), vocabulary, 0, language)
    settings = RankerSettings(beam_width=256, encoder={"width": 16})
    return Model((policy,), Ranker(settings, vocabulary, 0, language))


def programs_of(answer):
    return [str(answer.problem.program(candidate.actions)) for candidate in answer.beam]


def test_a_language_is_a_value():
    stored = Language.from_description(json.loads(json.dumps(SMALL.description())))
    assert len(stored.operators) == len(LANGUAGE.operators) - 2
    assert {stored, pickle.loads(pickle.dumps(stored)), SMALL} == {SMALL} != {LANGUAGE}


@pytest.mark.parametrize(
    ("names", "stages", "message"),
    [
        (["count", "levitate"], [""], "lacks: 'levitate'"),
        (["count"], ["", "X"], "lacks: 'X'"),
        (["count", "count"], [""], "only once"),
        (["count"], ["", "FS"], "each prefix"),
        (["cells"], [""], "needs the operator count"),
    ],
)
def test_a_faulty_language_is_refused(names, stages, message):
    with pytest.raises(LanguageError, match=message):
        Language(names, stages)


def test_a_search_is_offered_just_the_programs_that_its_language_can_spell():
    question = "which has the most size after elm?"
    whole, problem = (
        ProblemMaker(TINY, language).pose(question) for language in (ONE_OUTPUT, SMALL)
    )
    mask = plain.Mask(whole)
    expected = {
        str(whole.program(actions))
        for actions in plain.all_programs(whole)
        if all(mask.operators[action].name in SMALL.names for action in actions)
        if "".join(mask.operators[action].role.name[0] for action in actions[:-1]) in SMALL.stages
    }
    beam = beam_search(problem.world, random_scores(problem, 0), len(expected) + 5)
    assert {str(problem.program(actions)) for actions in unpadded(beam.programs)} == expected
    assert np.exp(beam.step_log_probs.sum(axis=1)).sum() == pytest.approx(1)


def test_a_model_keeps_its_language_and_uses_no_other_operator(tmp_path):
    model = untrained(SMALL)
    model.save(tmp_path)
    loaded = Model.load(tmp_path)
    assert (loaded.language, loaded.fingerprint()) == (SMALL, model.fingerprint())
    # One table serves both, and each model poses its own problems on it.
    assert "argmax(" in " ".join(programs_of(untrained(LANGUAGE).ask(MEDALS, MOST_GOLD)))
    programs = programs_of(loaded.ask(MEDALS, MOST_GOLD))
    assert programs == programs_of(model.ask(MEDALS, MOST_GOLD))
    assert "argmax(" not in " ".join(programs)
    assert len(list(loaded.predict(read_split(EXAMPLE_SET, "dev")[:3]))) == 3


def test_rollouts_index_the_scores_of_their_own_question():
    questions, policy = read_split(EXAMPLE_SET, "train")[:4], untrained(SMALL).policies[0]
    examples = list(make_examples(questions, [], SMALL).values())
    actor, records = TableActor(examples, policy), [first_record(e, 50, 10) for e in examples]
    experience, _ = actor.collect(Assignment([0, 1, 2, 3], records, Budget(1, 2, 2), [0] * 4), 0)
    rollouts, batch = experience.trajectories, experience.questions
    actions = rollouts.lookups // policy.score_actions(batch).shape[1]
    questions = rollouts.decision_questions[rollouts.edge_decisions]
    assert (batch.actions[actions, -1] == questions[:, None]).all()


@pytest.mark.parametrize("language", [SMALL, Language(["count"], [""])])
def test_drills_keep_to_their_language(language):
    drills = make_drills([MEDALS], 60 if language is SMALL else 2, 0, language)
    steps = [drill.problem.program(drill.actions).tokens() for drill in drills]
    assert {step.partition("(")[0] for program in steps for step in program} <= {*language.names}
    assert max(map(len, steps)) == language.max_length


def test_languages_are_not_mixed():
    model = untrained(SMALL)
    with pytest.raises(LanguageError, match=r"model\.language"):
        model.solve([ProblemMaker(MEDALS).pose(MOST_GOLD)])
    with pytest.raises(LanguageError, match="share one language"):
        Model(model.policies, untrained(LANGUAGE).ranker)


def begun_in(run):
    return Language.from_description(json.loads((run / "run.json").read_text())["language"])


def test_a_run_from_a_model_trains_in_that_models_language(tmp_path, monkeypatch):
    monkeypatch.setattr("rlsys.qa.task.is_better", lambda *_: True)
    start, run = untrained(SMALL), tmp_path / "run"
    start.save(tmp_path / "start")
    short = {"epochs": 1, "min_steps": 0, "drills": 20, "search": {"enumerated": 10}}
    ranker = {"epochs": 1, "min_steps": 0, "training_width": 8, "strays": 0.05}
    tuned = rlsys.train(EXAMPLE_SET, run, init=tmp_path / "start", ranker=ranker, **short)
    assert tuned.language == tuned.ranker.language == begun_in(run) == SMALL
    for old, new in [(start.policies[0], tuned.policies[0]), (start.ranker, tuned.ranker)]:
        pairs = zip(old.parameters(), new.parameters(), strict=True)
        assert any(not a.equal(b) for a, b in pairs if a.shape == b.shape)
    assert "argmax(" not in " ".join(programs_of(tuned.ask(MEDALS, MOST_GOLD)))


def test_a_run_resumes_in_the_language_that_it_was_begun_in(tmp_path):
    settings = QUICK.model_copy(update={"epochs": 1, "ranker": RankerSettings(kind="none")})

    def train(name, language, **limit):
        source, resources = QaSource(language=language), Resources(actors=0, **limit)
        return runs.train(TASK, tmp_path / name, source, settings, resources)

    train("parts", SMALL, max_steps=2)
    assert begun_in(tmp_path / "parts") == SMALL
    # So it is after an upgrade, which adds operators to the language that a new run would get.
    resumed = train("parts", LANGUAGE)
    assert resumed.language == begun_in(tmp_path / "parts") == SMALL
    assert resumed.fingerprint() == train("whole", SMALL).fingerprint()


def test_a_model_from_a_later_version_is_refused_by_the_name_of_its_operator(tmp_path):
    untrained(SMALL).save(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(path.read_text().replace('"argmin"', '"levitate"'))
    with pytest.raises(RlsysError, match=r"lacks: 'levitate'\. Upgrade rlsys"):
        Model.load(tmp_path)


def test_answer_declines_and_caps_where_solve_does_not():
    model = Model.load()
    table = Table.from_rows(["Date", "Sales"], [["01/02/2024", "3"], ["03/04/2024", "5"]])
    questions = ["what were the sales in march?", "what is the largest ocean?", "total sales?"]
    problems = list(map(ProblemMaker(table, model.language).pose, questions))
    raw, (dated, foreign, sound) = model.solve(problems), model.answer(problems)
    assert not any(answer.declined for answer in raw)
    assert (dated.declined, dated.guess) == (True, None)
    assert "day first or month first" in dated.reason
    assert foreign.declined
    assert foreign.confidence == min(raw[1].confidence, 0.4)
    assert (sound.items, sound.confidence) == (("8",), raw[2].confidence)


NEW_OPERATOR = """
@operator(Role.STEP, "take the middle row", hints="most which many middle")
def middle(rows: SeveralRows, out: RowSet) -> None:
    add(out, rows[len(rows) // 2])


"""
ANSWER_THE_EXAMPLES = """
from rlsys import Model
from rlsys.envs.tables.datasets.questions import EXAMPLE_SET, read_split
from rlsys.envs.tables.language.grammar import LANGUAGE
model = Model.load()
print(LANGUAGE.names[0], LANGUAGE.max_length, model.fingerprint())
for _, answer in model.predict(read_split(EXAMPLE_SET, "dev"), always_answer=True):
    print(ascii((answer.items, str(answer.program))), answer.confidence)
"""


def test_a_new_operator_and_a_longer_shape_change_no_answer_of_the_shipped_model(tmp_path, capsys):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(rlsys.__file__).parent, tmp_path / "rlsys", ignore=ignored)
    longer = LANGUAGE.max_length + 1
    # Declared first, it moves the opcode of every other operator.
    for name, old, new in [
        ("operators/outputs.py", "@operator(", f"{NEW_OPERATOR}@operator("),
        ("grammar.py", "SHAPES = (", 'SHAPES = ("FFFFF", '),
        ("grammar.py", f"_LONGEST_PROGRAM = {LANGUAGE.max_length}", f"_LONGEST_PROGRAM = {longer}"),
    ]:
        path = tmp_path / "rlsys/envs/tables/language" / name
        path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    command = [sys.executable, "-c", ANSWER_THE_EXAMPLES]
    later = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    exec(ANSWER_THE_EXAMPLES, {})
    (heading, *answers), (_, *expected) = (
        text.splitlines() for text in (later.stdout, capsys.readouterr().out)
    )
    assert heading == f"middle {longer} {Model.load().fingerprint()}"
    assert answers == expected
