"""What only large tables use, against the plain way."""

import random

import numpy as np
import pytest

from rlsys.actors.tables import beam
from rlsys.envs.tables.features.contexts import context_count
from rlsys.envs.tables.features.problem import ProblemMaker
from rlsys.envs.tables.table import Table, words
from rlsys.envs.tables.table.columns import shapes

PIECES = [*"0011259", *" ,.:-'_+#$(/", "000", "s", "st", "th", "a", "ab", "é", "ж", "€", "٣", " "]
PIECES += ["one", "first", "may", "win", "won", "winning", "dying", "die"]


def test_cells_match_a_phrase_as_their_keys_do():
    draw = random.Random(0)
    texts = ["x" + "".join(draw.choices(PIECES, k=draw.randrange(9))) for _ in range(1500)]
    texts += [text[1:] for text in texts]
    index = Table(["a"], [texts]).words
    split = [words.split(" ".join(text.split())) for text in texts]
    keys = [list(map(words.key, cell)) for cell in split]
    for phrase in draw.sample([cell[:2] for cell in split if cell], 150):
        asked = list(map(words.key, phrase))
        within = [any(cell[i : i + len(asked)] == asked for i in range(len(cell))) for cell in keys]
        assert index.rows_with(0, phrase).tolist() == [within, [cell == asked for cell in keys]]


def test_a_long_text_folds_as_a_short_one():
    draw = random.Random(0)
    for _ in range(500):
        text = "".join(draw.choices("Aa ÉßİøÆ™½٣−€\u0301\u0591\u05b0ΣЖ\xa0", k=6))
        assert words.fold_long(text) == words.fold(text)


FORMS = [
    ["#", "-###.##", "0.###", "#,###,###", "##.################", "#.#e-##", "#e#", "#e###", ""],
    ["$#,###.##", "($###.##)", "-$##", "##.##-", "19##-", "20##-", "#.# million", "n/a"],
    ["#.###,## €", "0,###", "-# ###,# kr", "(##,#) kr", "CHF-#'###", "-R$ ##,##", "#.###"],
    ["item##_#", "some words here -# and then #.#", "far from it #e#", "(##) apples", "#e# apples"],
    ["## kg", "### g", "#.# lb", "# lb # oz", "# 1/2 kg", "-# kg", "about ## kg", "NULL"],
    ["$#.#M", "$###k", "($#bn)", "##¢", "$# million", "## USD", "#.## CR"],
    ["## m2", "#.# ha", "## m²", "# km2"],
    ["#:##", "#:##:##.#", "#:## pm", "1#:##am", "W ##-#", "#-# (ot)"],
    ["202#-0#-1# 1#:##:##", "202#-0#-2#T0#:##:##.###+02:00", "May 1#, 202# #:## PM", "202#-0#-0#"],
    ["2024-03-1#T0#:1#:00+0#:00", "2024-03-1# 0#:1# EST", "2024-03-1#T0#:1#:00-0#30"],
    ["2#/0#/202# #:##", "0#/0#/202# 1#:##"],
]


@pytest.mark.parametrize("forms", FORMS)
def test_cells_read_by_their_shape_are_read_as_one_by_one(forms, monkeypatch):
    draw = random.Random(0)
    cells = [
        "".join(draw.choice("0123456789") if mark == "#" else mark for mark in draw.choice(forms))
        for _ in range(600)
    ]
    plain = Table(["a"], [cells])
    monkeypatch.setattr(shapes, "FEWEST_CELLS", 1)
    assert shapes.Shapes("\n".join(cells)).groups
    bulk = Table(["a"], [cells])
    assert bulk.fields == plain.fields
    assert bulk.texts == plain.texts
    np.testing.assert_array_equal(bulk.values, plain.values)


@pytest.mark.parametrize(
    "question",
    [
        "which name after n7 has the most a, with b above 12 or c of 3?",
        "the percent of the total a for each c with an average b above 12, sorted",
    ],
)
@pytest.mark.parametrize("seed", range(5))
def test_a_lazy_search_finds_the_best_programs(seed, question, monkeypatch):
    random = np.random.default_rng(seed)
    columns = [[f"n{n}" for n in range(200)], *random.integers(30, size=(3, 200)).astype(str)]
    problem = ProblemMaker(
        Table(["name", "a", "b", "c"], [list(map(str, c)) for c in columns])
    ).pose(question)
    scores = random.normal(
        0, 2, (len(problem.world.actions), context_count(problem.language))
    ).astype(np.float32)
    monkeypatch.setattr(beam, "MOST_WORK", np.inf)
    full = beam.beam_search(problem.world, scores, 8)
    monkeypatch.setattr(beam, "MOST_WORK", 0)
    lazy = beam.beam_search(problem.world, scores, 8)
    np.testing.assert_array_equal(lazy.programs[:2], full.programs[:2])
    np.testing.assert_allclose(lazy.step_log_probs[:2], full.step_log_probs[:2], atol=0.05)


def test_long_columns_that_are_read_side_by_side_read_as_short_ones(monkeypatch):
    columns = [
        [f"2024-{row % 12 + 1:02}-{row % 28 + 1:02}" for row in range(300)],
        [f"${row * 37 % 1000}.50" for row in range(300)],
        [("Lyon, France", "Graz, Austria")[row % 2] for row in range(300)],
    ]
    short = Table(["Sent", "Fee", "Depot"], columns)
    for module in ("columns.column", "table"):
        monkeypatch.setattr(f"rlsys.envs.tables.table.{module}.LONG_COLUMN", 10)
    long = Table(["Sent", "Fee", "Depot"], columns)
    np.testing.assert_array_equal(long.values, short.values)
    for field, texts in short.texts.items():
        assert list(long.texts[field]) == [long.texts[field][row] for row in range(300)] == [*texts]
