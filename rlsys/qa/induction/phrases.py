"""The words of a question that may be terms."""

from rlsys.envs.tables.features.problem import Problem
from rlsys.envs.tables.linking.linker import IN_HEADER, IS_CELL
from rlsys.envs.tables.table import words

_LONGEST_PHRASE = 3
# These speak for an operator, but name a column or a value just as often.
_ALSO_NAMES = words.stems(
    """account change current day declined down end final gain growth kind loss missed net
    order origin part product rank rate share start time type"""
)
_NO_NAMES = words.stems(
    """we our us me my you your them those it please show give tell find get got see can could
    would will should so far now right just still yet very really being per into ones
    thing things anyone anything someone something overall out off up t"""
)
_PARTICLES = frozenset("on in of off out up under".split())


def unlinked_words(problem: Problem) -> dict[int, str]:
    """By place, the words that spell no header, cell or quantity, and ask for no operator."""
    seen = problem.features
    found = {}
    for place, word in enumerate(problem.words):
        stem, relations = words.stem(word), seen.relations[:, place]
        is_cell = relations[:, IS_CELL].any() and problem.table.words.has(word)
        is_linked = is_cell or relations[:, IN_HEADER].any() or seen.shapes[place, 0]
        is_cue = stem in problem.language.hints and stem not in _ALSO_NAMES
        is_name = word.isalpha() and word not in words.STOP_WORDS and stem not in _NO_NAMES
        if is_name and not (is_linked or is_cue):
            found[place] = word
    return found


def phrase_spans(question: list[str], unlinked: dict[int, str]) -> list[range]:
    """Runs of such words, and of the particles in "length of stay", "on hold" and "paid off"."""
    spans = (
        range(start, end)
        for start in range(len(question))
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(question)) + 1)
    )
    return [
        span
        for span in spans
        if all(place in unlinked or question[place] in _PARTICLES for place in span)
        if any(place in unlinked for place in span)
        if question[span[0]] != "of" and question[span[-1]] not in ("on", "in", "of", "under")
    ]
