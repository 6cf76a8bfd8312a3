import pytest

from rlsys.envs.tables.datasets.questions import read_split
from rlsys.envs.tables.datasets.scoring import gold_answer, is_correct


@pytest.mark.parametrize(
    ("gold", "predicted", "correct"),
    [
        (["Café"], ["cafe."], True),
        (["Oslo"], ['"Oslo" (Norway) [3]†'], True),
        (["(Norway)"], [""], False),
        (["1–2"], ["1-2"], True),
        (["1,200 km"], ["1200.0000001"], True),
        (["1200"], ["1,200"], False),
        (["3 May 1990"], ["1990-05-03"], True),
        (["1990"], ["1990-xx-xx"], True),
        (["a", "b"], ["B", "A", "a"], True),
        (["a", "b"], ["a"], False),
        (["a"], ["a", "b"], False),
        (["a"], [], False),
    ],
)
def test_the_official_rules(gold, predicted, correct):
    assert is_correct(gold_answer(gold), predicted) is correct


def test_every_grade_of_the_official_evaluator(shared):
    def rows(name):
        lines = (
            (shared / "conformance" / f"wtq-test.{name}.tsv")
            .read_text("utf-8")
            .rstrip("\n")
            .split("\n")
        )
        return {id_: rest for id_, *rest in (line.split("\t") for line in lines)}

    predictions, official = rows("predictions"), rows("verdicts")
    ours = {
        q.id: [str(is_correct(q.answer, predictions[q.id]))]
        for q in read_split(shared / "data" / "wtq", "test")
    }
    assert len(ours) == 4344
    assert sum(ours[id_] != correct for id_, correct in official.items()) == 0
