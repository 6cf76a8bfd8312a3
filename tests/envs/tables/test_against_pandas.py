"""Every operator against pandas, on tables with missing values, ties and empty groups.

In a case, `t` is the table and `d` the rows that come in: all, and then those of one city.
"""

import math
import operator
from functools import partial

import numpy as np
import pandas as pd
import pytest

from rlsys.envs.errors import ProgramError
from rlsys.envs.tables.language.operators import OPERATORS
from rlsys.envs.tables.syntax import parse_program
from rlsys.envs.tables.table import Table


def random_frame(height):
    """Halves add up exactly, so that a tie is one for pandas too."""
    random = np.random.default_rng(height)
    pick = partial(random.choice, size=height)
    days = ["2023-01-02", "2024-01-06", "2023-01-09", "2023-03-05", "2024-02-29", "2024-03-04"]
    frame = pd.DataFrame(
        {
            "team": pick(["red", "blue", "tan", "Teal"], p=[0.4, 0.3, 0.2, 0.1]),
            "city": pick(["oslo", "lund"], p=[0.7, 0.3]),
            **{name: pick(np.arange(-2, 7) / 2) for name in "xyz"},
            "day": pd.to_datetime([*days[:2], *pick(days)[2:]]),
        }
    )
    is_missing = random.random(frame.shape) < 0.2
    is_missing[:2] = False
    frame.loc[:1, ["team", "city"]] = [["red", "oslo"], ["blue", "oslo"]]
    frame = frame.mask(is_missing)
    frame.insert(0, "name", [f"{'qwvz'[row % 4]}{chr(97 + row // 4)}k" for row in range(height)])
    return frame


def text_of(cell):
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    return f"{cell:%Y-%m-%d}" if isinstance(cell, pd.Timestamp) else str(cell)


FRAMES = [random_frame(height) for height in (3, 5, 8, 11, 16, 30, 70)]
TABLES = [Table(list(t), [list(map(text_of, t[name])) for name in t]) for t in FRAMES]
INCOMING = [
    (table, t, prefix, d)
    for table, t in zip(TABLES, FRAMES, strict=True)
    for prefix, d in {"": t, 'where("city", "oslo") | ': t[t.city == "oslo"]}.items()
]


def either(t, d, condition):
    return t[t.index.isin(d.index) | condition]


def best(figures, pick):
    """Whether each is the extreme. Means that differ only by rounding tie."""
    return figures.round(12) == figures.round(12).agg(pick)


def ranked(d, by, ascending):
    return d.dropna(subset=by).sort_values(by, ascending=ascending, kind="stable")


def up_to_place(d, by, ascending, place):
    order = ranked(d, by, ascending)
    return order[order[by].rank(method="min", ascending=ascending) <= place]


def at_place(d, by, ascending, place):
    return d[d[by].isin(ranked(d, by, ascending)[by].iloc[place - 1 : place])]


def longest_run(d):
    runs = pd.Series(d.index - np.arange(len(d)), d.index)
    return d[runs == runs.value_counts(sort=False).idxmax()]


def total(values):
    """No rows add up to 0, but rows that all lack a number have no sum."""
    return values.sum(min_count=min(len(values), 1))


def best_team(d, figure, pick):
    teams = d.groupby("team").x
    figures = teams.agg(figure)
    return d[d.team.isin(figures.index[best(figures, pick)]) & (teams.count().max() > 1)]


def by_frequency(d, pick):
    counts = d.team.value_counts(sort=False)
    return counts.index[best(counts, pick) & (counts.nunique() > 1)].to_series()


def shifted(t, d, by):
    return t[t.index.isin(d.index + by) & (len(d) < len(t))]


def span(values):
    return values.max() - values.min() if values.count() > 1 else math.nan


def correlation(d):
    both = d[["x", "y"]].dropna()
    return both.x.corr(both.y) if both.nunique().min() > 1 else math.nan


def red(d):
    return d[d.team == "red"]


def blue(d):
    return d[d.team == "blue"]


