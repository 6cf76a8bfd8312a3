import random

import numpy as np
import pandas as pd
import pytest

from rlsys.envs.tables.datasets.download import WRITTEN
from rlsys.envs.tables.datasets.questions import read_split


def cell(value):
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return "" if pd.isna(value) else str(value)


def rows_of(result):
    if isinstance(result, pd.DataFrame):
        return result.astype(object).to_numpy().tolist()
    if isinstance(result, tuple):
        return [result]
    return [[value] for value in result] if pd.api.types.is_list_like(result) else [[result]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("split", ["train", "dev"])
def test_written_answers_are_what_their_expressions_give(split):
    records = pd.read_json(*WRITTEN.glob(f"{split}.jsonl*"), lines=True).to_dict("records")
    pairs = zip(read_split("written", split), records, strict=True)
    answerable = [(question, record) for question, record in pairs if question.is_answerable]
    for question, record in random.Random(0).sample(answerable, 100):
        names = {"df": pd.read_csv(question.table), "pd": pd, "np": np, "T": pd.to_datetime}
        rows = rows_of(eval(record["pandas"], names))
        assert question.accepts([cell(value) for row in rows for value in row], len(rows[0])), (
            record
        )
