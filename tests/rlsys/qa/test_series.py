"""Long series of questions on one table."""

import gc
import pickle
import tracemalloc

import pytest

from rlsys import Model, Table

ROWS = 3000
TABLE = Table(
    ["Name", "Sales", "Start"],
    [
        [f"p{row}" for row in range(ROWS)],
        [str(row * 7 % 1000) for row in range(ROWS)],
        [f"0{1 + row % 9}/0{1 + row % 7}/2024" for row in range(ROWS)],
    ],
)


@pytest.fixture(scope="module")
def shipped():
    return Model.load()


def test_a_faulty_question_is_declined_and_costs_the_others_nothing(shipped, tmp_path):
    faulty = ["", "word " * 300, None, "Who started before 03/04/2024?"]
    first, *declined, last = shipped.ask_many(
        TABLE, ["Highest sales?", *faulty, "How many rows?"], always_answer=True
    )
    assert first.items
    assert last.items == (str(ROWS),)
    for answer, cause in zip(declined, ["has 0", "has 300", "is text", "day first"], strict=True):
        assert cause in answer.reason
        assert (answer.items, answer.rows, answer.cells, answer.guess) == ((), (), [], None)
        answer.write_html(tmp_path / "why.html")


def test_a_kept_answer_is_small_even_once_it_has_been_read(shipped):
    def ask(bounds):
        questions = [f"Total sales where sales are over {n}" for n in bounds]
        answers = shipped.ask_many(TABLE, questions, always_answer=True)
        assert all(answer.rows and answer.program.steps for answer in answers)
        return answers

    ask(range(100, 110))
    tracemalloc.start()
    answers = ask(range(200, 240))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    answers.clear()
    gc.collect()
    held -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held / 40 < 5000


def test_what_an_answer_works_out_again_is_what_the_model_found(shipped):
    answer = shipped.ask(TABLE, "Average sales")
    (whole,) = shipped.solve([answer.problem])
    for kept in (answer, pickle.loads(pickle.dumps(answer))):
        assert [c.actions for c in kept.beam] == [c.actions for c in whole.beam]
        assert (kept.problem.words, kept.items) == (["average", "sales"], whole.items)