COMPARISONS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
    "equal_to": operator.eq,
}
ROWS = {
    'where("team", "red")': lambda t, d: red(d),
    'where("x", between(0, 1.5))': lambda t, d: d[d.x.between(0, 1.5)],
    'where("x", blank())': lambda t, d: d[d.x.isna()],
    'where("team", part("e"))': lambda t, d: d[d.team.str.contains("e", na=False)],
    'where("team", prefix("T"))': lambda t, d: d[d.team.str.match("t", case=False, na=False)],
    'where("team", suffix("e"))': lambda t, d: d[d.team.str.endswith("e", na=False)],
    'where(weekday("day"), "monday")': lambda t, d: d[d.day.dt.day_of_week == 0],
    'where(weekday("day"), "weekend")': lambda t, d: d[d.day.dt.day_of_week >= 5],
    'where_not("team", "red")': lambda t, d: d[d.team != "red"],
    'above("day", date("2023-01-xx"))': lambda t, d: d[d.day >= "2023-02-01"],
    'exceeds("x", "y")': lambda t, d: d[d.x > d.y],
    'equals("x", "y")': lambda t, d: d[d.x == d.y],
    "first()": lambda t, d: d.head(1),
    "last()": lambda t, d: d.tail(1),
    "next()": lambda t, d: shifted(t, d, 1),
    "previous()": lambda t, d: shifted(t, d, -1),
    "all_after()": lambda t, d: t[t.index > d.index.max()],
    "last() | all_before()": lambda t, d: t[t.index < d.index.max()],
    "between()": lambda t, d: t.iloc[d.index[0] + 1 : d.index[-1] * (len(d) < len(t))],
    "longest_run()": lambda t, d: longest_run(d),
    'argmax("x")': lambda t, d: d[d.x == d.x.max()],
    'argmin("day")': lambda t, d: d[d.day == d.day.min()],
    'last() | same("team")': lambda t, d: t[(t.team == d.team.iloc[-1]) & (t.index != d.index[-1])],
    'last() | greater("x")': lambda t, d: t[t.x > d.x.iloc[-1]],
    'last() | smaller("x")': lambda t, d: t[t.x < d.x.iloc[-1]],
    'last() | next_higher("x")': lambda t, d: t[t.x == t.x[t.x > d.x.iloc[-1]].min()],
    'last() | next_lower("x")': lambda t, d: t[t.x == t.x[t.x < d.x.iloc[-1]].max()],
    "from_top(3)": lambda t, d: d.head(3),
    "from_bottom(3)": lambda t, d: d.tail(3),
    'from_highest("x", 3)': lambda t, d: up_to_place(d, "x", False, 3),
    'from_lowest("x", 3)': lambda t, d: up_to_place(d, "x", True, 3),
    'from_highest("x", place(3))': lambda t, d: at_place(d, "x", False, 3),
    'top("x", 4)': lambda t, d: ranked(d, "x", False).head(4),
    'bottom("day", 4)': lambda t, d: ranked(d, "day", True).head(4),
    'sharing("day")': lambda t, d: t[t.day.isin(d.day.dropna())],
    'not_sharing("day")': lambda t, d: t[t.day.notna() & ~t.day.isin(d.day)],
    'or_where("team", "tan")': lambda t, d: either(t, d, t.team == "tan"),
    "last() | or_first()": lambda t, d: t.loc[[0, d.index[-1]]],
    "or_last()": lambda t, d: either(t, d, t.index == len(t) - 1),
    'or_argmax("x")': lambda t, d: either(t, d, t.x == t.x.max()),
    'or_argmin("x")': lambda t, d: either(t, d, t.x == t.x.min()),
    'max_total("x", "team")': lambda t, d: best_team(d, total, "max"),
    'min_total("x", "team")': lambda t, d: best_team(d, total, "min"),
    'max_mean("x", "team")': lambda t, d: best_team(d, "mean", "max"),
    'min_mean("x", "team")': lambda t, d: best_team(d, "mean", "min"),
    'sort_up("x")': lambda t, d: d.sort_values("x", kind="stable"),
    'sort_down("day")': lambda t, d: d.sort_values("day", ascending=False, kind="stable"),
    'sort_a_to_z("team")': lambda t, d: d.loc[d.team.str.lower().sort_values(kind="stable").index],
    'sort_z_to_a("team")': lambda t, d: d.loc[
        d.team.str.lower().sort_values(ascending=False, kind="stable").index
    ],
    'average("x") | exceeds("y", figure)': lambda t, d: t[t.y > d.x.mean()],
    'median("x") | exceeds(figure, "x")': lambda t, d: t[t.x < d.x.median()],
    'among() | maximum("x") | equals("y", figure)': lambda t, d: d[
        (d.y == d.x.max()) & (len(d) < len(t))
    ],
    'group("team") | maximum("x") | equals("x", figure)': lambda t, d: d[
        d.x == d.groupby("team").x.transform("max")
    ],
    'value("x") | value("y") | minus() | argmax(figure)': lambda t, d: d[best(d.x - d.y, "max")],
}
for name, holds in COMPARISONS.items():
    ROWS[f'{name}("x", 1)'] = lambda t, d, holds=holds: d[holds(d.x, 1)]
    if name != "equal_to":
        ROWS[f'or_{name}("x", 1)'] = lambda t, d, holds=holds: either(t, d, holds(t.x, 1))

