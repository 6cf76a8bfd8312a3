import pytest

from rlsys.envs.errors import DataError
from rlsys.envs.tables.operators import OPERATORS
from rlsys.envs.tables.problem import ProblemMaker
from tests.support.worlds import MEDALS


def offered(question):
    problem = ProblemMaker(MEDALS).pose(question)
    return set(problem.program(range(len(problem.world.actions))).tokens())


@pytest.mark.parametrize(
    ("question", "step"),
    [
        ("How did NEW ZEALAND do?", 'where("Nation", "new zealand")'),
        ("how did zealand do?", 'where("Nation", words("zealand"))'),
        ("what was Fránce's score?", 'where("Nation", "france")'),
        ("the italian score", 'where("Nation", "italy")'),
        ("nations in ocaenia", 'where("Region", "oceania")'),
        ("who won five gold?", 'where("Gold", 5)'),
        ("who has more than 9 gold?", 'above("Gold", 9)'),
        ("games before 2000", 'below(year("Date"), 2000)'),
        ("games in the 1990s", 'where(year("Date"), between(1990, 1999))'),
        ("the game on the 3rd of may, 1998", 'where("Date", date("1998-05-03"))'),
        ("games in may", 'where("Date", date("xxxx-05-xx"))'),
        ("nations other than spain", 'where_not("Nation", "spain")'),
    ],
)
def test_a_question_suggests_its_filter(question, step):
    assert step in offered(question)


def test_an_operator_with_cues_needs_one():
    names = {step.partition("(")[0] for step in offered("spain 3")}
    assert names == {operator.name for operator in OPERATORS if not operator.cues}


@pytest.mark.parametrize("question", ["", "???", "word " * 201])
def test_a_question_of_no_or_too_many_words_is_refused(question):
    with pytest.raises(DataError, match="1 to 200 words"):
        offered(question)
