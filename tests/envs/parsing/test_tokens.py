import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlsys.envs.parsing.text.pieces import cut
from rlsys.envs.parsing.text.tokens import split_tokens, tokenize, visible


@pytest.mark.parametrize(
    "spaced",
    [
        "It| is|n't| Dr.| Lee|'s| (|see| Fig.| 2|)|.",
        "They| paid| $|1,200.50|,| i.e.| 12|%|,| at| 10:30|.",
        "“|Wait|...|”| she| said| --| twice|?!",
        "We| can|not| reach| https://example.org/a?b=1|,| or| ann@example.org|.",
        "Cafe\u0301| at| 37|°C| in| the| U.S.| is| plan| B|.",
        "हिन्दी| soft\u00adly| 👍🏽|👨\u200d👩\u200d👧|🇫🇷|🇩🇪| ❤\ufe0f|!",
    ],
)
def test_raw_text_is_cut_as_treebanks_cut_it(spaced):
    expected = [token.strip() for token in spaced.split("|")]
    assert tokenize(spaced.replace("|", ""), splits_hyphens=False) == expected


def test_hyphens_are_cut_only_for_a_treebank_that_cuts_them():
    text = "non-coding wild-type mg/ml"
    assert tokenize(text, False) == text.split()
    assert tokenize(text, True) == ["non-coding", "wild", "-", "type", "mg", "/", "ml"]


@given(st.text(st.sampled_from("an't.-/@w:( \t\n\u00a0\u2028é1,") | st.characters()), st.booleans())
def test_only_what_cannot_be_seen_is_lost(text, splits_hyphens):
    tokens = tokenize(text, splits_hyphens)
    assert visible("".join(tokens)) == visible("".join(text.split()))
    assert all(visible(token) and token in text for token in tokens)


def test_given_tokens_keep_their_own_spaces_but_are_never_blank():
    assert split_tokens("a\u200ab \u00a0 c\td\n") == ["a\u200ab", "c", "d"]


@given(st.lists(st.sampled_from(["a", ",", "."]), max_size=80), st.integers(8, 30))
def test_pieces_cover_the_sentence_within_the_limit(words, longest):
    pieces = cut(words, longest)
    assert [word for piece in pieces for word in piece] == words
    assert all(0 < len(piece) <= longest for piece in pieces)
