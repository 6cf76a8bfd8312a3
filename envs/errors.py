"""Faults in what a user gave us. The command line prints these without a traceback."""

from collections.abc import Iterable
from itertools import islice

_MOST_NAMED = 5


class RlsysError(Exception):
    """A mistake that the user can correct; the message says how."""


class TableError(RlsysError):
    """A table is missing or cannot be read."""


class DataError(RlsysError):
    """A question, or a file of questions, is missing or cannot be read."""


class GlossaryError(RlsysError):
    """A glossary cannot be read, or names a column or a value that its table lacks."""


class ProgramError(RlsysError):
    """A program cannot be read, or has no result on its table."""


class LanguageError(RlsysError):
    """A table language is malformed, or needs what this version lacks."""


class TreebankError(RlsysError):
    """A treebank is missing or malformed."""


class GrammarError(RlsysError):
    """A grammar is missing or malformed."""


class AgentError(RlsysError):
    """An agent was given an environment or an observation that does not suit its model."""


def first_few(texts: Iterable[str], count: int, separator: str = ", ") -> str:
    """For a message: the first of `count` texts, and how many more there are."""
    shown = list(islice(texts, _MOST_NAMED))
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return separator.join(shown) + more