FIGURES = {
    "count()": len,
    'count_distinct("day")': lambda d: d.day.nunique(),
    'sum("x")': lambda d: total(d.x),
    'average("x")': lambda d: d.x.mean(),
    'maximum("x")': lambda d: d.x.max(),
    'minimum("x")': lambda d: d.x.min(),
    'median("x")': lambda d: d.x.dropna().median(),
    'percentile("x", 30)': lambda d: d.x.quantile(0.3),
    'variance("x")': lambda d: d.x.var(),
    'deviation("x")': lambda d: d.x.std(),
    'correlation("x", "y")': correlation,
    'days_between("day")': lambda d: getattr(span(d.day), "days", math.nan),
}
KEYS = {
    'group("team") | group("city")': lambda d: [d.team, d.city],
    'group(month("day"))': lambda d: [d.day.dt.month_name()],
    'group(year("day"))': lambda d: [d.day.dt.strftime("%Y")],
    'group(year_month("day"))': lambda d: [d.day.dt.strftime("%Y-%m")],
    'group(weekday("day"))': lambda d: [d.day.dt.day_name()],
}
ARITHMETIC = {
    "plus": operator.add,
    "minus": operator.sub,
    "gap": lambda a, b: abs(a - b),
    "times": operator.mul,
    "ratio": operator.truediv,
    "percent": lambda a, b: 100 * a / b,
    "percent_change": lambda a, b: 100 * (a - b) / abs(b),
}


def each(d, *figures, keys=None):
    """The keys and figures of the groups that have some figure, in the order of the table."""
    groups = d.groupby(keys or [d.team], sort=False)
    found = [(key, [figure(rows) for figure in figures]) for key, rows in groups]
    return pd.DataFrame([[*key, *row] for key, row in found if np.isfinite(row).any()])


def means(d):
    return d.groupby("team", sort=False).x.mean().round(12).reset_index()


