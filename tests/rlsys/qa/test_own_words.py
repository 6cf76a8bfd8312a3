"""Glossaries with the shipped model, given and learned, against pandas."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from rlsys import Model, RlsysError, read_table, train
from rlsys.envs.tables.datasets.questions import Question, read_split
from rlsys.qa.evaluation import evaluate
from rlsys.qa.induction.learning import learn_glossary
from rlsys.qa.stages.fine_tuning import is_better

CRYPTIC = Path(__file__).parents[3] / "benchmarks" / "cryptic"
ACCOUNTS = CRYPTIC / "accounts" / "table.csv"
GLOSSARY = """
customer = c_nm
seats = n_lic
churned = st = C
Germany = rg = 2
large = mrr_x > 1000
"""


@pytest.fixture(scope="module")
def shipped():
    return Model.load()


def test_terms_are_answered_confidently_in_the_tables_own_names(shipped):
    t = pd.read_csv(ACCOUNTS)
    expected = {
        "How many customers have not churned?": (t.st != "C").sum(),
        "Total seats of German customers": t.n_lic[t.rg == 2].sum(),
        "How many customers are not large?": (t.mrr_x <= 1000).sum(),
        "How many large customers churn?": ((t.mrr_x > 1000) & (t.st == "C")).sum(),
    }
    answers = shipped.ask_many(ACCOUNTS, expected, glossary=GLOSSARY)
    assert [answer.items for answer in answers] == [(str(n),) for n in expected.values()]
    assert {'where("rg", "2")', 'sum("n_lic")'} <= set(str(answers[1].program).split(" | "))


def test_an_entry_that_does_not_fit_is_named_with_the_nearest(shipped):
    with pytest.raises(RlsysError, match=r'column "nlic"; the nearest is "n_lic".*"CC".* is "C"'):
        shipped.ask(ACCOUNTS, "Why?", glossary=["seats = nlic", "gone = st = CC"])


def test_a_shared_glossary_holds_on_each_table_that_it_fits(shipped, caplog):
    tables = {CRYPTIC / "freight" / "table.csv": "f05", ACCOUNTS: "n_lic"}
    questions = [Question("", "What is the total size?", path) for path in tables]
    answers = shipped.predict(questions, glossary="size = f05\nsize = n_lic\nage = tk_9")
    assert [str(answer.program) for _, answer in answers] == [
        f'sum("{column}")' for column in tables.values()
    ]
    assert caplog.text.count("the nearest is") == caplog.text.count('"tk_90"') == 1


def test_training_learns_words_that_help_on_new_questions(shipped, tmp_path):
    short = {"epochs": 1, "min_steps": 1, "ranker": {"epochs": 1, "min_steps": 1}}
    taught, new = ACCOUNTS.with_name("taught.csv"), read_split(ACCOUNTS.with_name("new.csv"))
    trained = train(taught, tmp_path, init=shipped, **short)
    assert {"seats = n_lic", "churned = st = C"} <= set(map(str, trained.glossary))
    assert evaluate(trained, new).right > evaluate(shipped, new).right + 0.15
    assert replace(trained, glossary=()).fingerprint() == shipped.fingerprint()
    assert train(taught, tmp_path, init=shipped, **short).fingerprint() == trained.fingerprint()


def test_answers_to_other_questions_teach_nothing(shipped):
    table = read_table(ACCOUNTS)
    asked = [question.on(table) for question in read_split(ACCOUNTS.with_name("taught.csv"))[:15]]
    mixed = [replace(q, answer=asked[index - 4].answer) for index, q in enumerate(asked)]
    assert learn_glossary(shipped, table, mixed) == ()


@pytest.mark.parametrize(
    ("wins", "losses", "is_kept"), [(0, 0, False), (4, 0, False), (5, 0, True), (12, 8, False)]
)
def test_tuned_weights_are_kept_only_on_evidence(wins, losses, is_kept):
    tuned = [True] * wins + [False] * losses
    assert is_better([*tuned, True], [*(not right for right in tuned), True]) == is_kept


@pytest.mark.parametrize(
    "path", sorted([*CRYPTIC.glob("*/taught.csv"), *CRYPTIC.glob("*/new.csv")])
)
def test_stored_answers_are_what_pandas_computes(path):
    t, table = pd.read_csv(path.with_name("table.csv")), read_table(path.with_name("table.csv"))
    for question, expression in zip(read_split(path), pd.read_csv(path)["pandas"], strict=True):
        result = eval(expression, {"t": t})
        frame = pd.DataFrame(result if hasattr(result, "iloc") else [result]).astype(str)
        assert question.on(table).accepts(frame.to_numpy().ravel(), frame.shape[1]), question.text
