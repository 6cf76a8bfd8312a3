import json
from pathlib import Path

import pytest

from rlsys.arguments import from_flags
from rlsys.envs.errors import DataError, RlsysError
from rlsys.envs.tables.datasets import EXAMPLE_SET, download, questions
from rlsys.envs.tables.datasets.questions import read_split
from rlsys.qa.commands.train import QaTrainCommand
from rlsys.qa.corpus import Corpus
from rlsys.qa.data import QaSource
from rlsys.settings import validated


def write(path, *records):
    path.write_text("\n".join(json.dumps({"answer": [["Ada"]]} | record) for record in records))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "t.csv").write_text("Name,Wins\nAda,3\nBo,1\n")
    for split in ("train", "dev"):
        write(
            tmp_path / f"{split}.jsonl",
            {"id": "a", "table": "t.csv", "question": "Who won?", "reworded": "Who came first?"},
            {"id": "b", "table": "t.csv", "question": "Who has 3?", "reworded": "Who has 3?"},
        )
    return tmp_path


def test_each_set_gives_its_own_splits_and_rewordings(folder):
    corpus = Corpus.read([EXAMPLE_SET, folder], ["train", "dev", "test"])
    for split, members in corpus.splits.items():
        asked = [corpus.questions[index] for index in members]
        assert [q for q in asked if q.source == 0] == read_split(EXAMPLE_SET, split)
        ids = [q.id for q in asked if q.source == 1]
        assert ids == ([] if split == "test" else ["a", "a-reworded", "b"])
    with pytest.raises(DataError, match="found neither"):
        read_split([folder, folder / "dev.jsonl"], "test")


def test_rewordings_stand_in_for_their_questions(folder):
    assert [q.text for q in read_split(folder, reworded=True)] == ["Who came first?", "Who has 3?"]
    with pytest.raises(DataError, match="no question is reworded"):
        read_split(EXAMPLE_SET, reworded=True)


def test_a_borrowed_question_joins_training_where_its_table_is_at_hand(folder, monkeypatch):
    (shipped := folder / "shipped").mkdir()
    for module in (download, questions):
        monkeypatch.setattr(module, "WRITTEN", shipped)
    for split in ("train", "dev"):
        write(shipped / f"{split}.jsonl", {"table": "own.csv", "question": "Who?"})
    write(
        shipped / "borrowed.jsonl", *({"table": t, "question": "Who?"} for t in ("t.csv", "u.csv"))
    )

    def tables(data, split):
        return [q.table for q in read_split(data, split) if q.source == 0]

    assert tables(["written", folder], "train") == [shipped / "own.csv", folder / "t.csv"]
    assert tables(["written", folder], "dev") == tables("written", "train") == [shipped / "own.csv"]


def test_names_of_sets_stay_and_paths_start_from_the_folder(tmp_path):
    command = from_flags("qa train", QaTrainCommand, "--data wtq mine written --out run".split())
    source = QaSource(data=command.data).within(tmp_path)
    assert source.data == (Path("wtq"), tmp_path / "mine", Path("written"))
    assert QaSource(data=["mine"]) == QaSource(data="mine")
    for data in ([], [3], 3):
        with pytest.raises(RlsysError, match="list of paths"):
            validated(QaSource, {"data": data}, "train")