ANSWERS = {
    'cells("team")': lambda t, d: d.team.dropna().drop_duplicates(),
    'cells("team") | cells("x")': lambda t, d: d[["team", "x"]].dropna(how="all"),
    'top("x", 4) | cells("x")': lambda t, d: d.x.dropna().nlargest(4),
    'bottom("x", 4) | cells("team")': lambda t, d: ranked(d, "x", True).head(4).team.dropna(),
    "all_cells()": lambda t, d: d,
    'last() | number("x")': lambda t, d: d.x.iloc[-1],
    "highest_column()": lambda t, d: d[["x", "y", "z"]].sum().idxmax(),
    "lowest_column()": lambda t, d: d[["x", "y", "z"]].sum().idxmin(),
    'above("x", 2.5) | any()': lambda t, d: (d.x > 2.5).any(),
    'above("x", 2.5) | none()': lambda t, d: not (d.x > 2.5).any(),
    'above("x", -5) | every()': lambda t, d: (d.x > -5).sum() == len(t),
    'includes("team", "tan")': lambda t, d: (d.team == "tan").any(),
    'only("city", "oslo")': lambda t, d: (d.city == "oslo").all(),
    'alike("city")': lambda t, d: d.city.nunique(dropna=False) == 1,
    'most_common("team")': lambda t, d: by_frequency(d, "max"),
    'least_common("team")': lambda t, d: by_frequency(d, "min"),
    'count_difference("team", "red")': lambda t, d: abs(len(d) - len(red(t))),
    'difference("x")': lambda t, d: span(d.x),
    'sum_both("x", "y")': lambda t, d: d.x.sum() + d.y.sum(),
    'gap_between("x", "y")': lambda t, d: abs(d.x.sum() - d.y.sum()),
    "count_above(5)": lambda t, d: len(d) > 5,
    "count_at_least(5)": lambda t, d: len(d) >= 5,
    "count_below(5)": lambda t, d: len(d) < 5,
    'minimum("x") | maximum("y") | count()': lambda t, d: pd.DataFrame(
        [[d.x.min(), d.y.max(), len(d)]]
    ),
    'where("team", "red") | count() | overall() | percent()': lambda t, d: (
        100 * len(red(d)) / len(t)
    ),
    'where("team", "red") | sum("x") | rest() | minus()': lambda t, d: (
        red(d).x.sum() - t.drop(red(d).index).x.sum()
    ),
    'where("team", "red") | average("x") | instead("team", "blue") | minus()': lambda t, d: (
        red(d).x.mean() - blue(d).x.mean()
    ),
    'maximum("x") | versus() | where("team", "blue") | minimum("y") | minus()': lambda t, d: (
        d.x.max() - blue(t).y.min()
    ),
    'group("team") | count() | overall() | ratio()': lambda t, d: d.team.value_counts(
        normalize=True, sort=False
    ).reset_index(),
    'group("team") | above("y", 1) | count() | unfiltered() | percent()': lambda t, d: each(
        d, lambda g: 100 * (g.y > 1).mean()
    ),
    'group("team") | above("y", 1) | count() | rest()': lambda t, d: each(
        d, lambda g: (g.y > 1).sum(), lambda g: (~(g.y > 1)).sum()
    ),
    'group("day") | where("team", "red") | sum("x") | instead("team", "blue") | minus()': (
        lambda t, d: each(d, lambda g: total(red(g).x) - total(blue(g).x), keys=[d.day])
    ),
    'group("team") | average("x") | count()': lambda t, d: each(d, lambda g: g.x.mean(), len),
    'group("team") | average("x") | count(figure)': lambda t, d: d.team.nunique(),
    'group("team") | count() | above(figure, 2) | count(figure)': lambda t, d: (
        d.team.value_counts() > 2
    ).sum(),
}
ANSWERS |= {f'{step} | cells("name")': lambda t, d, f=f: f(t, d).name for step, f in ROWS.items()}
for step, figure in FIGURES.items():
    ANSWERS[step] = lambda t, d, f=figure: f(d)
    ANSWERS[f'group("team") | {step}'] = lambda t, d, f=figure: each(d, f)
    ANSWERS[f'group("team") | above("z", 1) | {step}'] = lambda t, d, f=figure: each(
        d, lambda g: f(g[g.z > 1])
    )
for step, keys in KEYS.items():
    ANSWERS[f'{step} | count() | sum("x")'] = lambda t, d, keys=keys: each(
        d, len, lambda g: total(g.x), keys=keys(d)
    )
for name, f in ARITHMETIC.items():
    ANSWERS[f'sum("x") | minimum("y") | {name}()'] = lambda t, d, f=f: f(d.x.sum(), d.y.min())
    ANSWERS[f'value("x") | value("y") | {name}() | cells("name")'] = lambda t, d, f=f: pd.concat(
        [d.name, f(d.x, d.y)], axis=1
    )
    ANSWERS[f'group("team") | maximum("x") | minimum("y") | {name}()'] = lambda t, d, f=f: each(
        d, lambda g: f(np.float64(g.x.max()), g.y.min())
    )
for name, holds in COMPARISONS.items():
    question = f'median("x") | constant(1) | is_{name.removesuffix("_to")}()'
    ANSWERS[question] = lambda t, d, holds=holds: holds(d.x.median(), 1)
for name, method in {
    "sum": "sum",
    "average": "mean",
    "median": "median",
    "maximum": "max",
    "minimum": "min",
}.items():
    ANSWERS[f'group("team") | average("x") | {name}(figure)'] = lambda t, d, m=method: means(
        d
    ).x.agg(m)
    ANSWERS[f'value("x") | value("y") | times() | {name}(figure)'] = lambda t, d, m=method: (
        d.x * d.y
    ).agg(m)

