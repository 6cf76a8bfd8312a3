"""Faults in what a user gave us. The command line prints these without a traceback."""


class RlsysError(Exception):
    """A mistake that the user can correct; the message says how."""


class TableError(RlsysError):
    """A table is missing or cannot be read."""


class DataError(RlsysError):
    """A question, or a file of questions, is missing or cannot be read."""


class ProgramError(RlsysError):
    """A program cannot be read, or has no result on its table."""


class TreebankError(RlsysError):
    """A treebank is missing or malformed."""


class GrammarError(RlsysError):
    """A grammar is missing or malformed."""