ON_MEANS = {
    "argmax(figure)": lambda m: m[best(m.x, "max")],
    "argmin(figure)": lambda m: m[best(m.x, "min")],
    "from_highest(figure, 2)": lambda m: up_to_place(m, "x", False, 2),
    "from_lowest(figure, place(2))": lambda m: at_place(m, "x", True, 2),
    "top(figure, 2)": lambda m: ranked(m, "x", False).head(2),
    "bottom(figure, 2)": lambda m: ranked(m, "x", True).head(2),
    "sort_up(figure)": lambda m: m.sort_values("x", kind="stable"),
    "sort_down(figure)": lambda m: m.sort_values("x", ascending=False, kind="stable"),
} | {f"{name}(figure, 1)": lambda m, f=f: m[f(m.x, 1)] for name, f in COMPARISONS.items()}
for step, f in ON_MEANS.items():
    shown = f'group("team") | average("x") | {step} | cells("team") | show_figure()'
    ANSWERS[shown] = lambda t, d, f=f: f(means(d))

SHORTHANDS = {
    'max_total("x", "team") | cells("name")': 'sum("x") | argmax(figure) | cells("name")',
    'min_total("x", "team") | cells("name")': 'sum("x") | argmin(figure) | cells("name")',
    'max_mean("x", "team") | cells("name")': 'average("x") | argmax(figure) | cells("name")',
    'min_mean("x", "team") | cells("name")': 'average("x") | argmin(figure) | cells("name")',
    'most_common("team")': 'count() | argmax(figure) | cells("team")',
    'least_common("team")': 'count() | argmin(figure) | cells("team")',
}
SHORTHANDS = {short: f'group("team") | {long}' for short, long in SHORTHANDS.items()} | {
    'count_difference("team", "red")': (
        'count() | versus() | where("team", "red") | count() | gap()'
    ),
    'difference("x")': 'maximum("x") | minimum("x") | minus()',
    'sum_both("x", "y")': 'sum("x") | sum("y") | plus()',
    'gap_between("x", "y")': 'sum("x") | sum("y") | gap()',
    "count_above(5)": "count() | constant(5) | is_above()",
    "count_at_least(5)": "count() | constant(5) | is_at_least()",
    "count_below(5)": "count() | constant(5) | is_below()",
}


def answer_of(printed, table):
    """Its rows, of which there are none if it has no result."""
    program = parse_program(printed, table)
    assert str(program) == printed.replace('"T"', '"t"')
    try:
        return program.run().rows
    except ProgramError:
        return ()


def comparable(text):
    try:
        return float(text) if math.isfinite(float(text)) else ""
    except ValueError:
        return text


def approximate(cell):
    return cell if isinstance(cell, str) else pytest.approx(cell, rel=1e-10, abs=1e-10)


def rows_of(expected):
    if isinstance(expected, pd.Series):
        return [[cell] for cell in expected]
    if isinstance(expected, pd.DataFrame):
        return list(expected.itertuples(index=False))
    return [[expected]] if comparable(text_of(expected)) != "" else []


@pytest.mark.parametrize("printed", ANSWERS)
def test_a_program_agrees_with_pandas(printed):
    answered = 0
    for table, t, prefix, d in INCOMING:
        with np.errstate(all="ignore"):
            expected = rows_of(ANSWERS[printed](t, d))
        found = answer_of(prefix + printed, table)
        wanted = [[approximate(comparable(text_of(cell))) for cell in row] for row in expected]
        assert [list(map(comparable, row)) for row in found] == wanted, (len(t), prefix)
        answered += bool(found)
    assert answered


def test_no_operator_is_left_out():
    used = {step.operator for text in ANSWERS for step in parse_program(text, TABLES[-1]).steps}
    # `end` is an action of the search, and is never printed or run.
    assert [op.name for index, op in enumerate(OPERATORS) if index not in used] == ["end"]


@pytest.mark.parametrize(("short", "long"), SHORTHANDS.items())
def test_a_shorthand_that_has_a_result_gives_that_of_its_composition(short, long):
    pairs = [[answer_of(at + p, table) for p in (short, long)] for table, _, at, _ in INCOMING]
    assert any(ours for ours, _ in pairs)
    assert all(ours == spelled_out for ours, spelled_out in pairs if ours)
